//! Writes the type of a node's action, from the type that `post` returns.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Generics, Type};

use crate::node::phase::Phase;
use crate::node::types::{is_generic, with_lifetime};
use crate::tokens::{at, code, mentions};

/// The declaration of an alias, which may be empty, and the action type, which may use that alias.
pub fn action_type(post: Option<&Phase<'_>>, outer: &Generics) -> (TokenStream, TokenStream) {
    let Some((post, returned)) = post.and_then(|post| Some((post, post.returns()?))) else {
        return (TokenStream::new(), code!(()));
    };
    let returned = with_lifetime(returned, &post.signature.generics, "'static");
    let action =
        |result: &dyn ToTokens| at!(returned.span()=> <#result as __private::PostResult>::Action);
    match checked_result(
        &code!(__private),
        &returned,
        [outer, &post.signature.generics],
    ) {
        Some(checked) => {
            let action = action(&checked);
            (code!(type __Action = #action;), code!(__Action))
        }
        None => (TokenStream::new(), action(&returned)),
    }
}

/// `returned`, wrapped in a check that it holds an action.
///
/// If the check fails, the compiler reports it here and then treats the type as unknown, so uses of
/// the node add no errors. The check is a constant, which cannot name generic parameters, so there
/// is none for a type that depends on them.
pub fn checked_result(
    private: &TokenStream,
    returned: &Type,
    generics: [&Generics; 2],
) -> Option<TokenStream> {
    let depends_on = |generics: &Generics| {
        is_generic(returned, generics)
            || mentions(returned, &|name| {
                name == "Self" || generics.lifetimes().any(|own| own.lifetime.ident == *name)
            })
    };
    (!generics.into_iter().any(depends_on))
        .then(|| code!(#private::Checked<#returned, { #private::returns_action::<#returned>() }>))
}
