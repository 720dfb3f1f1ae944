//! Spans for the `tracing` feature. Without it, these functions return their future unchanged.

use std::future::Future;

use crate::scope::Scope;

macro_rules! in_span {
    ($future:ident, $($span:tt)*) => {{
        #[cfg(feature = "tracing")]
        let $future = tracing::Instrument::instrument(
            $future,
            tracing::info_span!(target: "pocketflow", $($span)*),
        );
        $future
    }};
}

#[inline]
pub(crate) fn run<F: Future + Send>(future: F) -> impl Future<Output = F::Output> + Send {
    in_span!(future, "run")
}

#[inline]
#[cfg_attr(not(feature = "tracing"), expect(unused_variables))]
pub(crate) fn node<F: Future + Send>(
    scope: &Scope<'_>,
    future: F,
) -> impl Future<Output = F::Output> + Send + use<F> {
    in_span!(future, "node", path = scope.path().as_str())
}
