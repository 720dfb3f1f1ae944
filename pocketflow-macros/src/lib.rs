//! The macros of `pocketflow`. Use them through that crate.
//!
//! Each macro parses its input, checks it, and then expands it. A macro cannot see types, so the
//! generated code leaves those checks to the `check` module of `pocketflow`.

mod action;
mod errors;
mod flow;
#[cfg(test)]
mod fuzz;
mod label;
mod node;
mod tokens;
mod tools;

use proc_macro::TokenStream;

/// Makes an enum an action, whose variants label a node's edges.
///
/// A label is the variant's name in snake case: `NeedsRevision` is `"needs_revision"`. A variant
/// may hold one value, as in `Search(Query)`, which its edge carries to the next node.
///
/// | Attribute | On | Meaning |
/// |---|---|---|
/// | `#[action(rename = "…")]` | A variant | Another label |
/// | `#[action(crate = path)]` | The enum | For a renamed or re-exported library |
#[proc_macro_derive(Action, attributes(action))]
pub fn derive_action(input: TokenStream) -> TokenStream {
    action::derive(input.into()).into()
}

/// Makes the variants of an action the tools of a model.
///
/// A tool's name is the variant's label, and its description the variant's doc comment. What the
/// variant holds is its arguments, which need `serde::Deserialize` and `schemars::JsonSchema`.
/// `#[tool(skip)]` marks a variant that is no tool.
#[proc_macro_derive(Tools, attributes(action, tool))]
pub fn derive_tools(input: TokenStream) -> TokenStream {
    tools::derive(input.into()).into()
}

#[doc = include_str!("node/reference.md")]
#[proc_macro_attribute]
pub fn node(options: TokenStream, item: TokenStream) -> TokenStream {
    node::attribute(options.into(), item.into()).into()
}

#[doc = include_str!("flow/reference.md")]
#[proc_macro]
pub fn flow(input: TokenStream) -> TokenStream {
    flow::function(input.into()).into()
}
