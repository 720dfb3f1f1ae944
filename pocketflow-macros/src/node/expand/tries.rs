//! Writes the work on one input: the tries of `exec` or the run of a sub-flow, then `fallback`.
//! The code is the same for a single input and for an item of a batch.

use proc_macro2::TokenStream;
use syn::spanned::Spanned;

use super::call::{awaited, call, call_here, call_once, cause, context, input_argument, nameable};
use crate::node::description::{Exec, Task, Worker};
use crate::node::phase::Phase;
use crate::tokens::{at, code, option};

/// Declares `__policy`, if there can be more than one try.
pub fn policy(exec: &Exec<'_>) -> Option<TokenStream> {
    let retry = exec.retry.as_ref()?;
    let attempts = &retry.attempts;
    let [wait, backoff, max_wait] =
        [&retry.wait, &retry.backoff, &retry.max_wait].map(|value| option(value.as_ref()));
    Some(
        code!(let __policy = &__private::Policy::new(__scope, #attempts, #wait, #backoff, #max_wait)?;),
    )
}

/// A reference to the input, which `blocking` keeps in an `Arc`.
pub fn input_reference(worker: &Worker<'_>) -> TokenStream {
    match worker {
        Worker::Exec(exec) => exec_input_reference(exec),
        Worker::SubFlow(_) => code!(&__input),
    }
}

fn exec_input_reference(exec: &Exec<'_>) -> TokenStream {
    if exec.blocking {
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
pub fn result(task: &Task<'_>) -> TokenStream {
    let result = match &task.worker {
        Worker::Exec(exec) => tries(exec),
        Worker::SubFlow(flow) => {
            let saver = if task.checkpoint.is_some() {
                code!(__codec.saver())
            } else {
                code!(__private::Saver::NONE)
            };
            let state = sub_flow_state(flow);
            code!(__flow.run(#state, __scope, #saver).await)
        }
    };
    match &task.fallback {
        Some(fallback) => with_fallback(&result, fallback, &task.worker),
        None => result,
    }
}

/// One try of `exec`, as statements that leave a `Result<_, Failure>` in `__tried`.
fn one_try(exec: &Exec<'_>, attempt: &TokenStream) -> TokenStream {
    let phase = &exec.phase;
    let input = exec_input_reference(exec);
    let arguments: Vec<_> = input_argument(phase).into_iter().collect();
    let lend = if arguments.is_empty() {
        at!(phase.span()=> let __lent = #input; __private::no_input::<(), _>(__lent);)
    } else {
        code!(let __lent = #input;)
    };
    let decide = exec.retry.as_ref().and_then(|retry| retry.decide.as_ref());
    let retry = decide.map_or(
        code!(__private::Retry::Backoff),
        |decide| at!(decide.span()=> __private::decide(#decide, &__error)),
    );
    let cause = cause(phase);
    let classify = code! {
        __private::Returned(__returned).into_result().map_err(|__error| __private::Failure::Returned(#retry, #cause))
    };

    let waited = if exec.blocking {
        on_thread(exec, &lend, &arguments, attempt)
    } else if let Some(timeout) = &exec.timeout {
        let call = call_here(phase, &arguments, attempt);
        at!(phase.span()=> #lend let __waited = __private::limit(#timeout, #call).await;)
    } else {
        let returned = awaited(phase, call_here(phase, &arguments, attempt));
        return code!(let __tried = { #lend let __returned = #returned; #classify };);
    };
    code!(let __tried = { #waited __waited.and_then(|__returned| #classify) };)
}

/// One try on a blocking thread, which gets clones of the node and the context. The original
/// context stays in the future, so that dropping the future tells the thread's clone to stop.
fn on_thread(
    exec: &Exec<'_>,
    lend: &TokenStream,
    arguments: &[TokenStream],
    attempt: &TokenStream,
) -> TokenStream {
    let phase = &exec.phase;
    let node = phase
        .takes_self
        .then(|| at!(phase.span()=> let __node = __private::copied::<Self>(self);));
    let context = phase.takes_context.then(|| {
        let context = context(phase, attempt);
        code!(let __original = #context; let __context = ::core::clone::Clone::clone(&__original);)
    });
    let call = call(phase, code!(&__node), arguments, code!(&__context));
    let timeout = option(exec.timeout.as_ref());
    at! {phase.span()=>
        #node
        #context
        let __input = __private::Arc::clone(&__input);
        let __waited = __private::blocking(#timeout, move || { #lend #call }).await;
    }
}

/// Every try of `exec`, as an expression of `Result<Out, Error>`.
fn tries(exec: &Exec<'_>) -> TokenStream {
    if exec.retry.is_none() {
        let one_try = one_try(exec, &code!(1));
        return code!({ #one_try __tried.map_err(|__failure| __failure.into_error(1, __scope)) });
    }
    let one_try = one_try(exec, &code!(__tries.attempt()));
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

fn with_fallback(result: &TokenStream, fallback: &Phase<'_>, worker: &Worker<'_>) -> TokenStream {
    let error = match fallback
        .parameters
        .last()
        .and_then(|ty| nameable(ty, fallback))
    {
        Some(ty) => at!(ty.span()=> __private::for_fallback::<#ty, _>(__error)),
        None => code!(__error),
    };
    let arguments = input_argument(fallback)
        .into_iter()
        .chain([error])
        .collect();
    let call = call_once(fallback, arguments, &code!(__attempts));
    let stand_in = at!(fallback.result_span()=> __result.map(|__value| __type.stand_in(__value)));
    let input = input_reference(worker);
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
