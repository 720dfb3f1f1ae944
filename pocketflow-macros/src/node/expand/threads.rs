//! Writes the checks that a node, its state and the values of its step can cross threads.
//!
//! The checks are constants in type aliases. If one fails, its alias is an unknown type, and a bound
//! on an unknown type both holds and implies any other. So that check gives the only error.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::Generics;

use super::generics::{name_of, require};
use crate::node::description::Node;
use crate::tokens::{code, mentions};

/// Declares the aliases, and makes the impls' `state` and `generics` depend on them.
pub fn checks(node: &Node<'_>, state: &mut TokenStream, generics: &mut Generics) -> TokenStream {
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
    let mut state_alias = None;
    if can_check(state) {
        state_alias = Some(code! {
            type __SentState = __private::Checked<#state, { __private::state_is_sent::<#state>() }>;
        });
        *state = code!(__SentState);
    }
    let checked = state_alias.as_ref().map_or(code!(()), |_| {
        code!(<__SentState as __private::Known>::Unit)
    });
    let bounds = code!(::core::marker::Send + ::core::marker::Sync);
    require(generics, code!(__Threads), bounds);
    code! {
        #state_alias
        type __Threads = __private::Checked<#checked, { true #(&& #checks)* }>;
    }
}
