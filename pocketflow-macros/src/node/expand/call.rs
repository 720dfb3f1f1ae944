//! Writes the call of one phase, with each argument checked at the parameter that takes it.

use proc_macro2::TokenStream;
use quote::{format_ident, quote_spanned};
use syn::Type;
use syn::spanned::Spanned;

use crate::node::phase::Phase;
use crate::node::types::{is_generic, may_be_result, referent, with_lifetime};
use crate::tokens::{at, code, mentions};

/// The bare call. `receiver` and `context` are passed only if the phase takes them.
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

/// The variant of the library's `Phase` enum for `phase`.
fn library_phase(phase: &Phase<'_>) -> TokenStream {
    let name = format_ident!("{}", format!("{:?}", phase.kind));
    code!(__private::Phase::#name)
}

/// The `NodeContext` for try number `attempt` of `phase`.
pub fn context(phase: &Phase<'_>, attempt: &TokenStream) -> TokenStream {
    let library_phase = library_phase(phase);
    code!(__private::context(__scope, #library_phase, #attempt))
}

/// Calls `phase` on the run's own thread. A future is checked to be `Send`, but is not awaited.
pub fn call_with_context(
    phase: &Phase<'_>,
    arguments: &[TokenStream],
    context: TokenStream,
) -> TokenStream {
    let call = call(phase, code!(self), arguments, context);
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

/// Converts `__error`, which `phase` returned, into the library's `Cause`.
pub fn cause(phase: &Phase<'_>) -> TokenStream {
    at!(phase.result_span()=> __private::cause(__private::error_type(&__error).keeping(), __error))
}

/// What `phase` has `returned`, as a `Result<_, error_type>`. `convert` is given the expression of a
/// `Result` with the phase's own error.
///
/// The type system tells a `Result` from a bare value. That is much of the compiler's work on a
/// node, so it is spared where the syntax alone rules a `Result` out.
pub fn as_result(
    phase: &Phase<'_>,
    returned: &TokenStream,
    error_type: &TokenStream,
    convert: impl FnOnce(TokenStream) -> TokenStream,
) -> TokenStream {
    match phase.returns().is_some_and(may_be_result) {
        true => convert(any_result(returned)),
        false => code!(::core::result::Result::<_, #error_type>::Ok(#returned)),
    }
}

/// Whatever has been `returned`, as a `Result`.
pub fn any_result(returned: &TokenStream) -> TokenStream {
    code!(__private::Returned(#returned).into_result())
}

/// `result`, with `error` in place of its `__error`. A `match` is quicker to check than a closure.
pub fn map_error(result: &TokenStream, error: &TokenStream) -> TokenStream {
    code! {
        match #result {
            ::core::result::Result::Ok(__value) => ::core::result::Result::Ok(__value),
            ::core::result::Result::Err(__error) => ::core::result::Result::Err(#error),
        }
    }
}

/// Calls a phase that is not retried, giving a `Result<_, Halt>`.
pub fn call_once(
    phase: &Phase<'_>,
    arguments: Vec<TokenStream>,
    attempt: &TokenStream,
) -> TokenStream {
    let library_phase = library_phase(phase);
    call_once_with_error(
        phase,
        arguments,
        attempt,
        |result| at!(phase.result_span()=> __private::Caught(#result).in_phase(__private::Boxed, __scope, #library_phase)),
    )
}

/// Like [`call_once`], but `convert` makes the error of the phase's `Result` a `Halt`.
pub fn call_once_with_error(
    phase: &Phase<'_>,
    arguments: Vec<TokenStream>,
    attempt: &TokenStream,
    convert: impl FnOnce(TokenStream) -> TokenStream,
) -> TokenStream {
    let returned = awaited(
        phase,
        call_with_context(phase, &arguments, code!(&__context)),
    );
    let result = as_result(phase, &returned, &code!(__private::Halt), convert);
    if !phase.takes_context {
        return result;
    }
    let context = context(phase, attempt);
    code!({ let __context = #context; let __result = #result; __private::end_call(__context, __result) })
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

/// The argument for the input, if `phase` takes one. `__lent` must hold a reference to the input.
pub fn input_argument(phase: &Phase<'_>) -> Option<TokenStream> {
    let (wanted, _) = referent(phase.input_parameter()?)?;
    // `lend` gives the clearer error, but it cannot coerce to a `dyn` type or to one that has no
    // name here. For those, the reference is passed as it is and the compiler coerces it.
    Some(
        match nameable(wanted, phase).filter(|ty| !mentions(ty, &|name| name == "dyn")) {
            Some(ty) => at!(ty.span()=> __private::lend::<#ty, _, _>(__lent)),
            None => at!(wanted.span()=> __lent),
        },
    )
}
