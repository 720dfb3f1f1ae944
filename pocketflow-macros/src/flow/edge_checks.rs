//! Writes the checks of a flow's edges that need types: their labels, and the data that they carry.

use std::collections::BTreeSet;

use proc_macro2::{Span, TokenStream};
use quote::format_ident;
use syn::spanned::Spanned;
use syn::{Ident, LitStr};

use super::graph::{Edge, Graph, Node};
use super::parse::Labels;
use crate::label;
use crate::tokens::{at, code, pairs};

/// The variable that holds the node with this number.
pub fn local(number: usize, span: Span) -> Ident {
    format_ident!("__node{number}", span = Span::mixed_site().located_at(span))
}

/// The variable that holds a checked label of the node with this number.
fn label_local(number: usize, text: &str, span: Span) -> Ident {
    let span = Span::mixed_site().located_at(span);
    format_ident!("__label{number}_{}", label::id(text), span = span)
}

/// The variable that holds the type which a `Signal` edge from the node with this number carries.
pub fn signal_local(number: usize, name: &LitStr) -> Ident {
    let span = Span::mixed_site().located_at(name.span());
    format_ident!("__signal{number}_{}", label::id(&name.value()), span = span)
}

/// Checks that each label exists, and that each action has an edge.
pub fn labels(number: usize, node: &Node, ends_loop: bool, shape_is_sound: bool) -> TokenStream {
    let local = local(number, node.operand.span);
    let (mut seen, mut checks, mut labels) = (BTreeSet::new(), Vec::new(), Vec::new());
    let mut check = |span: Span, method: TokenStream, text: &str| {
        if !seen.insert(text.to_owned()) {
            return;
        }
        let mut id = proc_macro2::Literal::u64_suffixed(label::id(text));
        id.set_span(Span::mixed_site().located_at(span));
        let known = label_local(number, text, span);
        checks.push(at!(span=> let #known = #local.checker().#method(__private::Label::<#id>);));
        labels.push(at!(span=> #known.known()));
    };
    for edge in &node.edges {
        match &edge.labels {
            Labels::Bare(_) => check(edge.from.span, at!(edge.from.span=> bare), label::DEFAULT),
            Labels::Named(named) => {
                for label in named {
                    check(label.span(), at!(label.span()=> label), &label.value());
                }
            }
            Labels::Rest(_) | Labels::Err(_) | Labels::Signal(_) => {}
        }
    }
    // A mistake in the shape, such as a label given twice, often leaves an action unwired too.
    let Some(edge) = node
        .edges
        .first()
        .filter(|_| shape_is_sound && !node.has_rest())
    else {
        return code!(#(#checks)*);
    };
    let span = edge.from.span;
    let covers = if ends_loop {
        at!(span=> covers_simple_loop)
    } else {
        at!(span=> covers)
    };
    let wired = pairs(span, &labels);
    at! {span=>
        #(#checks)*
        let __wired = #wired;
        #local.checker().#covers(__wired);
    }
}

/// Checks that every way into a node brings the data that it takes. It follows all other checks.
pub fn data(graph: &Graph) -> TokenStream {
    let start = graph.nodes[0].operand.span;
    let mut checks = vec![call(&local(0, start), "starts", start)];
    for (number, node) in graph.nodes.iter().enumerate() {
        checks.extend(node.all_edges().filter_map(|edge| data_on(edge, number)));
    }
    code!(#(#checks)*)
}

fn data_on(edge: &Edge, from: usize) -> Option<TokenStream> {
    let to = edge.target()?;
    let on = |span: Span, method| call(&local(to, span), method, span);
    Some(match &edge.labels {
        // A bare edge from a node that has labels is a mistake of its own, which is reported first.
        Labels::Bare(arrow) => {
            let span = arrow.spans[0];
            let (label, to) = (label_local(from, label::DEFAULT, span), local(to, span));
            call(
                &at!(span=> #label.known().leading_to(&#to)),
                "gets_nothing",
                span,
            )
        }
        Labels::Rest(rest) => on(rest.span(), "gets_nothing"),
        Labels::Err(keyword) => on(keyword.span, "gets_error"),
        Labels::Signal(name) => {
            let span = name.span();
            let (data_type, to) = (signal_local(from, name), local(to, span));
            at!(span=> let #data_type = #to.gets_signal();)
        }
        Labels::Named(labels) => labels
            .iter()
            .map(|text| {
                let span = text.span();
                let (label, to) = (label_local(from, &text.value(), span), local(to, span));
                call(
                    &at!(span=> __private::Both(#label.known(), &#to)),
                    "carry",
                    span,
                )
            })
            .collect(),
    })
}

fn call(receiver: &impl quote::ToTokens, method: &str, span: Span) -> TokenStream {
    let method = Ident::new(method, Span::mixed_site().located_at(span));
    at!(span=> #receiver.#method();)
}
