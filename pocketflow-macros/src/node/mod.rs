//! `#[node]`, in four stages:
//!
//! 1. `item`, `phase` and `options` read the syntax.
//! 2. `check` reports the mistakes that show without knowing any types.
//! 3. `describe` turns a node that has none into the types of `description`.
//! 4. `expand` writes code from that description, and cannot fail.
//!
//! A new option takes a row in `options`, its rules in `check::options`, a field in `description`
//! that `describe` fills, and a line in `reference.md`.

mod cfg;
mod check;
mod describe;
mod description;
mod duration;
mod expand;
mod item;
mod options;
mod phase;
mod types;

use proc_macro2::TokenStream;
use quote::quote;

use crate::errors::Errors;
use item::{Function, Item};
use options::Options;
use phase::Phases;

pub fn attribute(option_tokens: TokenStream, item_tokens: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let options = Options::parse(option_tokens.clone(), &mut errors);
    let block = match syn::parse2(item_tokens.clone()) {
        Ok(Item::Impl(block)) => block,
        Ok(Item::Function(function)) => return on_function(&function, &options, errors),
        Err(error) => {
            let error = error.to_compile_error();
            return quote!(#item_tokens #error);
        }
    };
    if let Some(variants) = cfg::split(&block, &options.library(), &option_tokens) {
        return variants;
    }

    let phases = Phases::find(&block, &mut errors);
    check::node(&phases, &options, &mut errors);
    let node = if errors.is_empty() {
        expand::node(&describe::node(&block, &phases, &options))
    } else {
        expand::stand_in::node(&block, &options.library(), errors)
    };
    quote!(#item_tokens #node)
}

/// A plain function is checked, and stays a function.
fn on_function(function: &Function, options: &Options, mut errors: Errors) -> TokenStream {
    if let Some(error) = check::function::misplaced_attribute(function) {
        let error = error.to_compile_error();
        return quote!(#function #error);
    }
    check::function::node(function, options, &mut errors);
    if errors.is_empty() {
        expand::function(function, &options.library())
    } else {
        expand::stand_in::function(function, &options.library(), errors)
    }
}
