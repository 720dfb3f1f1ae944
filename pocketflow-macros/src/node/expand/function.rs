//! Writes a plain function that is a node. It stays a function, with its return type checked.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Generics, ReturnType, Type};

use super::action::checked_result;
use crate::node::item::Function;
use crate::tokens::code;

pub fn function(function: &Function, library: &TokenStream) -> TokenStream {
    let mut function = function.clone();
    if let ReturnType::Type(_, returned) = &mut function.signature.output {
        let generics = [&function.signature.generics, &Generics::default()];
        if let Some(checked) = checked_result(&code!(#library::__private), returned, generics) {
            **returned = Type::Verbatim(checked);
        }
    }
    quote!(#function)
}
