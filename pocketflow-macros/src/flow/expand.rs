//! Writes a flow: each node's checks, its routing `match`, and a table of names and edges.

use proc_macro2::{Span, TokenStream};
use quote::format_ident;
use syn::Ident;
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use super::edge_checks::{self, local, signal_local};
use super::graph::{Edge, Graph, Node};
use super::parse::{Labels, Operand, Target, Value};
use crate::errors::Errors;
use crate::label;
use crate::tokens::{at, code, option, pairs};

pub fn flow(library: &TokenStream, graph: &Graph, errors: Errors) -> TokenStream {
    let simple_loop = graph.simple_loop();
    let mut checks = Vec::new();
    let mut members = Vec::new();
    for (number, node) in graph.nodes.iter().enumerate() {
        let ends_loop = simple_loop == Some(number);
        let local = local(number, node.operand.span);
        checks.push(operand(&local, &node.operand));
        checks.push(edge_checks::labels(
            number,
            node,
            ends_loop,
            errors.is_empty(),
        ));
        let (site, edges) = (site(node, ends_loop), edges(node, ends_loop));
        let member = code!(#local.member(__exit, &#site, #edges));
        let member = match node.err_edges.first().map(err_edge) {
            Some(edge) => code!(__exit.with_err_edge(#member, #edge)),
            None => member,
        };
        members.push(with_signal_edges(member, number, node));
    }

    let result = if errors.is_empty() {
        let members = tree(&members);
        // With no way out, nothing else would say what the flow's action is.
        let action = if graph.has_way_out() || simple_loop.is_some() {
            code!(_)
        } else {
            code!(())
        };
        let data_checks = edge_checks::data(graph);
        let state_check = at!(graph.nodes[0].operand.span=> let __state = __state.sent().known(););
        code! {
            #state_check
            #data_checks
            let __exit = __private::exit::<#action>();
            __state.flow(__exit, #members)
        }
    } else {
        errors.into_statements()
    };
    code! {{
        use #library::__private::{self, AnyFallible as _, FaultyLater as _, FaultyLaterWith as _, FaultyNow as _, FaultySent as _, FaultyState as _, SecondIsData as _, UnsentState as _};
        let __state = __private::any_state();
        #(#checks)*
        #result
    }}
}

/// Lays `members` out as the library's `Tree`.
fn tree(members: &[TokenStream]) -> TokenStream {
    const WIDTH: usize = 8;
    let part = |members: &[TokenStream]| match members {
        [member] => member.clone(),
        _ => tree(members),
    };
    let per_part = WIDTH.pow((members.len() - 1).checked_ilog(WIDTH).unwrap_or(0));
    let mut parts: Vec<_> = members.chunks(per_part).map(part).collect();
    parts.resize(WIDTH, code!(()));
    code!(__private::Tree(#(#parts),*))
}

fn operand(local: &Ident, operand: &Operand) -> TokenStream {
    if operand.is_fan_out {
        return fan_out(local, operand);
    }
    let path = &operand.values[0].path;
    let share_state = share_state(local, operand.span);
    at! {operand.span=>
        let #local = __private::operand(#path).returns().error().sent().node().known();
        #share_state
    }
}

fn fan_out(local: &Ident, operand: &Operand) -> TokenStream {
    let mut checks = Vec::new();
    let mut branches = Vec::new();
    for (number, Value { path, name, span }) in operand.values.iter().enumerate() {
        let branch = format_ident!(
            "__branch{number}",
            span = Span::mixed_site().located_at(*span)
        );
        checks.push(at!(*span=> let #branch = __private::branch(#path).joins(#name).0;));
        checks.push(share_state(&branch, *span));
        branches.push(code!(#branch.into_inner()));
    }
    let branches = pairs(operand.span, &branches);
    at! {operand.span=>
        #(#checks)*
        let #local = __state.fan_out(#branches).known();
    }
}

fn share_state(local: &Ident, span: Span) -> TokenStream {
    at!(span=> let __state = __private::Both(__state, &#local).share_state().known();)
}

/// A function from the node's action to the edge that it takes.
fn edges(node: &Node, ends_loop: bool) -> TokenStream {
    // The compiler hashes the whole enclosing function again for each closure in it, so a long chain
    // of closures would take quadratic time.
    if let ([edge], false) = (&node.edges[..], ends_loop)
        && let Some(number) = edge.target()
    {
        return match edge.labels {
            Labels::Named(_) => code!(__private::carrying::<_, _, #number>),
            _ => code!(__private::always::<_, _, #number>),
        };
    }
    let body = choice(node, ends_loop);
    code!(move |__action| #body)
}

/// A function from the node's error to its `Err` edge.
fn err_edge(edge: &Edge) -> TokenStream {
    match edge.target() {
        Some(number) => code!(__private::lead_error::<_, #number>),
        None => {
            let end = follow(edge);
            code!(move |_| #end)
        }
    }
}

/// Gives the `member` the type on each of its `Signal` edges, and a function from an edge's number to its end.
fn with_signal_edges(member: TokenStream, number: usize, node: &Node) -> TokenStream {
    let Some((last, others)) = node.signal_edges.split_last() else {
        return member;
    };
    let data_types = node.signal_edges.iter().map(|edge| {
        let name = edge.target().and(edge.signal());
        let local = name.map(|name| signal_local(number, name));
        local.map_or(code!(::core::option::Option::None), |local| code!(#local))
    });
    let (numbers, ends, last) = (0..others.len(), others.iter().map(follow), follow(last));
    let edges = code!(move |__edge| match __edge { #(#numbers => #ends,)* _ => #last });
    code!(__exit.with_signal_edges(#member, [#(#data_types),*], #edges))
}

/// An expression for the edge that `__action` takes.
fn choice(node: &Node, ends_loop: bool) -> TokenStream {
    let mut edges: Vec<&Edge> = node.edges.iter().collect();
    edges.sort_by_key(|edge| edge.is_rest());
    // The checks have shown that every action is wired, so the last edge can take what is left.
    let otherwise = if ends_loop {
        code!(__private::Both(__exit, ()).share_exit())
    } else if let Some(last) = edges.pop() {
        follow(last)
    } else {
        return at!(node.operand.span=> __private::Both(__exit, __action).share_exit());
    };
    let arms = edges.iter().map(|edge| {
        let ids = edge.label_texts().into_iter().map(|text| label::id(&text));
        let next = follow(edge);
        code!(#(#ids)|* => #next,)
    });
    code!(match __private::label_id(&__action) { #(#arms)* _ => #otherwise })
}

fn follow(edge: &Edge) -> TokenStream {
    match &edge.to {
        Target::Node(number) if matches!(edge.labels, Labels::Named(_)) => {
            code!(__private::lead(__action, #number))
        }
        Target::Node(number) => code!(__private::Next::Node(#number)),
        Target::Return(keyword, None) => {
            at!(keyword.span=> __private::Both(__exit, ()).share_exit())
        }
        Target::Return(_, Some(value)) => {
            at!(value.span()=> __private::Both(__exit, __private::returned(#value).0).share_exit())
        }
    }
}

fn site(node: &Node, ends_loop: bool) -> TokenStream {
    let describe = |label: Option<String>, edge: Option<&Edge>| {
        let (to, end) = (
            edge.and_then(Edge::target),
            edge.and_then(returned_name).unwrap_or("end".into()),
        );
        let (label, to) = (option(label), option(to));
        code!(__private::Edge { label: #label, to: #to, end: #end })
    };
    let on_error = node
        .err_edges
        .first()
        .map(|edge| describe(None, Some(edge)));
    let on_error = option(on_error.map(|edge| code!(&#edge)));
    let on_signal = node.signal_edges.iter().filter_map(|edge| {
        let name = edge.signal()?.value();
        let edge = describe(Some(format!("Signal({name})")), Some(edge));
        Some(code!(__private::OnSignal { name: #name, edge: #edge }))
    });
    let mut edges = Vec::new();
    let mut add = |label, edge| edges.push(describe(label, edge));
    for edge in &node.edges {
        edge.label_texts()
            .into_iter()
            .for_each(|text| add(Some(text), Some(edge)));
        if edge.is_rest() {
            add(None, Some(edge));
        }
    }
    if ends_loop {
        add(None, None);
    }
    let Operand {
        name,
        values,
        is_fan_out,
        ..
    } = &node.operand;
    let branches = values
        .iter()
        .filter(|_| *is_fan_out)
        .map(|value| &value.name);
    code!(__private::Site { name: #name, branches: &[#(#branches),*], edges: &[#(#edges),*], on_error: #on_error, on_signal: &[#(#on_signal),*] })
}

fn returned_name(edge: &Edge) -> Option<String> {
    let Target::Return(_, Some(value)) = &edge.to else {
        return None;
    };
    let syn::Expr::Path(value) = &**value else {
        return None;
    };
    Some(value.path.segments.last()?.ident.unraw().to_string())
}
