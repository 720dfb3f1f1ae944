//! Writes the work on one input: the tries of `exec` or the run of a sub-flow, then `fallback`.
//! The code is the same for a single input and for an item of a batch. It only wraps the user's
//! functions in closures; the loop that calls them is in the library's `node/tries.rs`.

use proc_macro2::TokenStream;
use syn::spanned::Spanned;

use super::call::{
    any_result, as_result, awaited, call, call_once, call_with_context, cause, context,
    input_argument, map_error, nameable,
};
use crate::node::description::{Exec, Task, Worker};
use crate::node::phase::{Kind, Phase};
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

/// An expression of `Result<Out, Halt>`, from `__input`. For one async try it has a `TryError`,
/// since the library's `prep_then_try` does the rest.
pub fn result(task: &Task<'_>) -> TokenStream {
    let result = match &task.worker {
        Worker::Exec(exec) if task.is_one_async_try() => {
            whole_try(exec, Some(&lend_to_exec(exec)), &code!(1))
        }
        Worker::Exec(exec) => tries(exec),
        Worker::SubFlow(flow) => {
            let saver = if task.has_checkpoints() {
                code!(__checkpoints.saver())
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

/// Every try of `exec`, as an expression of `Result<Out, Halt>`.
fn tries(exec: &Exec<'_>) -> TokenStream {
    let phase = &exec.phase;
    let lend = (!exec.blocking).then(|| lend_to_exec(exec));
    if exec.retry.is_none() {
        let tried = whole_try(exec, lend.as_ref(), &code!(1));
        let result = code!(__private::only_try(#tried, __scope));
        if exec.permit.is_some() || exec.may_follow_spending {
            return result;
        }
        // Through a `TryError`, as in `admitted`, this check would double the time of a plain step.
        return code! {
            match __private::must_fail(__scope) {
                false => #result,
                true => ::core::result::Result::Err(__private::forced_failure(__scope)),
            }
        };
    }
    let one_try = whole_try(exec, None, &code!(__attempt));
    // The closure lives through the pauses, so it holds no `&Input` unless `exec` needs that to be
    // `Sync` anyway.
    let (hold, each_try) = if exec.blocking {
        (
            code!(let __input = &__input;),
            at!(phase.span()=> async move { #one_try }),
        )
    } else if phase.is_async() || exec.permit.is_some() {
        (code!(#lend), at!(phase.span()=> async move { #one_try }))
    } else {
        let lend = lend_input(phase, &code!(&*__input));
        (
            code!(let __input = &mut __input;),
            code!(__private::ready({ #lend #one_try })),
        )
    };
    at!(phase.span()=> { #hold __private::tries(__policy, __scope, move |__attempt| #each_try).await })
}

/// One try with its permit and its context. `lend` comes just before the call.
fn whole_try(exec: &Exec<'_>, lend: Option<&TokenStream>, attempt: &TokenStream) -> TokenStream {
    let with_context = |tried: TokenStream| {
        let context = context(&exec.phase, attempt);
        code!({ let __context = #context; let __tried = #tried; __private::end_try(__context, __tried) })
    };
    let lending = |tried: TokenStream| code!({ #lend #tried });
    let contexts = exec.contexts_in_permit();
    if !contexts.is_empty() {
        // Only the user's own token can bind a name that their expression sees. That `cx` may turn
        // out to be something else, such as a field, so the binding counts as used.
        let tried = admitted(exec, lending(one_try(exec)));
        with_context(code!({
            #(let #contexts = &__context; let _ = #contexts;)*
            let __tried = #tried;
            __tried
        }))
    } else if exec.phase.takes_context {
        admitted(exec, lending(with_context(one_try(exec))))
    } else {
        admitted(exec, lending(one_try(exec)))
    }
}

/// `one_try`, once it has its permit and if the budget allows it.
fn admitted(exec: &Exec<'_>, one_try: TokenStream) -> TokenStream {
    let admission = match &exec.permit {
        Some(permit) => wait_for_permit(permit),
        None if exec.may_follow_spending => code!(__private::may_try(__scope)),
        None if exec.retry.is_some() => code!(__private::unless_forced(__scope)),
        None => return one_try,
    };
    code! {
        match #admission {
            ::core::result::Result::Ok(__held) => #one_try,
            ::core::result::Result::Err(__failure) => ::core::result::Result::Err(__failure),
        }
    }
}

/// An expression of `Result<_, TryError>`, with what the try must hold.
fn wait_for_permit(permit: &TokenStream) -> TokenStream {
    let cause = code!(__private::cause(
        __private::error_type(&__error).keeping_any(),
        __error
    ));
    let held = map_error(
        &any_result(&code!(__output)),
        &code!(__private::TryError::NoPermit(#cause)),
    );
    let waited = at!(permit.span()=> __private::permit(#permit, __scope).await);
    code!(#waited.and_then(|__output| #held))
}

fn lend_to_exec(exec: &Exec<'_>) -> TokenStream {
    lend_input(&exec.phase, &exec_input_reference(exec))
}

/// Statements that turn the reference `input` into `__argument`, if `phase` takes the input.
fn lend_input(phase: &Phase<'_>, input: &TokenStream) -> TokenStream {
    match input_argument(phase) {
        Some(argument) => code!(let __lent = #input; let __argument = #argument;),
        None if phase.kind == Kind::Fallback => TokenStream::new(),
        None => at!(phase.span()=> let __lent = #input; __private::no_input::<(), _>(__lent);),
    }
}

/// The `__argument` that [`lend_input`] declares, if it declares one.
fn lent_argument(phase: &Phase<'_>) -> Vec<TokenStream> {
    let parameter = phase.input_parameter();
    Vec::from_iter(parameter.map(|ty| at!(ty.span()=> __argument)))
}

/// One call of `exec`, as an expression of `Result<Out, TryError>`.
fn one_try(exec: &Exec<'_>) -> TokenStream {
    let phase = &exec.phase;
    let classify = match &exec.decide {
        // The `retry` function is checked even if `exec` cannot fail.
        Some(decide) => {
            let retry = at!(decide.span()=> __private::decide(#decide, &__error));
            let cause = cause(phase);
            let failure = code!(__private::TryError::Returned(#retry, #cause));
            map_error(&any_result(&code!(__returned)), &failure)
        }
        None => as_result(
            phase,
            &code!(__returned),
            &code!(__private::TryError),
            |result| at!(phase.result_span()=> __private::Caught(#result).in_try(__private::Boxed)),
        ),
    };

    let call = call_with_context(phase, &lent_argument(phase), code!(&__context));
    let waited = match &exec.timeout {
        _ if exec.blocking => Some(on_thread(exec)),
        Some(timeout) => {
            Some(at!(phase.span()=> let __waited = __private::limit(#timeout, #call).await;))
        }
        None => None,
    };
    let returned = awaited(phase, call);
    match waited {
        Some(waited) => code!({ #waited __waited.and_then(|__returned| #classify) }),
        None => code!({ let __returned = #returned; #classify }),
    }
}

/// One try on a blocking thread, which gets clones of the node and the context. The original
/// context stays in the future, so that dropping the future tells the thread's clone to stop.
fn on_thread(exec: &Exec<'_>) -> TokenStream {
    let phase = &exec.phase;
    let node = phase
        .takes_self
        .then(|| at!(phase.span()=> let __node = __private::copied::<Self>(self);));
    let context = phase
        .takes_context
        .then(|| code!(let __copy = ::core::clone::Clone::clone(&__context);));
    let lend = lend_to_exec(exec);
    let call = call(phase, code!(&__node), &lent_argument(phase), code!(&__copy));
    let work = at!(phase.span()=> move || { #lend #call });
    let waited = match (&exec.timeout, &exec.permit) {
        (Some(timeout), Some(_)) => {
            let context = option(exec.takes_context().then(|| code!(&__context)));
            at!(phase.span()=> __private::blocking_with_permit(#timeout, #context, #work))
        }
        (timeout, _) => {
            let timeout = option(timeout.as_ref());
            at!(phase.span()=> __private::blocking(#timeout, #work))
        }
    };
    at! {phase.span()=>
        #node
        #context
        let __input = __private::Arc::clone(&__input);
        let __waited = #waited.await;
    }
}

/// `result`, or what `fallback` gives in place of its failure.
fn with_fallback(result: &TokenStream, fallback: &Phase<'_>, worker: &Worker<'_>) -> TokenStream {
    let error = match fallback
        .parameters
        .last()
        .and_then(|ty| nameable(ty, fallback))
    {
        Some(ty) => at!(ty.span()=> __private::for_fallback::<#ty, _>(__error)),
        None => code!(__error),
    };
    let mut arguments = lent_argument(fallback);
    arguments.push(error);
    let call = call_once(fallback, arguments, &code!(__attempts));
    let stand_in = at!(fallback.result_span()=> __result.map(|__value| __type.stand_in(__value)));
    let body = code!({ let __attempts = __error.attempts(); let __result = #call; #stand_in });
    let lend = lend_input(fallback, &input_reference(worker));
    let or_fallback = |future| code!(__private::or_fallback(__result, |__error| { #lend #future }));
    let recovered = if fallback.is_async() {
        let or_fallback = or_fallback(at!(fallback.span()=> async move #body));
        code!(#or_fallback.await)
    } else {
        let or_fallback = or_fallback(code!(__private::ready(#body)));
        code!(__private::at_once(#or_fallback))
    };
    code! {{
        let __result = #result;
        let __type = __private::output_type(&__result);
        #recovered
    }}
}
