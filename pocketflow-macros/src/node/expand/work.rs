//! Writes the body of `Phases::prep_and_work`: `prep`, the work on each input, and the values for `post`.
//!
//! The pieces pass values through generated locals. `prep` leaves `__input`, and the work leaves
//! `__output`, or a `Result` of it in `__result`.

use proc_macro2::{Span, TokenStream};
use syn::Type;
use syn::spanned::Spanned;

use super::call::{call_once, nameable, sub_flow};
use super::{checkpoint, gate, record, tries};
use crate::node::description::{Node, Post, PostTakes, Task, Work, Worker};
use crate::node::phase::Phase;
use crate::tokens::{at, code};

pub fn body(node: &Node<'_>) -> TokenStream {
    let prep = node.prep.as_ref();
    let work = input_to_output(node);

    // Code that never waits runs outside any future, so what it holds need not be `Send` or `Sync`.
    let worker = node.task().map(|task| task.worker.phase());
    let span = worker.or(prep).map_or(Span::call_site(), Phase::span);
    let work = if node.work.can_wait() {
        at!(span=> async move #work)
    } else {
        code!(__private::now(move || #work))
    };
    let branch_task = node.task().filter(|task| task.is_saved_as_branch());
    let is_one_try = node.task().is_some_and(Task::is_one_async_try);
    let mut prepared = match prep {
        Some(prep) => prepare(node, prep),
        None if branch_task.is_some() || is_one_try => code!(::core::result::Result::Ok(())),
        None => return at!(span=> let __input = (); ::core::result::Result::Ok(#work)),
    };
    if let Some(task) = branch_task {
        prepared = checkpoint::shown_to_branch(&prepared, task);
    }
    let prep_then = |prepared| match is_one_try {
        true => at!(span=> __private::prep_then_try(#prepared, __scope, move |__input| #work)),
        false => at!(span=> __private::prep_then(#prepared, move |__input| #work)),
    };
    if prep.is_some_and(Phase::is_async) {
        let work = prep_then(code!(__prepared));
        at!(span=> ::core::result::Result::Ok(async move { let __prepared = #prepared; let __work = #work?; __work.await }))
    } else {
        prep_then(prepared)
    }
}

/// A block that works on `__input`, and gives a `Result` of the values for `post`.
fn input_to_output(node: &Node<'_>) -> TokenStream {
    let (takes, mut error) = (node.post_takes(), code!(__private::Halt));
    let work = match &node.work {
        Work::None => code!(let __output = __input;),
        Work::Gate(gate) => gate::wait(gate, node.prep.as_ref()),
        Work::Task(task) => {
            let run = run_task(task, takes, node.work.can_wait());
            // One call is quicker to compile than taking the `Result` apart.
            if let PostTakes::Input(ty) | PostTakes::Output(ty) = takes {
                let output = at!(ty.span()=> __private::to_post::<#ty, _, _>(__result));
                return code!({ #run #output });
            }
            if task.is_one_async_try() {
                error = code!(__private::TryError);
            }
            let output = take_output();
            let input = takes.is_input_and_output().then(|| match task.batch {
                Some(_) => Some(code!(let (__input, __output) = __private::unzip(__output);)),
                None => take_input_back(task),
            });
            let input = input.flatten();
            code!(#run #output #input)
        }
    };
    let for_post = values_for_post(node);
    code!({ #work ::core::result::Result::<_, #error>::Ok(#for_post) })
}

/// Calls `prep`, giving a `Result` of the input or of a batch's items.
fn prepare(node: &Node<'_>, prep: &Phase<'_>) -> TokenStream {
    let prepared = call_once(prep, prep_arguments(node, prep), &code!(1));
    match node.is_batch() {
        true => at!(prep.result_span()=> (#prepared).map(|__items| __private::items(__items))),
        false => prepared,
    }
}

/// The state, and any data from the node's edge.
pub fn prep_arguments(node: &Node<'_>, prep: &Phase<'_>) -> Vec<TokenStream> {
    let state = match prep.parameters.first().and_then(|ty| nameable(ty, prep)) {
        Some(ty) if node.post.is_some() => {
            at!(ty.span()=> __private::same_state::<#ty, _>(__state))
        }
        _ => code!(__state),
    };
    let data = prep.edge_data().map(|_| code!(__data.0));
    [state].into_iter().chain(data).collect()
}

/// Statements that declare what all inputs share, and then run the task on each.
fn run_task(task: &Task<'_>, post_takes: &PostTakes, can_wait: bool) -> TokenStream {
    let shared = match &task.worker {
        Worker::Exec(exec) => tries::policy(exec),
        Worker::SubFlow(flow) => {
            let flow = sub_flow(flow);
            Some(code!(let __flow = &#flow;))
        }
    };
    let concurrency = task.batch.as_ref().map(|batch| {
        let concurrency = batch.concurrency.clone().unwrap_or_else(|| code!(1));
        code!(let __concurrency = #concurrency;)
    });
    let checkpoints = checkpoint::begin(task);
    let run = match &task.batch {
        Some(_) => each_item(task, post_takes),
        None => one_input(task, post_takes, can_wait),
    };
    code!(#shared #concurrency #checkpoints #run)
}

/// Statements that turn `__input` into `__result`, and keep `__input` if `post` takes both.
fn one_input(task: &Task<'_>, post_takes: &PostTakes, can_wait: bool) -> TokenStream {
    let (before, state_as_output) = match &task.worker {
        Worker::SubFlow(flow) => (
            Some(code!(let mut __input = __input;)),
            state_as_output(flow, post_takes),
        ),
        Worker::Exec(exec) if exec.blocking => (
            Some(code!(let __input = __private::Arc::new(__input);)),
            None,
        ),
        Worker::Exec(exec) if exec.retry.is_some() => {
            (Some(code!(let mut __input = __input;)), None)
        }
        Worker::Exec(_) => (None, None),
    };
    let mut result = record::around(tries::result(task), task);
    if task.keep_going {
        result = interruptible(&result, can_wait);
    }
    let step = (task.keep_going).then(|| code!(let mut __input = __input; let __step = __scope;));
    let result = checkpoint::around(result, task);
    let keep = (task.keep_going).then(|| code!(let __result = __private::keep(__result, __scope);));
    code! {
        #before
        #step
        let __result = #result;
        #state_as_output
        #keep
    }
}

/// Takes `__output` out of `__result`. It is `?`, in a form that is quicker to compile.
fn take_output() -> TokenStream {
    code! {
        let __output = match __result {
            ::core::result::Result::Ok(__value) => __value,
            ::core::result::Result::Err(__error) => return ::core::result::Result::Err(__error),
        };
    }
}

/// Lets a `Signal` edge end the work with an error that `post` gets. `__step` is the scope outside any checkpoint.
fn interruptible(result: &TokenStream, can_wait: bool) -> TokenStream {
    // A future that borrows the input mutably does not need it to be `Sync`.
    let work = code!({ __private::hold(&mut __input); #result });
    match can_wait {
        true => code!(__private::interruptible(async #work, __step).await),
        false => code!(__private::unless_interrupted(|| #work, __step)),
    }
}

/// A sub-flow's action is its output only if `post` takes the input too. Otherwise the sub-flow
/// must have no action, and this statement puts its state, if `post` takes that, in `__result`.
fn state_as_output(flow: &Phase<'_>, post_takes: &PostTakes) -> Option<TokenStream> {
    let output = match post_takes {
        PostTakes::InputAndOutput(..) => return None,
        PostTakes::Input(_) => Some(code!(__input)),
        PostTakes::Nothing | PostTakes::Output(_) => None,
    };
    Some(
        at!(flow.result_span()=> let __result = __result.map(|__action| { __private::no_action(__action); #output });),
    )
}

/// Takes the input of a `blocking` `exec` out of its `Arc`. A thread that timed out may still hold
/// the `Arc`, so with a timeout the input may have to be cloned.
fn take_input_back(task: &Task<'_>) -> Option<TokenStream> {
    let exec = match &task.worker {
        Worker::Exec(exec) if exec.blocking => exec,
        _ => return None,
    };
    let unshare = if exec.timeout.is_some() {
        code!(unshare_or_copy)
    } else {
        code!(unshare)
    };
    Some(at!(exec.phase.span()=> let __input = __private::#unshare(__input);))
}

/// Like [`one_input`], but `__input` and the output are `Vec`s with an entry for each item. If `post`
/// takes both, an entry of the output is a pair of them.
fn each_item(task: &Task<'_>, post_takes: &PostTakes) -> TokenStream {
    let one_input = one_input(task, post_takes, true);
    let item = if post_takes.is_input_and_output() {
        let (output, input) = (take_output(), take_input_back(task));
        code!(#output #input ::core::result::Result::Ok((__input, __output)))
    } else {
        code!(__result)
    };
    at! {task.worker.phase().span()=>
        let __result = __private::batch(__scope, __input, __concurrency, move |__input, __scope| async move {
            let __scope = &__scope;
            #one_input
            #item
        }).await;
    }
}

/// The tuple of what `post` takes after the state.
fn values_for_post(node: &Node<'_>) -> TokenStream {
    let Some(Post { phase, takes }) = &node.post else {
        return code!(());
    };
    let input = |ty: &Type| at!(ty.span()=> __private::for_post::<#ty, _>(__input));
    let output = |ty: &Type| at!(ty.span()=> __private::for_post::<#ty, _>(__output));
    let values = match takes {
        PostTakes::Nothing => {
            let nothing = if node.is_batch() {
                code!(__private::Vec<()>)
            } else {
                code!(())
            };
            return at!(phase.span()=> __private::no_output::<#nothing, _>(__output));
        }
        // When `post` takes only the input, the work has moved that into `__output`.
        PostTakes::Input(ty) | PostTakes::Output(ty) => vec![output(ty)],
        PostTakes::InputAndOutput(first, second) => vec![input(first), output(second)],
    };
    code!((#(#values,)*))
}
