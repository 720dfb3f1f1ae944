//! Writes the errors of a node that has mistakes, along with a stand-in for the node, so that the
//! code that uses it adds no more errors.

use proc_macro2::TokenStream;
use quote::format_ident;

use crate::errors::Errors;
use crate::node::item::{Function, Impl};
use crate::tokens::code;

/// Makes the type a node over an unknown state.
pub fn node(block: &Impl, library: &TokenStream, errors: Errors) -> TokenStream {
    let self_type = &block.self_type;
    let (parameters, _, bounds) = block.generics.split_for_impl();
    let errors = errors.into_unknown_type(library);
    code! {
        const _: () = {
            use #library::__private;
            #errors
            impl #parameters #library::Node<__Unknown, __Unknown> for #self_type #bounds {
                fn __name(&self) -> &'static str { "" }
                async fn __run(&self, _: &mut __Unknown, _: &__private::Scope<'_>, _: __Unknown) -> __Unknown {}
                fn __outline(&self, _: &mut __private::Outliner) -> __Unknown {}
            }
        };
    }
}

/// Gives the function's name to a constant of an unknown type.
pub fn function(function: &Function, library: &TokenStream, errors: Errors) -> TokenStream {
    let (visibility, name) = (&function.visibility, &function.signature.ident);
    let errors = errors.into_unknown_type(library);
    let module = format_ident!("__{}", name);
    code! {
        mod #module { pub #errors }
        #[allow(non_upper_case_globals)]
        #visibility const #name: #module::__Unknown = { #function };
    }
}
