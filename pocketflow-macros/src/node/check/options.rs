//! Checks that the options fit each other, and fit the node's phases.

use super::gates;
use crate::errors::Errors;
use crate::node::options::OptionName::{
    self, Ask, Attempts, Backoff, Batch, Blocking, Checkpoint, Concurrency, Crate, Deadline,
    KeepGoing, MaxWait, Permit, Record, Repeatable, Retry, Signal, Sleep, Timeout, Wait,
};
use crate::node::options::Options;
use crate::node::phase::{Kind, Phases};
use crate::node::types::is_generic;

/// An option, another that it needs, and why.
const NEEDS: &[(OptionName, OptionName, &str)] = &[
    (Wait, Attempts, "it is the pause between tries"),
    (Backoff, Wait, "it multiplies that pause"),
    (MaxWait, Backoff, "it caps a pause that grows"),
    (Concurrency, Batch, "it counts the items in flight"),
];

/// Whether an option is about the tries of `exec`, and so means nothing for a sub-flow.
fn is_only_for_exec(name: OptionName) -> bool {
    match name {
        Attempts | Wait | Backoff | MaxWait | Retry | Timeout | Permit | Blocking | Record => true,
        Batch | Concurrency | KeepGoing | Checkpoint | Repeatable | Ask | Signal | Sleep
        | Deadline | Crate => false,
    }
}

pub fn fit_the_node(phases: &Phases<'_>, options: &Options, errors: &mut Errors) {
    match (options.gate(), options.get(Deadline)) {
        (Some(gate), _) => gates::check(gate, phases, options, errors),
        (None, Some(deadline)) => errors.add(
            &deadline.ident,
            "`deadline` needs `ask` or `signal`; to limit a try of `exec`, write `timeout`",
        ),
        (None, None) => combinations(phases, options, errors),
    }
}

fn combinations(phases: &Phases<'_>, options: &Options, errors: &mut Errors) {
    let mut refuse_if_given = |name: OptionName, message: &str| {
        if let Some(setting) = options.get(name) {
            errors.add(&setting.ident, format!("`{name}` {message}"));
        }
    };
    // Where several options are wrong for the same reason, only the first is reported.
    let Some(worker) = phases.worker() else {
        if let Some(first) = options.first(|name| name != Crate) {
            refuse_if_given(first.name, "applies to `exec`, and this node has none");
        }
        return;
    };
    let has_exec = phases.has(Kind::Exec);
    if !has_exec && let Some(first) = options.first(is_only_for_exec) {
        return refuse_if_given(
            first.name,
            "applies to `exec`; put it on the nodes of the sub-flow",
        );
    }

    for &(name, needed, reason) in NEEDS {
        if !options.has(needed) {
            refuse_if_given(name, &format!("needs `{needed}`: {reason}"));
        }
    }
    if options.has(Checkpoint) {
        refuse_if_given(
            Repeatable,
            "saves nothing, and `checkpoint` saves each result; remove one of them",
        );
    }
    let output_is_generic = worker
        .returns()
        .is_some_and(|returned| is_generic(returned, &worker.signature.generics));
    if has_exec && output_is_generic {
        let saves = if options.has(Checkpoint) {
            Checkpoint
        } else {
            Record
        };
        refuse_if_given(
            saves,
            "saves what `exec` returns, so `exec` must name that type",
        );
    }
    if !phases.has(Kind::Prep) {
        refuse_if_given(Batch, "needs a `prep` that returns the items");
    }
    if phases.post_takes_only_state() {
        refuse_if_given(
            KeepGoing,
            "hands failures to `post`, so `post` must take the results",
        );
    }

    let is_batch = options.has(Batch);
    if worker.is_async() {
        refuse_if_given(
            Blocking,
            "is for a sync `exec`; remove it, or remove `async`",
        );
    } else if options.has(Blocking) {
        if phases.input_borrows(is_batch) {
            refuse_if_given(
                Blocking,
                "sends the input to another thread, so `prep` must return owned data",
            );
        }
    } else if has_exec
        && let Some(first) =
            options.first(|name| name == Timeout || (name == Concurrency && is_batch))
    {
        let message = if first.name == Timeout {
            "cannot interrupt a sync `exec`; add `blocking`, or make it `async`"
        } else {
            "cannot overlap the calls of a sync `exec`; add `blocking`, or make it `async`"
        };
        refuse_if_given(first.name, message);
    }
}
