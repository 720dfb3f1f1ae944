//! The mistakes that show in a node's signatures and options, without knowing any types.

use syn::{Ident, Type};

use super::options::Options;
use super::phase::{Kind, Phase, Phases};
use super::types::{borrows, has_borrowed_reference, is_generic, is_unit, referent};
use crate::errors::Errors;

/// An option, another that it needs, and why.
const NEEDS: &[(&str, &str, &str)] = &[
    ("wait", "attempts", "it is the pause between tries"),
    ("retry", "attempts", "it decides whether to try again"),
    ("backoff", "wait", "it multiplies that pause"),
    ("max_wait", "backoff", "it caps a pause that grows"),
    ("concurrency", "batch", "it counts the items in flight"),
];

/// The options that apply to the tries of `exec`.
const OF_EXEC: &[&str] = &[
    "attempts", "wait", "backoff", "max_wait", "retry", "timeout", "blocking",
];

pub fn node(phases: &Phases<'_>, options: &Options, errors: &mut Errors) {
    if let Some(prep) = phases.get(Kind::Prep) {
        let takes_state =
            matches!(prep.parameters[..], [state] if matches!(referent(state), Some((_, false))));
        if !takes_state {
            refuse_shape(
                prep,
                "only reads the state: write `fn prep(state: &State) -> Input`",
                errors,
            );
        }
    }
    if let Some(post) = phases.get(Kind::Post) {
        post_shape(post, errors);
    }
    if let Some(flow) = phases.get(Kind::Flow) {
        if phases.has(Kind::Exec) {
            errors.add(
                flow.name(),
                "`flow` takes the place of `exec`, so a node has one or the other",
            );
        } else if flow.is_async()
            || flow.takes_context
            || !flow.parameters.is_empty()
            || flow.returns().is_none()
        {
            errors.add(flow.name(), "`flow` only builds the sub-flow: write `fn flow() -> impl Node<Input>`, with no `async`");
        }
    }
    if !phases.has_mistake {
        inputs(phases, errors);
        if !options.has_mistake {
            outputs(phases, options, errors);
            match options.get("ask") {
                Some(ask) => gate(&ask.name, phases, options, errors),
                None => combinations(phases, options, errors),
            }
        }
    }
}

/// Points at the parameters, or at the name if there are none. `usage` follows the name.
fn refuse_shape(phase: &Phase<'_>, usage: &str, errors: &mut Errors) {
    let message = format!("`{}` {usage}", phase.name());
    if phase.signature.inputs.is_empty() {
        errors.add(phase.name(), message);
    } else {
        errors.add(&phase.signature.inputs, message);
    }
}

pub fn takes_mutable_state(phase: &Phase<'_>) -> bool {
    phase
        .parameters
        .first()
        .is_some_and(|state| matches!(referent(state), Some((_, true))))
}

fn post_shape(post: &Phase<'_>, errors: &mut Errors) {
    if !takes_mutable_state(post) || post.parameters.len() > 3 {
        let usage = "takes `(&mut State)`, `(&mut State, Output)` or `(&mut State, Input, Output)`";
        return refuse_shape(post, usage, errors);
    }
    for &ty in post.parameters[1..].iter().chain(&post.returns()) {
        if is_generic(ty, &post.signature.generics) {
            errors.add(
                ty,
                "`post` must name this type; only its state may be generic",
            );
        }
    }
}

/// The parameter in which `exec` or `fallback` takes the input, if it does.
pub fn input_parameter<'a>(phase: &Phase<'a>) -> Option<&'a Type> {
    let others = usize::from(phase.kind == Kind::Fallback);
    phase
        .parameters
        .first()
        .copied()
        .filter(|_| phase.parameters.len() > others)
}

fn inputs(phases: &Phases<'_>, errors: &mut Errors) {
    let shapes = [
        (
            Kind::Exec,
            0..=1,
            "takes one input, so let `prep` return a tuple: `fn exec(input: &Input) -> Output`",
        ),
        (
            Kind::Fallback,
            1..=2,
            "takes the input and the error: `fn fallback(input: &Input, error: Error) -> Output`",
        ),
    ];
    for (kind, counts, usage) in shapes {
        let Some(phase) = phases.get(kind) else {
            continue;
        };
        let name = phase.name();
        if !counts.contains(&phase.parameters.len()) {
            refuse_shape(phase, usage, errors);
        } else if let Some(input) = input_parameter(phase) {
            match referent(input) {
                Some((inner, false)) if phases.has(Kind::Prep) || is_unit(inner) => {}
                Some((_, false)) => errors.add(input, format!("`{name}` takes an input, but there is no `prep` to give it one")),
                Some((_, true)) => errors.add(input, format!("`{name}` cannot change its input or the state; take `&`, and make changes in `post`")),
                None => errors.add(input, format!("`{name}` borrows its input, since it may be tried again: write `&` before this type")),
            }
        }
    }
    if let (Some(fallback), false) = (phases.get(Kind::Fallback), phases.worker().is_some()) {
        errors.add(
            fallback.name(),
            "`fallback` stands in for `exec`, and this node has none",
        );
    }
}

