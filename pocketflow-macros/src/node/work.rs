//! Writes the first half of a step: `prep`, then `exec` with its tries and `fallback`.

use proc_macro2::{Span, TokenStream};
use syn::Type;
use syn::spanned::Spanned;

use super::check::input_parameter;
use super::expand::carried_types;
use super::options::Options;
use super::phase::{Kind, Phase, Phases};
use super::types::{is_generic, mentions, referent, with_lifetime};
use crate::tokens::{at, code};

pub fn body(phases: &Phases<'_>, options: &Options) -> TokenStream {
    let prep = phases.get(Kind::Prep);
    let prepare = prep.map_or_else(
        || code!(::core::result::Result::<(), __private::Error>::Ok(())),
        |prep| {
            call_once(
                prep,
                code!(Prep),
                vec![state_argument(prep, phases)],
                &code!(1),
            )
        },
    );
    let policy = policy(options);
    let output = phases.get(Kind::Exec).map(|exec| {
        let result = with_fallback(tries(exec, options), phases);
        code!(let __output = #result?;)
    });
    let carried = carried(phases);
    let rest = code! {
        let __input = __prepared?;
        #policy
        #output
        ::core::result::Result::Ok(#carried)
    };

    let is_async = |kind| phases.get(kind).is_some_and(Phase::is_async);
    let span = phases
        .get(Kind::Exec)
        .or(prep)
        .map_or(Span::call_site(), Phase::span);
    if is_async(Kind::Prep) {
        at!(span=> async move { let __prepared = #prepare; #rest })
    } else if is_async(Kind::Exec) || is_async(Kind::Fallback) || options.has("attempts") {
        // `prep` runs outside the future, which then holds no `&State` and needs no `Sync`.
        at!(span=> let __prepared = #prepare; async move { #rest })
    } else {
        code!(__private::now(|| { let __prepared = #prepare; #rest }))
    }
}

fn call(phase: &Phase<'_>, arguments: &[TokenStream], attempt: &TokenStream) -> TokenStream {
    let (name, span) = (phase.name(), phase.span());
    let receiver = phase.takes_self.then(|| at!(span=> self,));
    let context = phase
        .takes_context
        .then(|| at!(span=> &__scope.context(#attempt)));
    // With the user's own span, errors about the call leave out the lines about macro expansion.
    quote::quote_spanned!(span=> Self::#name(#receiver #(#arguments,)* #context))
}

fn awaited(phase: &Phase<'_>, call: TokenStream) -> TokenStream {
    if phase.is_async() {
        at!(phase.span()=> __private::sendable(#call).await)
    } else {
        call
    }
}

/// `__error`, which `phase` returned, as a `Cause`.
fn cause(phase: &Phase<'_>) -> TokenStream {
    let span = phase.returns().map_or(phase.span(), Spanned::span);
    at!(span=> __private::cause(__private::error_type(&__error).keeping(), __error))
}

/// Calls a phase that is not retried, giving a `Result<_, Error>`.
pub fn call_once(
    phase: &Phase<'_>,
    which: TokenStream,
    arguments: Vec<TokenStream>,
    attempt: &TokenStream,
) -> TokenStream {
    let (returned, cause) = (
        awaited(phase, call(phase, &arguments, attempt)),
        cause(phase),
    );
    code! {{
        let __returned = __private::Returned(#returned).into_result();
        __returned.map_err(|__error| __scope.failed(__private::Phase::#which, #cause))
    }}
}

/// The type as it can be written in an expression, unless only inference can name it.
fn nameable(ty: &Type, phase: &Phase<'_>) -> Option<Type> {
    let generics = &phase.signature.generics;
    (!is_generic(ty, generics)).then(|| with_lifetime(ty, generics, "'_"))
}

fn state_argument(prep: &Phase<'_>, phases: &Phases<'_>) -> TokenStream {
    match prep.parameters.first().and_then(|ty| nameable(ty, prep)) {
        Some(ty) if phases.has(Kind::Post) => {
            at!(ty.span()=> __private::same_state::<#ty, _>(__state))
        }
        _ => code!(__state),
    }
}

/// The argument that lends `__input` to `exec` or `fallback`, and a check if it takes none.
fn input_argument(kind: Kind, phase: &Phase<'_>) -> (Vec<TokenStream>, TokenStream) {
    let Some((wanted, _)) = input_parameter(kind, phase).and_then(referent) else {
        let check = (kind == Kind::Exec)
            .then(|| at!(phase.span()=> __private::no_input::<(), _>(&__input);));
        return (Vec::new(), check.unwrap_or_default());
    };
    // The library's check knows deref coercion but not `dyn`; the compiler's own knows both.
    let argument = match nameable(wanted, phase).filter(|ty| !mentions(ty, &|name| name == "dyn")) {
        Some(ty) => at!(ty.span()=> __private::lend::<#ty, _, _>(&__input)),
        None => at!(wanted.span()=> &__input),
    };
    (vec![argument], TokenStream::new())
}

fn policy(options: &Options) -> Option<TokenStream> {
    let attempts = options.value("attempts")?;
    let [wait, backoff, max_wait] =
        ["wait", "backoff", "max_wait"].map(|name| match options.value(name) {
            Some(value) => code!(::core::option::Option::Some(#value)),
            None => code!(::core::option::Option::None),
        });
    Some(
        code!(let __policy = __private::Policy::new(__scope, #attempts, #wait, #backoff, #max_wait)?;),
    )
}

/// One try of `exec`, as statements that leave a `Result<_, Failure>` in `__tried`.
fn one_try(exec: &Phase<'_>, options: &Options, attempt: &TokenStream) -> TokenStream {
    let (arguments, check) = input_argument(Kind::Exec, exec);
    let call = call(exec, &arguments, attempt);
    let retry = options.value("retry").map_or(
        code!(__private::Retry::Backoff),
        |retry| at!(retry.span()=> __private::decide(#retry, &__error)),
    );
    let cause = cause(exec);
    let classify = code! {
        __private::Returned(__returned).into_result().map_err(|__error| __private::Failure::Returned(#retry, #cause))
    };
    let tried = if let Some(timeout) = options.value("timeout") {
        at! {exec.span()=>
            let __limited = __private::limit(#timeout, __private::sendable(#call)).await;
            let __tried = __limited.and_then(|__returned| #classify);
        }
    } else {
        let returned = awaited(exec, call);
        code!(let __returned = #returned; let __tried = #classify;)
    };
    code!(#check #tried)
}

/// All the tries of `exec`, giving a `Result<_, Error>`.
fn tries(exec: &Phase<'_>, options: &Options) -> TokenStream {
    if !options.has("attempts") {
        let one_try = one_try(exec, options, &code!(1));
        return code!({ #one_try __tried.map_err(|__failure| __failure.into_error(1, __scope)) });
    }
    let one_try = one_try(exec, options, &code!(__tries.attempt()));
    code! {{
        let mut __tries = __private::Tries::FIRST;
        loop {
            let __pause = {
                #one_try
                match __tried.map_err(|__failure| __tries.failed(__failure, &__policy, __scope)) {
                    ::core::result::Result::Ok(__output) => break ::core::result::Result::Ok(__output),
                    ::core::result::Result::Err(::core::result::Result::Err(__error)) => break ::core::result::Result::Err(__error),
                    ::core::result::Result::Err(::core::result::Result::Ok(__pause)) => __pause,
                }
            };
            __pause.await;
        }
    }}
}

fn with_fallback(result: TokenStream, phases: &Phases<'_>) -> TokenStream {
    let Some(fallback) = phases.get(Kind::Fallback) else {
        return code!((#result));
    };
    let (mut arguments, _) = input_argument(Kind::Fallback, fallback);
    let error_span = fallback
        .parameters
        .last()
        .map_or(fallback.span(), Spanned::span);
    arguments.push(at!(error_span=> __error));
    let call = call_once(fallback, code!(Fallback), arguments, &code!(__attempts));
    let span = fallback.returns().map_or(fallback.span(), Spanned::span);
    let stand_in = at!(span=> __result.map(|__value| __type.stand_in(__value)));
    code! {({
        let __result = #result;
        let __type = __private::output_type(&__result);
        match __result {
            ::core::result::Result::Err(__error) if __private::is_recoverable(&__error) => {
                let __attempts = __error.attempts();
                let __result = #call;
                #stand_in
            }
            __other => __other,
        }
    })}
}

/// The tuple of what `post` takes after the state, from `__input` and `__output`.
fn carried(phases: &Phases<'_>) -> TokenStream {
    let Some(post) = phases.get(Kind::Post) else {
        return code!(());
    };
    let value = |is_output: bool, span: Span| {
        if is_output && phases.has(Kind::Exec) {
            at!(span=> __output)
        } else {
            at!(span=> __input)
        }
    };
    let types = carried_types(Some(post));
    if types.is_empty() {
        let output = value(true, post.span());
        return at!(post.span()=> __private::no_output::<(), _>(#output));
    }
    let values = types.iter().enumerate().map(|(position, ty)| {
        let value = value(position + 1 == types.len(), ty.span());
        at!(ty.span()=> __private::for_post::<#ty, _>(#value))
    });
    code!((#(#values,)*))
}
