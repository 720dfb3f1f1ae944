//! Writes the work on one input: the tries of `exec` or the run of a sub-flow, then `fallback`.
//! Single nodes, items and branches all use it.

use proc_macro2::TokenStream;
use syn::spanned::Spanned;

use super::call::{awaited, call, call_here, call_once, cause, context, lent_input, nameable};
use super::options::Options;
use super::phase::{Kind, Phase, Phases};
use crate::tokens::{at, code, option};

/// Declares `__policy`, if there can be more than one try.
pub fn policy(options: &Options) -> Option<TokenStream> {
    let attempts = options.value("attempts")?;
    let [wait, backoff, max_wait] =
        ["wait", "backoff", "max_wait"].map(|name| option(options.value(name)));
    Some(
        code!(let __policy = &__private::Policy::new(__scope, #attempts, #wait, #backoff, #max_wait)?;),
    )
}

/// A reference to the input, which `blocking` keeps in an `Arc`.
pub fn input_reference(options: &Options) -> TokenStream {
    if options.has("blocking") {
        code!(&*__input)
    } else {
        code!(&__input)
    }
}

/// The input as the `&mut` state of `__flow`.
pub fn sub_flow_state(flow: &Phase<'_>) -> TokenStream {
    at!(flow.result_span()=> __private::Both(__flow, &mut __input).state())
}

/// An expression of `Result<Out, Error>`, from `__input`.
pub fn result(worker: &Phase<'_>, phases: &Phases<'_>, options: &Options) -> TokenStream {
    let result = if worker.kind == Kind::Flow {
        let saver = if options.has("checkpoint") {
            code!(__codec.saver())
        } else {
            code!(__private::Saver::NONE)
        };
        let state = sub_flow_state(worker);
        code!(__flow.run(#state, __scope, #saver).await)
    } else {
        tries(worker, options)
    };
    match phases.get(Kind::Fallback) {
        Some(fallback) => with_fallback(&result, fallback, options),
        None => result,
    }
}

/// One try of `exec`, as statements that leave a `Result<_, Failure>` in `__tried`.
fn one_try(exec: &Phase<'_>, options: &Options, attempt: &TokenStream) -> TokenStream {
    let input = input_reference(options);
    let arguments: Vec<_> = lent_input(exec).into_iter().collect();
    let lend = if arguments.is_empty() {
        at!(exec.span()=> let __lent = #input; __private::no_input::<(), _>(__lent);)
    } else {
        code!(let __lent = #input;)
    };
    let retry = options.value("retry").map_or(
        code!(__private::Retry::Backoff),
        |retry| at!(retry.span()=> __private::decide(#retry, &__error)),
    );
    let cause = cause(exec);
    let classify = code! {
        __private::Returned(__returned).into_result().map_err(|__error| __private::Failure::Returned(#retry, #cause))
    };

    let waited = if options.has("blocking") {
        on_thread(exec, options, &lend, &arguments, attempt)
    } else if let Some(timeout) = options.value("timeout") {
        let call = call_here(exec, &arguments, attempt);
        at!(exec.span()=> #lend let __waited = __private::limit(#timeout, #call).await;)
    } else {
        let returned = awaited(exec, call_here(exec, &arguments, attempt));
        return code!(let __tried = { #lend let __returned = #returned; #classify };);
    };
    code!(let __tried = { #waited __waited.and_then(|__returned| #classify) };)
}

/// The thread gets copies. The original context stays here, and its drop tells the copy to stop.
fn on_thread(
    exec: &Phase<'_>,
    options: &Options,
    lend: &TokenStream,
    arguments: &[TokenStream],
    attempt: &TokenStream,
) -> TokenStream {
    let node = exec
        .takes_self
        .then(|| at!(exec.span()=> let __node = __private::copied::<Self>(self);));
    let context = exec.takes_context.then(|| {
        let context = context(exec, attempt);
        code!(let __original = #context; let __context = ::core::clone::Clone::clone(&__original);)
    });
    let call = call(exec, code!(&__node), arguments, code!(&__context));
    let timeout = option(options.value("timeout"));
    at! {exec.span()=>
        #node
        #context
        let __input = __private::Arc::clone(&__input);
        let __waited = __private::blocking(#timeout, move || { #lend #call }).await;
    }
}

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
                match __tried.map_err(|__failure| __tries.failed(__failure, __policy, __scope)) {
                    ::core::result::Result::Ok(__output) => break ::core::result::Result::Ok(__output),
                    ::core::result::Result::Err(::core::result::Result::Err(__error)) => break ::core::result::Result::Err(__error),
                    ::core::result::Result::Err(::core::result::Result::Ok(__pause)) => __pause,
                }
            };
            __pause.await;
        }
    }}
}

fn with_fallback(result: &TokenStream, fallback: &Phase<'_>, options: &Options) -> TokenStream {
    let error = match fallback
        .parameters
        .last()
        .and_then(|ty| nameable(ty, fallback))
    {
        Some(ty) => at!(ty.span()=> __private::for_fallback::<#ty, _>(__error)),
        None => code!(__error),
    };
    let arguments = lent_input(fallback).into_iter().chain([error]).collect();
    let call = call_once(fallback, arguments, &code!(__attempts));
    let stand_in = at!(fallback.result_span()=> __result.map(|__value| __type.stand_in(__value)));
    let input = input_reference(options);
    code! {{
        let __result = #result;
        let __type = __private::output_type(&__result);
        match __result {
            ::core::result::Result::Err(__error) if __private::is_recoverable(&__error) => {
                let (__lent, __attempts) = (#input, __error.attempts());
                let __result = #call;
                #stand_in
            }
            __other => __other,
        }
    }}
}
