//! Writes what `checkpoint` adds around the work on each input.

use proc_macro2::{Span, TokenStream};

use super::call::sub_flow;
use super::tries::{input_reference, sub_flow_state};
use crate::node::description::{Task, Worker};
use crate::node::types::with_lifetime;
use crate::tokens::{at, code};

/// The type that is saved: the output of `exec`, or the state of the sub-flow `flow`.
fn stored(worker: &Worker<'_>, flow: &TokenStream) -> TokenStream {
    let phase = worker.phase();
    let span = phase.result_span();
    if let Worker::SubFlow(_) = worker {
        return at!(span=> #flow.stored_state());
    }
    let Some(returned) = phase.returns() else {
        return code!(__private::stored::<()>());
    };
    let returned = with_lifetime(returned, &phase.signature.generics, "'_");
    at!(span=> __private::stored_output(|__returned: #returned| __private::Returned(__returned).into_result()))
}

/// What saves and reads that type.
pub fn codec(worker: &Worker<'_>) -> TokenStream {
    let (span, stored) = (worker.phase().result_span(), stored(worker, &code!(__flow)));
    // With the user's own span, the error leaves out the lines about macro expansion.
    let codec = quote::quote_spanned!(span=> codec(__stored));
    let stored_name = syn::Ident::new("__stored", span);
    at!(span=> { let #stored_name = #stored; __private::#codec })
}

/// The input of `exec`, checked to have serde. `option` is what needs that.
pub fn shown_input(worker: &Worker<'_>, option: Span) -> TokenStream {
    let (input, parameter) = (input_reference(worker), worker.phase().parameters.first());
    let span = parameter.map_or(option, syn::spanned::Spanned::span);
    at!(span=> __private::shown({ let __lent = #input; __lent }))
}

/// What decodes the saved values, for the node's outline.
pub fn decoder(task: &Task<'_>) -> Option<TokenStream> {
    task.checkpoint.as_ref()?;
    let stored = stored(&task.worker, &sub_flow(task.worker.phase()));
    Some(code!(#stored.decoder()))
}

/// Declares `__checkpoints`, which all of a step's inputs share.
pub fn declare(task: &Task<'_>) -> Option<TokenStream> {
    task.checkpoint.as_ref()?;
    let span = task.worker.phase().result_span();
    let (codec, keeps_failures) = (codec(&task.worker), task.keep_going);
    let new = match task.worker {
        Worker::Exec(_) => code!(of_exec),
        Worker::SubFlow(_) => code!(of_flow),
    };
    let check_answers = check_answers(task);
    Some(at! {span=>
        let __checkpoints = &__private::Checkpoints::#new(#codec, #keeps_failures, __scope);
        #check_answers
    })
}

/// Statements that refuse an answer which belongs to none of the inputs, before any work begins.
fn check_answers(task: &Task<'_>) -> Option<TokenStream> {
    let Worker::SubFlow(flow) = &task.worker else {
        return None;
    };
    let inputs = match task.batch {
        Some(_) => code!(&mut __input),
        None => code!(::core::slice::from_mut(&mut __input)),
    };
    let state = at!(flow.result_span()=> __private::Both(__flow, __item).state());
    Some(code! {
        let mut __input = __input;
        __checkpoints.check_answers(#inputs, |__item| #state, __scope)?;
    })
}

/// Makes `result` run only if nothing is saved for `__input`, and saves what it gives.
pub fn around(result: TokenStream, task: &Task<'_>) -> TokenStream {
    let Some(checkpoint) = &task.checkpoint else {
        return result;
    };
    let (identity, state) = match &task.worker {
        Worker::SubFlow(flow) => {
            let state = sub_flow_state(flow);
            (code!(__checkpoints.identity(#state, __scope)), state)
        }
        Worker::Exec(_) => {
            let input = shown_input(&task.worker, checkpoint.span);
            (code!(__private::identity(#input, __scope)), code!(&mut ()))
        }
    };
    code! {{
        let mut __checkpoint = __checkpoints.open(#identity, __scope)?;
        let __recalled = __checkpoint.recall(#state, __scope)?;
        if let ::core::option::Option::Some(__result) = __recalled {
            __result
        } else {
            let __scope = &__checkpoint.scope(__scope);
            let __result = #result;
            let __saved = __checkpoint.save(#state, &__result, __scope);
            __saved.await?;
            __result
        }
    }}
}
