//! Writes what `checkpoint` adds around the work on each input.

use proc_macro2::TokenStream;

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

/// What decodes the saved values, for the node's outline.
pub fn decoder(task: &Task<'_>) -> Option<TokenStream> {
    task.checkpoint.as_ref()?;
    let stored = stored(&task.worker, &sub_flow(task.worker.phase()));
    Some(code!(#stored.decoder()))
}

/// Declares `__codec` and `__checkpoints`, which all of a step's inputs share.
pub fn declare(task: &Task<'_>) -> Option<TokenStream> {
    task.checkpoint.as_ref()?;
    let span = task.worker.phase().result_span();
    let (stored, keeps_failures) = (stored(&task.worker, &code!(__flow)), task.keep_going);
    let for_flows =
        matches!(task.worker, Worker::SubFlow(_)).then(|| code!(.for_flows(__codec, __scope)));
    // With the user's own span, the error leaves out the lines about macro expansion.
    let codec = quote::quote_spanned!(span=> codec(__stored));
    let stored_name = syn::Ident::new("__stored", span);
    Some(at! {span=>
        let #stored_name = #stored;
        let __codec = &__private::#codec;
        let __checkpoints = &__private::Checkpoints::new(__scope, #keeps_failures) #for_flows;
    })
}

/// Makes `result` run only if nothing is saved for `__input`, and saves what it gives.
pub fn around(result: TokenStream, task: &Task<'_>) -> TokenStream {
    let Some(checkpoint) = &task.checkpoint else {
        return result;
    };
    let (open, recall, save) = if let Worker::SubFlow(flow) = &task.worker {
        let state = sub_flow_state(flow);
        (
            code!(of_flow(__codec, #state, __scope)),
            code!(recall_flow(__codec, #state, __scope)),
            code!(save_flow(__codec, #state, &__result)),
        )
    } else {
        let input = input_reference(&task.worker);
        let span = task
            .worker
            .phase()
            .parameters
            .first()
            .map_or(checkpoint.span, syn::spanned::Spanned::span);
        let open = at!(span=> of({ let __lent = #input; __lent }, __scope));
        (
            open,
            code!(recall(__codec, __scope)),
            code!(save(__codec, &__result)),
        )
    };
    code! {{
        let __checkpoint = __checkpoints.#open?;
        let __recalled = __checkpoint.#recall?;
        if let ::core::option::Option::Some(__result) = __recalled {
            __result
        } else {
            let __scope = &__checkpoint.scope(__scope);
            let __result = #result;
            __checkpoint.#save?;
            __checkpoint.saved(__scope).await?;
            __result
        }
    }}
}
