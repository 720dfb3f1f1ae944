//! `#[derive(Action)]`.

mod attribute;
mod data;
mod expand;
mod variants;

use proc_macro2::TokenStream;
use syn::{DeriveInput, Path};

pub use self::variants::Variant;
use crate::errors::Errors;

pub fn derive(input: TokenStream) -> TokenStream {
    let input: DeriveInput = match syn::parse2(input) {
        Ok(input) => input,
        Err(error) => return error.to_compile_error(),
    };
    let mut errors = Errors::default();
    let (library, variants) = read(&input, &mut errors);
    if errors.is_empty() {
        expand::action(&library, &input.ident, &variants)
    } else {
        expand::stand_in(&library, &input, errors)
    }
}

/// The path of the library, and the enum's variants.
pub fn read(input: &DeriveInput, errors: &mut Errors) -> (TokenStream, Vec<Variant>) {
    let usage = "an enum takes `crate = path`";
    let library = attribute::option::<Path>(&input.attrs, "crate", usage, errors);
    let library = crate::tokens::library(library.as_ref());
    (library, variants::read(input, errors))
}
