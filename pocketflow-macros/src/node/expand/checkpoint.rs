//! Writes what lets a stored run save the work on each input.

use proc_macro2::{Span, TokenStream};
use syn::Ident;

use super::call::{call, sub_flow};
use super::tries::{input_reference, sub_flow_state};
use crate::node::description::{Node, Task, Worker};
use crate::node::types::{is_generic, with_lifetime};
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

/// What saves and reads that type, which must have serde.
pub fn codec(worker: &Worker<'_>) -> TokenStream {
    checked_codec(worker, "codec", &code!(__flow))
}

fn checked_codec(worker: &Worker<'_>, function: &str, flow: &TokenStream) -> TokenStream {
    let (span, stored) = (worker.phase().result_span(), stored(worker, flow));
    // With the user's own span, the error leaves out the lines about macro expansion.
    let (function, name) = (Ident::new(function, span), Ident::new("__stored", span));
    let codec = quote::quote_spanned!(span=> #function(#name));
    at!(span=> { let #name = #stored; __private::#codec })
}

/// What saves and reads that type if it has serde.
fn probed_codec(worker: &Worker<'_>, flow: &TokenStream) -> TokenStream {
    let phase = worker.phase();
    let has_no_name = |ty| is_generic(ty, &phase.signature.generics);
    if matches!(worker, Worker::Exec(_)) && phase.returns().is_some_and(has_no_name) {
        return code!(|| ::core::option::Option::None);
    }
    let stored = stored(worker, flow);
    code!(#stored.probe_codec())
}

/// The input of `exec`, checked to have serde. `option` is what needs that.
pub fn shown_input(worker: &Worker<'_>, option: Span) -> TokenStream {
    let (input, parameter) = (input_reference(worker), worker.phase().parameters.first());
    let span = parameter.map_or(option, syn::spanned::Spanned::span);
    at!(span=> __private::shown({ let __lent = #input; __lent }))
}

fn saving_option(task: Option<&Task<'_>>) -> TokenStream {
    match task {
        Some(task) if task.checkpoint.is_some() => code!(__private::SavingOption::Checkpoint),
        Some(task) if task.repeatable => code!(__private::SavingOption::Repeatable),
        _ => code!(__private::SavingOption::Default),
    }
}

/// The `Saves` of the node's outline. `prep_arguments` may name `__state` and `__data`.
pub fn outline(node: &Node<'_>, prep_arguments: impl FnOnce() -> [TokenStream; 2]) -> TokenStream {
    let (task, option) = (node.task(), saving_option(node.task()));
    let work_takes_context = task.is_some_and(Task::takes_context);
    let takes_context = (node.prep.iter().chain(node.post_phase())).any(|it| it.takes_context);
    let mut saves = code!(__private::Saves::new(#option, #work_takes_context, #takes_context));
    if task.is_some_and(|task| task.keep_going) {
        saves = code!(#saves.keeping_failures());
    }
    let Some(task) = task.filter(|task| task.has_checkpoints()) else {
        return saves;
    };
    let (input, output) = match (&task.worker, &node.prep) {
        (Worker::SubFlow(flow), _) => (
            stored(&task.worker, &sub_flow(flow)),
            code!(__inputs.probe_codec()),
        ),
        (Worker::Exec(exec), prep) => {
            let input = prep.as_ref().map_or(code!(__private::stored::<()>()), |prep| {
                let [declarations, arguments] = prep_arguments();
                let mut value = call(prep, code!(self), &[arguments], code!(__private::never()));
                if prep.is_async() {
                    value = code!(__private::never_awaited(#value));
                }
                value = code!(__private::never_failing(__private::Returned(#value).into_result()));
                let inputs = match task.batch {
                    Some(_) => at!(prep.result_span()=> { let __items = #value; __private::items(__items) }),
                    None => code!([#value]),
                };
                code!(__private::stored_by(move || { #declarations #inputs }))
            });
            let has_no_name = |ty| is_generic(ty, &exec.phase.signature.generics);
            let output = match exec.phase.returns().is_some_and(has_no_name) {
                true => code!((|| ::core::option::Option::None) as __private::MaybeCodec<()>),
                false => probed_codec(&task.worker, &code!()),
            };
            (input, output)
        }
    };
    code!({
        let __inputs = #input;
        #saves.with_types((__inputs.probe_identity(), __inputs.probe_codec()), #output)
    })
}

/// The method `output_codec` of a lone `exec`, whose `post` takes the tuple `output`.
pub fn branch_codec(task: &Task<'_>, output: &TokenStream) -> Option<TokenStream> {
    let probe = match task.keep_going {
        true => code!(probe_kept_output),
        false => code!(probe_output),
    };
    task.is_saved_as_branch().then(|| {
        code! {
            #[inline]
            fn output_codec() -> ::core::option::Option<__private::OutputCodec<#output>> {
                __private::stored::<#output>().#probe()
            }
        }
    })
}

/// `prepared`, which is a `Result` of a lone `exec`'s input, once a branch has seen it.
pub fn shown_to_branch(prepared: &TokenStream, task: &Task<'_>) -> TokenStream {
    let takes_context = task.takes_context();
    code!(__private::Prepared(#prepared).show(__branch, #takes_context, __scope))
}

/// Statements that fix the step's inputs before any work begins. They declare `__checkpoints`, which
/// all of the inputs share, unless the work is a lone `exec`. A batch must have its `__concurrency`.
pub fn begin(task: &Task<'_>) -> Option<TokenStream> {
    let takes_context = task.takes_context();
    if !task.has_checkpoints() {
        return None;
    }
    let codec = match task.checkpoint {
        Some(_) => checked_codec(&task.worker, "vouched_codec", &code!(__flow)),
        None => probed_codec(&task.worker, &code!(__flow)),
    };
    let (new, sees_key) = match task.worker {
        Worker::Exec(_) => (code!(of_exec), code!(#takes_context)),
        Worker::SubFlow(_) => (code!(of_flow), code!(#takes_context || __flow.sees_key())),
    };
    let (shape, inputs) = match task.batch {
        Some(_) => (code!(Batch(__concurrency)), code!(&mut __input)),
        None => (code!(Single), code!(::core::array::from_mut(&mut __input))),
    };
    let (option, keeps_failures) = (saving_option(Some(task)), task.keep_going);
    Some(at! {task.worker.phase().result_span()=>
        let mut __input = __input;
        let mut __checkpoints = __private::Checkpoints::#new(#codec, (__private::WorkShape::#shape, #option, #keeps_failures));
        let __fixing = {
            let __inputs = #inputs;
            let __type = __private::stored_inputs(&*__inputs);
            let __types = __private::InputTypes { identity: __type.probe_identity(), codec: __type.probe_codec() };
            __checkpoints.begin(__inputs, __types, &|| #sees_key, __scope)?
        };
        __fixing.await.transpose()?;
        let __checkpoints = &__checkpoints;
    })
}

/// Makes `result` run only if nothing is saved for `__input`, and saves what it gives.
pub fn around(result: TokenStream, task: &Task<'_>) -> TokenStream {
    if !task.has_checkpoints() {
        return result;
    }
    let (check, state) = match (&task.worker, &task.checkpoint) {
        (Worker::SubFlow(flow), _) => (None, sub_flow_state(flow)),
        (Worker::Exec(_), checkpoint) => {
            let input = (checkpoint.as_ref()).map(|option| shown_input(&task.worker, option.span));
            (input.map(|input| code!(#input;)), code!(&mut ()))
        }
    };
    code! {{
        #check
        let mut __checkpoint = __checkpoints.open(__scope)?;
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
