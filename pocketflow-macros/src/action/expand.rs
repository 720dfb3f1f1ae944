//! Writes the `Action` impl, and the checker whose messages name the enum's labels.

use proc_macro2::TokenStream;
use quote::format_ident;
use syn::ext::IdentExt;
use syn::{DeriveInput, Ident};

use super::data;
use super::variants::Variant;
use crate::errors::{Errors, listed};
use crate::label;
use crate::tokens::code;

pub fn action(library: &TokenStream, name: &Ident, variants: &[Variant]) -> TokenStream {
    let names: Vec<_> = variants.iter().map(|variant| &variant.name).collect();
    let labels: Vec<_> = variants.iter().map(|variant| &variant.label).collect();
    let ids = labels.iter().map(|label| label::id(label));
    let fieldless = variants.iter().filter(|variant| variant.data.is_none());
    let from_label = fieldless.map(
        |Variant { name, label, .. }| code!(#label => ::core::option::Option::Some(Self::#name),),
    );
    let (data_methods, checker) = (data::methods(variants), checker(name, variants));
    let (thread_checks, bounds) = data::thread_checks(variants, name).unzip();
    code! {
        const _: () = {
            use #library::__private;
            #thread_checks

            #[automatically_derived]
            #[diagnostic::do_not_recommend]
            impl #library::Action for #name #bounds {
                const LABELS: &'static [&'static ::core::primitive::str] = &[#(#labels),*];

                fn label(&self) -> &'static ::core::primitive::str {
                    match self { #(Self::#names { .. } => #labels,)* }
                }

                fn from_label(__label: &::core::primitive::str) -> ::core::option::Option<Self> {
                    match __label {
                        #(#from_label)*
                        _ => ::core::option::Option::None,
                    }
                }

                type __Checker = __Checker;

                #[inline]
                fn __id(&self) -> ::core::primitive::u64 {
                    match self { #(Self::#names { .. } => #ids,)* }
                }

                #data_methods
            }

            #checker
        };
    }
}

/// A type whose methods `flow!` calls to check a node's edges against this enum. The library's
/// `UnitChecker` has the same methods, and documents what each one checks.
fn checker(action: &Ident, variants: &[Variant]) -> TokenStream {
    let name = action.unraw();
    let all = listed(variants.iter().map(|variant| quoted(&variant.label)));
    let first = quoted(&variants[0].label);
    let unknown = format!("`{name}` has no such label; it has {all}");
    let not_a_label = format!("not a label of `{name}`");
    let unlabelled = format!("this node returns `{name}`, so its edges need labels: {all}");
    let how_to_label = format!("write `- {first} >>` for one action, or `- _ >>` for all of them");

    let ids: Vec<u64> = variants
        .iter()
        .map(|variant| label::id(&variant.label))
        .collect();
    let carried = variants
        .iter()
        .map(|variant| data::carried_type(variant, action));
    let default = ids.iter().filter(|&&id| id == label::id(label::DEFAULT));
    let wires: Vec<_> = (0..ids.len())
        .map(|index| format_ident!("__Wires{index}"))
        .collect();
    let places: Vec<_> = (0..ids.len())
        .map(|index| format_ident!("__At{index}"))
        .collect();
    let unwired = variants.iter().map(|variant| {
        let label = quoted(&variant.label);
        let message = format!("the action {label} of `{name}` leads nowhere");
        let advice = format!("give this node `- {label} >> next`, or `- {label} >> return`");
        code!(#[diagnostic::on_unimplemented(message = #message, label = #advice)])
    });
    let covers = code!(<__Wired: #(#wires<#places>)+*, #(#places),*>);
    let covers_simple_loop = if variants.len() == 2 {
        code!(<__Wired>)
    } else {
        covers.clone()
    };

    code! {
        #[doc(hidden)]
        #[diagnostic::on_unimplemented(message = #unknown, label = #not_a_label)]
        pub trait __Label<__Known> {}
        #(#[diagnostic::do_not_recommend] impl __Label<__private::KnownLabel<#ids, #carried>> for __private::Label<#ids> {})*

        #[doc(hidden)]
        #[diagnostic::on_unimplemented(message = #unlabelled, label = #how_to_label)]
        pub trait __Bare<__Known> {}
        #(impl __Bare<__private::KnownLabel<#default, ()>> for __private::Label<#default> {})*
        // If the trait had no impl at all, the compiler would advise the user to add one.
        #[diagnostic::do_not_recommend]
        impl __Bare<()> for __Checker {}

        #(
            #[doc(hidden)]
            #unwired
            pub trait #wires<__At> {}
            #[diagnostic::do_not_recommend]
            impl<__Wired: __private::Contains<#ids, __At>, __At> #wires<__At> for __Wired {}
        )*

        #[doc(hidden)]
        #[derive(::core::default::Default, ::core::fmt::Debug, ::core::clone::Clone, ::core::marker::Copy)]
        pub struct __Checker;

        #[doc(hidden)]
        impl __Checker {
            pub fn label<__L: __Label<__Known>, __Known: __private::Token>(&self, _: __L) -> __Known {
                __Known::TOKEN
            }
            pub fn bare<__L: __Bare<__Known>, __Known: __private::Token>(&self, _: __L) -> __Known {
                __Known::TOKEN
            }
            pub fn covers #covers (&self, _: __Wired) {}
            pub fn covers_simple_loop #covers_simple_loop (&self, _: __Wired) {}
        }
    }
}

/// A label in quotes, with its braces doubled because the messages are format strings.
fn quoted(label: &str) -> String {
    format!("{label:?}").replace('{', "{{").replace('}', "}}")
}

/// The errors, and an `Action` impl that keeps uses of the enum from adding more.
pub fn stand_in(library: &TokenStream, input: &DeriveInput, errors: Errors) -> TokenStream {
    let name = &input.ident;
    let (generics, arguments, bounds) = input.generics.split_for_impl();
    let errors = errors.into_unknown_type(library);
    code! {
        const _: () = {
            #errors
            impl #generics #library::Action for #name #arguments #bounds {
                const LABELS: &'static [&'static str] = &[];
                fn label(&self) -> &'static str { "" }
                fn from_label(_: &str) -> ::core::option::Option<Self> { ::core::option::Option::None }
                type __Checker = __Unknown;
                fn __id(&self) -> u64 { 0 }
            }
        };
    }
}
