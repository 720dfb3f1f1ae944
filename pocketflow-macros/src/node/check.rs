//! The mistakes that show in a node's signatures and options, without knowing any types.

use syn::Type;

use super::options::Options;
use super::phase::{Kind, Phase, Phases};
use super::types::{borrows, is_generic, is_unit, referent};
use crate::errors::Errors;

/// An option, another that it needs, and why.
const NEEDS: &[(&str, &str, &str)] = &[
    ("wait", "attempts", "it is the pause between tries"),
    ("retry", "attempts", "it decides whether to try again"),
    ("backoff", "wait", "it multiplies that pause"),
    ("max_wait", "backoff", "it caps a pause that grows"),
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
    if !phases.has_mistake {
        inputs(phases, errors);
        outputs(phases, errors);
        if !options.has_mistake {
            combinations(phases, options, errors);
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
pub fn input_parameter<'a>(kind: Kind, phase: &Phase<'a>) -> Option<&'a Type> {
    let others = usize::from(kind == Kind::Fallback);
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
        } else if let Some(input) = input_parameter(kind, phase) {
            match referent(input) {
                Some((inner, false)) if phases.has(Kind::Prep) || is_unit(inner) => {}
                Some((_, false)) => errors.add(input, format!("`{name}` takes an input, but there is no `prep` to give it one")),
                Some((_, true)) => errors.add(input, format!("`{name}` cannot change its input or the state; take `&`, and make changes in `post`")),
                None => errors.add(input, format!("`{name}` borrows its input, since it may be tried again: write `&` before this type")),
            }
        }
    }
    if let (Some(fallback), false) = (phases.get(Kind::Fallback), phases.has(Kind::Exec)) {
        errors.add(
            fallback.name(),
            "`fallback` stands in for `exec`, and this node has none",
        );
    }
}

fn outputs(phases: &Phases<'_>, errors: &mut Errors) {
    let Some(post) = phases.get(Kind::Post) else {
        return;
    };
    let has_output = phases.has(Kind::Exec);
    let input = match post.parameters[..] {
        [_, _, _] if !has_output => {
            return refuse_shape(
                post,
                "has no output to take, since there is no `exec`",
                errors,
            );
        }
        [_, input, _] => input,
        [_, input] if !has_output => input,
        _ => return,
    };
    if let Some(prep) = phases.get(Kind::Prep)
        && prep
            .returns()
            .is_some_and(|returned| borrows(returned, &prep.signature.generics))
    {
        errors.add(input, "`post` changes the state, so it cannot take an input that borrows from it; let `prep` return an owned value");
    }
}

fn combinations(phases: &Phases<'_>, options: &Options, errors: &mut Errors) {
    let Some(exec) = phases.get(Kind::Exec) else {
        // One error will do: the options have the same cause.
        if let Some(setting) = options
            .settings
            .iter()
            .find(|setting| setting.name != "crate")
        {
            errors.add(
                &setting.name,
                format!(
                    "`{}` applies to `exec`, and this node has none",
                    setting.name
                ),
            );
        }
        return;
    };
    for &(name, needed, reason) in NEEDS {
        if let (Some(setting), false) = (options.get(name), options.has(needed)) {
            errors.add(
                &setting.name,
                format!("`{name}` needs `{needed}`: {reason}"),
            );
        }
    }
    if let (Some(timeout), false) = (options.get("timeout"), exec.is_async()) {
        errors.add(
            &timeout.name,
            "`timeout` cannot interrupt a sync `exec`; make it `async`",
        );
    }
}
