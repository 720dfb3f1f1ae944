//! Helpers for writing tokens that land in other people's code.
//!
//! Generated names start with `__`, because hygiene does not keep a user's constant or unit struct
//! from capturing a `let` of the same name.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Ident, Path};

/// Like `quote!`, with errors pointing at `$span` and with locals hidden from the user's code.
/// Lints treat the result as generated, so it adds no warnings.
macro_rules! at {
    ($span:expr => $($tokens:tt)*) => {
        quote::quote_spanned!(proc_macro2::Span::mixed_site().located_at($span)=> $($tokens)*)
    };
}

/// Like [`at!`], for code that has no token of the user's for an error to point at.
macro_rules! code {
    ($($tokens:tt)*) => {
        quote::quote_spanned!(proc_macro2::Span::mixed_site()=> $($tokens)*)
    };
}

pub(crate) use {at, code};

/// The library, by the path that the user gave or else by its own name.
pub fn library(path: Option<&Path>) -> TokenStream {
    path.map_or_else(|| code!(::pocketflow), |path| quote!(#path))
}

/// Joins `leaves` into a balanced tree of `Pair`s, whose depth stays far from the recursion limit.
pub fn pairs(span: Span, leaves: &[TokenStream]) -> TokenStream {
    match leaves {
        [] => at!(span=> ()),
        [leaf] => leaf.clone(),
        _ => {
            let (left, right) = leaves.split_at(leaves.len() / 2);
            let (left, right) = (pairs(span, left), pairs(span, right));
            at!(span=> __private::Pair(#left, #right))
        }
    }
}

/// `Some(value)` or `None`, as an expression.
pub fn option(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => code!(::core::option::Option::Some(#value)),
        None => code!(::core::option::Option::None),
    }
}

/// Whether any identifier in `tokens`, at any depth, is `wanted`.
pub fn mentions(tokens: impl ToTokens, wanted: &dyn Fn(&Ident) -> bool) -> bool {
    tokens
        .into_token_stream()
        .into_iter()
        .any(|token| match token {
            TokenTree::Ident(name) => wanted(&name),
            TokenTree::Group(group) => mentions(group.stream(), wanted),
            _ => false,
        })
}

/// The identifiers called `name` in `tokens`, at any depth.
pub fn occurrences(tokens: TokenStream, name: &str) -> Vec<Ident> {
    let within = |token| match token {
        TokenTree::Ident(found) if found == name => vec![found],
        TokenTree::Group(group) => occurrences(group.stream(), name),
        _ => Vec::new(),
    };
    tokens.into_iter().flat_map(within).collect()
}
