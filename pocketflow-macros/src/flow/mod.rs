//! `flow!`.

mod check;
mod edge_checks;
mod expand;
mod graph;
mod parse;

use proc_macro2::TokenStream;

use crate::errors::Errors;
use crate::tokens::code;

pub fn function(input: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let syntax = parse::flow(input, &mut errors);
    if !errors.is_empty() {
        // Lines that did not parse are missing from the graph, so checking it would report
        // mistakes that the user did not make.
        let errors = errors.into_statements();
        return code!({ #errors });
    }
    let graph = graph::Graph::new(syntax.chains, &mut errors);
    check::graph(&graph, &mut errors);
    expand::flow(
        &crate::tokens::library(syntax.library.as_ref()),
        &graph,
        errors,
    )
}
