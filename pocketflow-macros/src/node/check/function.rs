//! Checks `#[node]` on a plain function, which is a node that has only a `post`.

use crate::errors::Errors;
use crate::node::item::Function;
use crate::node::options::{OptionName, Options};
use crate::node::phase::{Kind, Phase};

/// An error if the function looks like one phase of an `impl` rather than a whole node.
pub fn misplaced_attribute(function: &Function) -> Option<syn::Error> {
    let phase = Phase::read(Kind::Post, &function.signature).ok()?;
    let has_phase_name = Kind::named(phase.name()).is_some();
    let is_in_impl = phase.takes_self || (has_phase_name && !phase.takes_mutable_state());
    let message = "`#[node]` goes on the `impl` block, not on a function in it";
    is_in_impl.then(|| syn::Error::new(phase.span(), message))
}

pub fn node(function: &Function, options: &Options, errors: &mut Errors) {
    let phase = errors.keep(Phase::read(Kind::Post, &function.signature));
    if let Some(gate) = options.gate().filter(|gate| gate.name != OptionName::Ask) {
        let message = format!(
            "a plain function cannot wait; put `{}` on an `impl`, with this function as its `post`",
            gate.name
        );
        errors.add(&gate.ident, message);
    } else if let Some(setting) = options.first(|name| name != OptionName::Crate) {
        let message = format!(
            "a plain function is a `post` alone, so `{}` has nothing to apply to; write an `impl` with `exec`",
            setting.name
        );
        errors.add(&setting.ident, message);
    }
    if let Some(phase) = phase
        && (!phase.takes_mutable_state() || phase.parameters.len() > 2)
    {
        errors.add(
            phase.name(),
            "a function node takes `&mut State`, then any data from its edge, then any `&NodeContext`",
        );
    }
}
