//! Reports the mistakes that show in a node's signatures and options, without knowing any types.

pub mod function;
mod gates;
mod options;
mod signatures;

use crate::errors::Errors;
use crate::node::options::Options;
use crate::node::phase::Phases;

pub fn node(phases: &Phases<'_>, options: &Options, errors: &mut Errors) {
    signatures::prep(phases, errors);
    signatures::post(phases, errors);
    signatures::sub_flow(phases, errors);
    // The remaining checks compare one part of the node with another. A part that was refused is
    // missing here, so they would report mistakes that the user did not make.
    if phases.has_mistake {
        return;
    }
    signatures::exec_and_fallback(phases, errors);
    if options.has_mistake {
        return;
    }
    signatures::what_post_takes(phases, options, errors);
    options::fit_the_node(phases, options, errors);
}
