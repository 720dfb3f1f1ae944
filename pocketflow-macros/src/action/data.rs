//! Writes what an action needs if some of its variants hold data.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Ident, Type};

use super::variants::Variant;
use crate::tokens::{code, mentions};

/// The hidden methods of `Action` that take the data out and put it back.
pub fn methods(variants: &[Variant]) -> Option<TokenStream> {
    let holders = || variants.iter().filter(|variant| variant.data.is_some());
    holders().next()?;
    let names: Vec<_> = holders().map(|variant| &variant.name).collect();
    let labels: Vec<_> = holders().map(|variant| &variant.label).collect();
    let data_types = holders().flat_map(|variant| &variant.data).map(data_type);
    let (some, none) = (
        code!(::core::option::Option::Some),
        code!(::core::option::Option::None),
    );
    let rest = (names.len() < variants.len()).then(|| code!(_ => #none,));
    Some(code! {
        fn __data_type(__label: &::core::primitive::str) -> ::core::option::Option<__private::DataType> {
            use __private::WithoutSerde as _;
            match __label {
                #(#labels => #some(#data_types),)*
                _ => #none,
            }
        }

        fn __data(&self) -> ::core::option::Option<&__private::Data> {
            match self { #(Self::#names(__data) => #some(__data),)* #rest }
        }

        fn __into_data(self) -> ::core::option::Option<__private::Box<__private::Data>> {
            match self { #(Self::#names(__data) => #some(__private::Box::new(__data)),)* #rest }
        }

        fn __with_data(__label: &::core::primitive::str, __data: __private::Box<__private::Data>) -> ::core::option::Option<Self> {
            match __label {
                #(#labels => #some(Self::#names(*__data.downcast().ok()?)),)*
                _ => #none,
            }
        }
    })
}

/// An expression for the library's `DataType`, which can save a `ty` if that has serde.
fn data_type(ty: &Type) -> TokenStream {
    let (field, text) = (code!(__private::field::<#ty>()), text(ty));
    // A reference cannot be read back. But method lookup ignores lifetimes, so it would take a
    // `&'static str` to have serde, and the borrow checker would then refuse the program.
    if text.contains('&') {
        code!(#field.without_serde(#text))
    } else {
        code!(#field.data_type(#text))
    }
}

/// The alias `__Threads`, which checks that the variants' data can cross threads, and a `where` clause
/// on it. After a failed check the alias is an unknown type, whose bounds imply any other.
pub fn thread_checks(variants: &[Variant], action: &Ident) -> Option<(TokenStream, TokenStream)> {
    let types = variants.iter().flat_map(|variant| &variant.data);
    // A type that holds the action may need the very impl that waits for this check.
    let mut types = types
        .filter(|ty| !mentions(ty, &|name| name == "Self" || name == action))
        .peekable();
    types.peek()?;
    Some((
        code!(type __Threads = __private::Checked<(), { #(__private::data_is_shared::<#types>())&&* }>;),
        code!(where __Threads: ::core::marker::Send + ::core::marker::Sync),
    ))
}

/// `(T,)` if the variant of the enum `action` holds a `T`, and otherwise `()`.
pub fn carried_type(variant: &Variant, action: &Ident) -> TokenStream {
    let ty = variant
        .data
        .iter()
        .map(|ty| without_self(ty.to_token_stream(), action));
    code!((#(#ty,)*))
}

fn without_self(tokens: TokenStream, action: &Ident) -> TokenStream {
    let replace = |token| match token {
        TokenTree::Ident(name) if name == "Self" => action.clone().into(),
        TokenTree::Group(group) => {
            Group::new(group.delimiter(), without_self(group.stream(), action)).into()
        }
        other => other,
    };
    tokens.into_iter().map(replace).collect()
}

/// The type as people write it, without the spaces that printed tokens have.
fn text(ty: &Type) -> String {
    let spaced = ty.to_token_stream().to_string();
    let tight = [" <", "< ", " >", " ::", ":: ", " ,", "& "];
    (tight.iter()).fold(spaced, |text, spaced| text.replace(spaced, spaced.trim()))
}
