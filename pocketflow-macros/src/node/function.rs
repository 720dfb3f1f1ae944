//! `#[node]` on a plain function: checks its signature, and leaves it a function.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Generics, ReturnType, Type};

use super::check::takes_mutable_state;
use super::expand::checked_result;
use super::item::Function;
use super::options::Options;
use super::phase::{Kind, Phase};
use crate::errors::Errors;
use crate::tokens::code;

pub fn expand(function: &Function, options: &Options, mut errors: Errors) -> TokenStream {
    let name = &function.signature.ident;
    let phase = errors.keep(Phase::read(Kind::Post, &function.signature));
    let is_in_impl = |phase: &Phase<'_>| {
        phase.takes_self || (Kind::named(name).is_some() && !takes_mutable_state(phase))
    };
    if phase.as_ref().is_some_and(is_in_impl) {
        let error = syn::Error::new(
            name.span(),
            "`#[node]` goes on the `impl` block, not on a function in it",
        );
        let error = error.to_compile_error();
        return quote!(#function #error);
    }
    if let Some(setting) = options
        .settings
        .iter()
        .find(|setting| setting.name != "crate")
    {
        let message = format!(
            "a plain function is a `post` alone, so `{}` has nothing to apply to; write an `impl` with `exec`",
            setting.name
        );
        errors.add(&setting.name, message);
    }
    if let Some(phase) =
        phase.filter(|phase| !takes_mutable_state(phase) || phase.parameters.len() > 1)
    {
        errors.add(
            phase.name(),
            "a function node takes `(&mut State)` or `(&mut State, &NodeContext)`",
        );
    }

    let mut function = function.clone();
    if !errors.is_empty() {
        // A value of an unknown type takes the function's name, so that its uses add no errors.
        let (visibility, errors) = (
            &function.visibility,
            errors.into_unknown_type(&options.library()),
        );
        let module = quote::format_ident!("__{}", name);
        return code! {
            mod #module {  pub #errors }
            #[allow(non_upper_case_globals)]
            #visibility const #name: #module::__Unknown = { #function };
        };
    }
    if let ReturnType::Type(_, returned) = &mut function.signature.output {
        let library = options.library();
        let generics = [&function.signature.generics, &Generics::default()];
        if let Some(checked) = checked_result(&code!(#library::__private), returned, generics) {
            **returned = Type::Verbatim(checked);
        }
    }
    quote!(#function)
}
