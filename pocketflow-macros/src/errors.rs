//! Collects mistakes, so that a user sees all of them in one build.

use std::fmt::Display;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

#[derive(Default)]
pub struct Errors(Vec<syn::Error>);

impl Errors {
    pub fn add(&mut self, at: impl ToTokens, message: impl Display) {
        self.0.push(syn::Error::new_spanned(at, message));
    }

    /// The value of `result`, or `None` after recording its error.
    pub fn keep<T>(&mut self, result: syn::Result<T>) -> Option<T> {
        result.map_err(|error| self.0.extend(error)).ok()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The errors, inside the declaration of a type `__Unknown`.
    ///
    /// The compiler says nothing more about a type that failed to compile, so stand-ins that use it
    /// keep one mistake from being reported again wherever the item is used.
    pub fn into_unknown_type(self, library: &TokenStream) -> TokenStream {
        let errors = self.into_statements();
        quote!(type __Unknown = #library::__private::Checked<(), { #errors }>;)
    }

    /// The errors as statements. The last is an expression, whose type is unknown.
    pub fn into_statements(self) -> TokenStream {
        let errors = self.0.iter().map(syn::Error::to_compile_error);
        quote!(#(#errors);*)
    }
}

impl From<syn::Error> for Errors {
    fn from(error: syn::Error) -> Self {
        Self(error.into_iter().collect())
    }
}

/// Joins words as a sentence would: "a, b and c".
pub fn listed(words: impl IntoIterator<Item = String>) -> String {
    let mut words: Vec<String> = words.into_iter().collect();
    match words.pop() {
        Some(last) if !words.is_empty() => format!("{} and {last}", words.join(", ")),
        last => last.unwrap_or_default(),
    }
}
