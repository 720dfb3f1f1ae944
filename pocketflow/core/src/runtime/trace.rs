//! Spans for the `tracing` feature. Without it, these functions return their future unchanged.

use std::future::Future;

use super::scope::Scope;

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
pub fn run<F: Future + Send>(future: F) -> impl Future<Output = F::Output> + Send {
    in_span!(future, "run")
}

#[inline]
#[cfg_attr(not(feature = "tracing"), expect(unused_variables))]
pub(crate) fn node<F: Future + Send>(
    scope: &Scope<'_>,
    future: F,
) -> impl Future<Output = F::Output> + Send + use<F> {
    in_span!(future, "node", path = scope.place.path().as_str())
}

#[inline]
#[cfg_attr(not(feature = "tracing"), expect(unused_variables))]
pub(crate) fn item<F: Future + Send>(
    batch: &Scope<'_>,
    index: usize,
    future: F,
) -> impl Future<Output = F::Output> + Send + use<F> {
    in_span!(
        future,
        "item",
        path = batch.item(index).place.path().as_str()
    )
}

/// Carries the current span to the thread that will call `work`.
pub(crate) fn in_current_span<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    #[cfg(feature = "tracing")]
    let work = {
        let (subscriber, span) = (
            tracing::dispatcher::get_default(Clone::clone),
            tracing::Span::current(),
        );
        move || tracing::dispatcher::with_default(&subscriber, || span.in_scope(work))
    };
    work
}

/// Whether a step's span could be recorded.
#[inline]
pub(crate) fn is_on() -> bool {
    #[cfg(feature = "tracing")]
    return tracing::level_filters::LevelFilter::current() >= tracing::Level::INFO;
    #[cfg(not(feature = "tracing"))]
    false
}
