//! Writes what `checkpoint` adds around the work on each input.

use proc_macro2::TokenStream;

use super::call::sub_flow;
use super::options::Options;
use super::phase::{Kind, Phase, Phases};
use super::tries::{input_reference, sub_flow_state};
use super::types::with_lifetime;
use crate::tokens::{at, code, option};

/// The type that is saved: the output of `exec`, or the state of the sub-flow `flow`.
fn stored(worker: &Phase<'_>, flow: &TokenStream) -> TokenStream {
    let span = worker.result_span();
    if worker.kind == Kind::Flow {
        return at!(span=> #flow.stored_state());
    }
    let Some(returned) = worker.returns() else {
        return code!(__private::stored::<()>());
    };
    let returned = with_lifetime(returned, &worker.signature.generics, "'_");
    at!(span=> __private::stored_output(|__returned: #returned| __private::Returned(__returned).into_result()))
}

/// The `checkpoint` field of the node's outline.
pub fn decoder(phases: &Phases<'_>, options: &Options) -> TokenStream {
    let worker = phases.worker().filter(|_| options.has("checkpoint"));
    let stored = worker.map(|worker| stored(worker, &sub_flow(worker)));
    option(stored.map(|stored| code!(#stored.decoder())))
}

/// Declares `__codec` and `__checkpoints`, which all of a step's inputs share.
pub fn declare(worker: &Phase<'_>, options: &Options) -> Option<TokenStream> {
    options.get("checkpoint")?;
    let (stored, keeps_failures) = (stored(worker, &code!(__flow)), options.has("keep_going"));
    let for_flows = (worker.kind == Kind::Flow).then(|| code!(.for_flows(__codec, __scope)));
    // With the user's own span, the error leaves out the lines about macro expansion.
    let codec = quote::quote_spanned!(worker.result_span()=> codec(__stored));
    let stored_name = syn::Ident::new("__stored", worker.result_span());
    Some(at! {worker.result_span()=>
        let #stored_name = #stored;
        let __codec = &__private::#codec;
        let __checkpoints = &__private::Checkpoints::new(__scope, #keeps_failures) #for_flows;
    })
}

/// Makes `result` run only if nothing is saved for `__input`, and saves what it gives.
pub fn around(result: TokenStream, worker: &Phase<'_>, options: &Options) -> TokenStream {
    let Some(setting) = options.get("checkpoint") else {
        return result;
    };
    let (open, recall, save) = if worker.kind == Kind::Flow {
        let state = sub_flow_state(worker);
        (
            code!(of_flow(__codec, #state, __scope)),
            code!(recall_flow(__codec, #state, __scope)),
            code!(save_flow(__codec, #state, &__result)),
        )
    } else {
        let input = input_reference(options);
        let span = worker
            .parameters
            .first()
            .map_or(setting.name.span(), syn::spanned::Spanned::span);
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
