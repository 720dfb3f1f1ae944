//! Writes the checks that a node, its state and the values of its step can cross threads.
//!
//! The checks are one constant in a type alias. If one fails, the alias is an unknown type, and a
//! bound on an unknown type both holds and implies any other. So that check gives the only error.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::Generics;

use super::generics::{name_of, require};
use crate::node::description::Node;
use crate::tokens::{code, mentions};

/// Makes the impls' `generics` depend on the alias. Gives its declaration, and the `state` in a form
/// that depends on it too, for the impls' headers. Each further use would slow the compiler down.
pub fn checks(
    node: &Node<'_>,
    state: &TokenStream,
    generics: &mut Generics,
) -> (TokenStream, TokenStream) {
    // An alias is outside the impls, so it cannot use their generics.
    let can_name = |ty: &dyn ToTokens| {
        !mentions(ty, &|name| {
            name == "Self" || name == "_" || generics.params.iter().any(|own| name_of(own) == name)
        })
    };
    // A type that holds the node may need the very impl that waits for this check.
    let can_check = |ty: &dyn ToTokens| can_name(ty) && !mentions(ty, &|name| *name == node.name);

    let (self_type, mut checks) = (node.self_type, Vec::new());
    if can_name(self_type) {
        checks.push(code!(__private::node_is_shared::<#self_type>()));
    }
    let outputs = node.post_takes().types();
    for ty in outputs.iter().filter(|ty| can_check(ty)) {
        checks.push(code!(__private::output_is_sent::<#ty>()));
    }
    for ty in node.edge_data().iter().filter(|ty| can_check(ty)) {
        checks.push(code!(__private::data_is_sent::<#ty>()));
    }
    let mut checked_state = state.clone();
    if can_check(state) {
        checks.push(code!(__private::state_is_sent::<#state>()));
        checked_state = code!(__Checked<#state>);
    }
    let bounds = code!(::core::marker::Send + ::core::marker::Sync);
    require(generics, code!(__Checked<()>), bounds);
    let alias = code!(type __Checked<__Type> = __private::Checked<__Type, { true #(& #checks)* }>;);
    (alias, checked_state)
}
