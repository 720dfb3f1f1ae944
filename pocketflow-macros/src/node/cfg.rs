//! `#[cfg]` on a phase. A macro cannot tell whether a condition holds, so it writes the node both
//! ways and lets the compiler keep one.

use proc_macro2::TokenStream;
use quote::quote;

use super::item::Impl;
use super::phase::Kind;

/// Writes the `impl` with and without the first phase that has a `#[cfg]`, if there is one. Both
/// copies carry `#[node]` again, which splits on the next such phase.
pub fn split(block: &Impl, library: &TokenStream, options: &TokenStream) -> Option<TokenStream> {
    let (function, attribute, condition) =
        block
            .functions
            .iter()
            .enumerate()
            .find_map(|(number, function)| {
                Kind::named(&function.signature.ident)?;
                let position = function
                    .attributes
                    .iter()
                    .position(|attribute| attribute.path().is_ident("cfg"))?;
                let condition = function.attributes[position].meta.require_list().ok()?;
                Some((number, position, &condition.tokens))
            })?;

    let (mut with, mut without) = (block.clone(), block.clone());
    with.functions[function].attributes.remove(attribute);
    without.functions.remove(function);
    Some(quote! {
        #[cfg(#condition)] #[#library::node(#options)] #with
        #[cfg(not(#condition))] #[#library::node(#options)] #without
    })
}
