//! Writes the call of one phase, with each argument checked at the parameter that takes it.

use proc_macro2::TokenStream;
use quote::{format_ident, quote_spanned};
use syn::Type;
use syn::spanned::Spanned;

use super::check::input_parameter;
use super::phase::Phase;
use super::types::{is_generic, mentions, referent, with_lifetime};
use crate::tokens::{at, code};

/// `receiver` and `context` are passed only if the phase takes them.
pub fn call(
    phase: &Phase<'_>,
    receiver: TokenStream,
    arguments: &[TokenStream],
    context: TokenStream,
) -> TokenStream {
    let name = phase.name();
    let receiver = phase.takes_self.then_some(receiver);
    let context = phase.takes_context.then_some(context);
    let arguments = receiver.iter().chain(arguments).chain(&context);
    // With the user's own span, errors about the call leave out the lines about macro expansion.
    quote_spanned!(phase.span()=> Self::#name(#(#arguments),*))
}

/// The library's name for `phase`.
fn which(phase: &Phase<'_>) -> TokenStream {
    let name = format_ident!("{}", format!("{:?}", phase.kind));
    code!(__private::Phase::#name)
}

pub fn context(phase: &Phase<'_>, attempt: &TokenStream) -> TokenStream {
    let which = which(phase);
    code!(__scope.context(#which, #attempt))
}

/// A call on the run's own thread, whose future is checked to be `Send` but not yet awaited.
pub fn call_here(
    phase: &Phase<'_>,
    arguments: &[TokenStream],
    attempt: &TokenStream,
) -> TokenStream {
    let context = context(phase, attempt);
    let call = call(phase, code!(self), arguments, code!(&#context));
    if phase.is_async() {
        at!(phase.span()=> __private::sendable(#call))
    } else {
        call
    }
}

pub fn awaited(phase: &Phase<'_>, call: TokenStream) -> TokenStream {
    if phase.is_async() {
        at!(phase.span()=> #call.await)
    } else {
        call
    }
}

/// `__error`, which `phase` returned, as a `Cause`.
pub fn cause(phase: &Phase<'_>) -> TokenStream {
    at!(phase.result_span()=> __private::cause(__private::error_type(&__error).keeping(), __error))
}

/// Calls a phase that is not retried, giving a `Result<_, Error>`.
pub fn call_once(
    phase: &Phase<'_>,
    arguments: Vec<TokenStream>,
    attempt: &TokenStream,
) -> TokenStream {
    let which = which(phase);
    call_with(
        phase,
        arguments,
        attempt,
        |cause| code!(__scope.failed(#which, #cause)),
    )
}

/// The same, with `error` writing the `Error` from its cause.
pub fn call_with(
    phase: &Phase<'_>,
    arguments: Vec<TokenStream>,
    attempt: &TokenStream,
    error: impl FnOnce(TokenStream) -> TokenStream,
) -> TokenStream {
    let returned = awaited(phase, call_here(phase, &arguments, attempt));
    let error = error(cause(phase));
    code! {{
        let __returned = __private::Returned(#returned).into_result();
        __returned.map_err(|__error| #error)
    }}
}

/// Calls `flow`, giving a `SubFlow`.
pub fn sub_flow(flow: &Phase<'_>) -> TokenStream {
    let call = call(flow, code!(self), &[], TokenStream::new());
    at!(flow.result_span()=> __private::sub_flow(#call))
}

/// The type as it can be written in an expression, unless only inference can name it.
pub fn nameable(ty: &Type, phase: &Phase<'_>) -> Option<Type> {
    let generics = &phase.signature.generics;
    (!is_generic(ty, generics)).then(|| with_lifetime(ty, generics, "'_"))
}

/// The argument that lends `__lent`, a reference to the input, if `phase` takes it.
pub fn lent_input(phase: &Phase<'_>) -> Option<TokenStream> {
    let (wanted, _) = referent(input_parameter(phase)?)?;
    // The library's check knows deref coercion but not `dyn`; the compiler's own knows both.
    Some(
        match nameable(wanted, phase).filter(|ty| !mentions(ty, &|name| name == "dyn")) {
            Some(ty) => at!(ty.span()=> __private::lend::<#ty, _, _>(__lent)),
            None => at!(wanted.span()=> __lent),
        },
    )
}