fn input_borrows(phases: &Phases<'_>, options: &Options) -> bool {
    let test = if options.has("batch") {
        has_borrowed_reference
    } else {
        borrows
    };
    phases.get(Kind::Prep).is_some_and(|prep| {
        prep.returns()
            .is_some_and(|returned| test(returned, &prep.signature.generics))
    })
}

/// Whether `post` takes the input, as the second of three parameters or in place of an output.
pub fn post_takes_input(phases: &Phases<'_>, options: &Options) -> bool {
    let count = phases
        .get(Kind::Post)
        .map_or(0, |post| post.parameters.len());
    count == 3 || (count == 2 && !phases.has(Kind::Exec) && !options.has("ask"))
}

fn outputs(phases: &Phases<'_>, options: &Options, errors: &mut Errors) {
    let Some(post) = phases.get(Kind::Post) else {
        return;
    };
    if post.parameters.len() == 3 && phases.worker().is_none() && !options.has("ask") {
        refuse_shape(
            post,
            "has no output to take, since there is no `exec` or `flow`",
            errors,
        );
    } else if post_takes_input(phases, options) && input_borrows(phases, options) {
        errors.add(post.parameters[1], "`post` changes the state, so it cannot take an input that borrows from it; let `prep` return an owned value");
    }
}

fn gate(ask: &Ident, phases: &Phases<'_>, options: &Options, errors: &mut Errors) {
    let other = options
        .settings
        .iter()
        .find(|setting| setting.name != "ask" && setting.name != "crate");
    if let Some(worker) = phases.worker() {
        errors.add(
            worker.name(),
            format!(
                "a gate asks a person in place of `{}`; make that a node of its own",
                worker.name()
            ),
        );
    } else if let Some(other) = other {
        let advice = if other.name == "batch" {
            "; to ask for each item, put the gate in a sub-flow"
        } else {
            ""
        };
        errors.add(
            &other.name,
            format!("`{}` does not apply to a gate{advice}", other.name),
        );
    } else if !phases.has(Kind::Prep) {
        errors.add(ask, "a gate needs a `prep` that returns its question");
    } else if phases
        .get(Kind::Post)
        .is_none_or(|post| post.parameters.len() == 1)
    {
        errors.add(ask, "a gate needs a `post` that takes its answer: `fn post(state: &mut State, answer: Answer)`");
    }
}

fn combinations(phases: &Phases<'_>, options: &Options, errors: &mut Errors) {
    let mut refuse = |name: &str, message: &str| {
        if let Some(setting) = options.get(name) {
            errors.add(&setting.name, format!("`{name}` {message}"));
        }
    };
    // Options with one cause get one error.
    let first_of = |wanted: &dyn Fn(&str) -> bool| {
        options
            .settings
            .iter()
            .map(|setting| setting.name.to_string())
            .find(|name| wanted(name))
    };
    let Some(worker) = phases.worker() else {
        if let Some(name) = first_of(&|name| name != "crate") {
            refuse(&name, "applies to `exec`, and this node has none");
        }
        return;
    };
    if let (false, Some(name)) = (
        phases.has(Kind::Exec),
        first_of(&|name| OF_EXEC.contains(&name)),
    ) {
        return refuse(
            &name,
            "applies to `exec`; put it on the nodes of the sub-flow",
        );
    }
    for &(name, needed, reason) in NEEDS.iter().filter(|need| !options.has(need.1)) {
        refuse(name, &format!("needs `{needed}`: {reason}"));
    }
    if phases.has(Kind::Exec)
        && worker
            .returns()
            .is_some_and(|returned| is_generic(returned, &worker.signature.generics))
    {
        refuse(
            "checkpoint",
            "saves what `exec` returns, so `exec` must name that type",
        );
    }
    if !phases.has(Kind::Prep) {
        refuse("batch", "needs a `prep` that returns the items");
    }
    if phases
        .get(Kind::Post)
        .is_none_or(|post| post.parameters.len() == 1)
    {
        refuse(
            "keep_going",
            "hands failures to `post`, so `post` must take the results",
        );
    }

    if worker.is_async() {
        refuse(
            "blocking",
            "is for a sync `exec`; remove it, or remove `async`",
        );
    } else if options.has("blocking") && input_borrows(phases, options) {
        refuse(
            "blocking",
            "sends the input to another thread, so `prep` must return owned data",
        );
    } else if phases.has(Kind::Exec) && !options.has("blocking") {
        match first_of(&|name| name == "timeout" || (name == "concurrency" && options.has("batch")))
            .as_deref()
        {
            Some("timeout") => refuse(
                "timeout",
                "cannot interrupt a sync `exec`; add `blocking`, or make it `async`",
            ),
            Some(name) => refuse(
                name,
                "cannot overlap the calls of a sync `exec`; add `blocking`, or make it `async`",
            ),
            None => {}
        }
    }
}
