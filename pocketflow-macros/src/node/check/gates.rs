//! Checks a node that waits: for an answer, a signal or a time.

use crate::errors::Errors;
use crate::node::options::OptionName::{
    Ask, Batch, Crate, Deadline, Record, Signal, Sleep, Timeout,
};
use crate::node::options::{Options, Setting};
use crate::node::phase::{Kind, Phases};

/// `gate` is the option that makes the node one.
pub fn check(gate: &Setting, phases: &Phases<'_>, options: &Options, errors: &mut Errors) {
    // A wait is always recorded, so `record` only says so.
    let is_allowed = |name| name == gate.name || name == Crate || name == Record;
    let other = options.first(|name| !is_allowed(name) && (name != Deadline || gate.name == Sleep));
    if let Some(worker) = phases.worker() {
        let waits = match gate.name {
            Ask => "a gate asks a person",
            Signal => "this node waits for a signal",
            _ => "this node sleeps",
        };
        let name = worker.name();
        errors.add(
            name,
            format!("{waits} in place of `{name}`; make that a node of its own"),
        );
    } else if let Some(other) = other {
        errors.add(&other.ident, misfit(other, gate));
    } else {
        match gate.name {
            Ask => question(gate, phases, errors),
            Signal => signal(phases, options, errors),
            _ => sleep(gate, phases, errors),
        }
    }
}

/// Why `other` cannot go with `gate`, and what to do instead.
fn misfit(other: &Setting, gate: &Setting) -> String {
    let advice = match (other.name, gate.name) {
        (Ask | Signal | Sleep, _) => {
            let instead = match other.name == Sleep || gate.name == Sleep {
                true => "use two nodes, or limit the wait with `deadline`",
                false => "use two nodes",
            };
            return format!(
                "a node waits for one thing, so `{}` cannot go with `{}`; {instead}",
                other.name, gate.name
            );
        }
        (Batch, Ask) => "; to ask for each item, put the gate in a sub-flow",
        (Batch, _) => "; to wait for each item, put this node in a sub-flow",
        (Timeout, Ask | Signal) => "; to limit the wait, write `deadline`",
        _ => "; remove it",
    };
    let node = if gate.name == Sleep { "sleep" } else { "gate" };
    format!("`{}` does not apply to a {node}{advice}", other.name)
}

fn question(ask: &Setting, phases: &Phases<'_>, errors: &mut Errors) {
    if !phases.has(Kind::Prep) {
        errors.add(
            &ask.ident,
            "a gate needs a `prep` that returns its question",
        );
    } else if phases.post_takes_only_state() {
        errors.add(&ask.ident, "a gate needs a `post` that takes its answer: `fn post(state: &mut State, answer: Answer)`");
    }
}

fn signal(phases: &Phases<'_>, options: &Options, errors: &mut Errors) {
    let post = phases.get(Kind::Post);
    let input = post.and_then(|post| (post.parameters.len() == 3).then(|| post.parameters[1]));
    match (phases.get(Kind::Prep), input, options.get(Deadline)) {
        (Some(prep), None, _) => errors.add(
            prep.name(),
            "a signal asks no question, so nothing takes what `prep` returns; remove `prep`",
        ),
        (None, Some(input), _) => errors.add(
            input,
            "there is no `prep` to give this input; write `fn post(state: &mut State, value: Value)`",
        ),
        (_, _, Some(deadline)) if phases.post_takes_only_state() => errors.add(
            &deadline.ident,
            "`post` must learn whether the deadline has passed: `fn post(state: &mut State, value: Option<Value>)`",
        ),
        _ => {}
    }
}

fn sleep(sleep: &Setting, phases: &Phases<'_>, errors: &mut Errors) {
    let taken = phases
        .get(Kind::Post)
        .and_then(|post| post.parameters.get(1));
    match (phases.get(Kind::Prep), sleep.value.is_empty(), taken) {
        (None, true, _) => errors.add(
            &sleep.ident,
            "`sleep` needs a time: write `sleep = \"3d\"`, or a `prep` that returns a `Duration` or a `SystemTime`",
        ),
        (Some(prep), false, _) => errors.add(
            prep.name(),
            "`sleep` already has its time; remove `prep`, or write `sleep` alone",
        ),
        (_, _, Some(taken)) => errors.add(
            taken,
            "a sleep gives no value: write `fn post(state: &mut State)`",
        ),
        _ => {}
    }
}
