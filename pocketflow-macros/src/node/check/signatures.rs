//! Checks the parameters and results of a node's phases.

use crate::errors::Errors;
use crate::node::options::{OptionName, Options};
use crate::node::phase::{Kind, Phase, Phases};
use crate::node::types::{borrows, is_generic, is_unit, referent};

pub fn prep(phases: &Phases<'_>, errors: &mut Errors) {
    let Some(prep) = phases.get(Kind::Prep) else {
        return;
    };
    let takes_state = matches!(prep.parameters[..], [state] | [state, _] if matches!(referent(state), Some((_, false))));
    let generics = &prep.signature.generics;
    match prep.edge_data() {
        _ if prep.parameters.len() > 2 => refuse_parameters(
            prep,
            "takes the state, then one value from its edge: `fn prep(state: &State, data: Data) -> Input`",
            errors,
        ),
        _ if !takes_state => refuse_parameters(
            prep,
            "only reads the state: write `fn prep(state: &State) -> Input`",
            errors,
        ),
        Some(data) if borrows(data, generics) => errors.add(
            data,
            "`prep` owns the data from its edge; take it by value, with no `&`",
        ),
        Some(data) if is_generic(data, generics) => {
            errors.add(data, "`prep` must name the type of the data from its edge");
        }
        _ => {}
    }
}

pub fn post(phases: &Phases<'_>, errors: &mut Errors) {
    let Some(post) = phases.get(Kind::Post) else {
        return;
    };
    if !post.takes_mutable_state() || post.parameters.len() > 3 {
        let usage = "takes `(&mut State)`, `(&mut State, Output)` or `(&mut State, Input, Output)`";
        return refuse_parameters(post, usage, errors);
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

pub fn sub_flow(phases: &Phases<'_>, errors: &mut Errors) {
    let Some(flow) = phases.get(Kind::Flow) else {
        return;
    };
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

pub fn exec_and_fallback(phases: &Phases<'_>, errors: &mut Errors) {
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
            refuse_parameters(phase, usage, errors);
        } else if let Some(input) = phase.input_parameter() {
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

/// Checks that the node has the values that `post` takes, and can hand them over.
pub fn what_post_takes(phases: &Phases<'_>, options: &Options, errors: &mut Errors) {
    let Some(post) = phases.get(Kind::Post) else {
        return;
    };
    let (is_gate, is_batch) = (options.gate().is_some(), options.has(OptionName::Batch));
    if post.parameters.len() == 3 && phases.worker().is_none() && !is_gate {
        refuse_parameters(
            post,
            "has no output to take, since there is no `exec` or `flow`",
            errors,
        );
    } else if phases.post_takes_input(is_gate) && phases.input_borrows(is_batch) {
        errors.add(post.parameters[1], "`post` changes the state, so it cannot take an input that borrows from it; let `prep` return an owned value");
    }
}

/// Reports the phase's name followed by `usage`, at its parameters or else at its name.
fn refuse_parameters(phase: &Phase<'_>, usage: &str, errors: &mut Errors) {
    let message = format!("`{}` {usage}", phase.name());
    if phase.signature.inputs.is_empty() {
        errors.add(phase.name(), message);
    } else {
        errors.add(&phase.signature.inputs, message);
    }
}
