//! `#[node]`.

mod call;
mod cfg;
mod check;
mod checkpoint;
mod duration;
mod expand;
mod function;
mod item;
mod options;
mod phase;
mod tries;
mod types;
mod work;

use proc_macro2::TokenStream;
use quote::quote;

use crate::errors::Errors;
use item::Item;
use options::Options;

pub fn attribute(option_tokens: TokenStream, item_tokens: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let options = Options::parse(option_tokens.clone(), &mut errors);
    let block = match syn::parse2(item_tokens.clone()) {
        Ok(Item::Impl(block)) => block,
        Ok(Item::Function(function)) => return function::expand(&function, &options, errors),
        Err(error) => {
            let error = error.to_compile_error();
            return quote!(#item_tokens #error);
        }
    };
    if let Some(variants) = cfg::split(&block, &options.library(), &option_tokens) {
        return variants;
    }

    let phases = phase::Phases::find(&block, &mut errors);
    check::node(&phases, &options, &mut errors);
    let node = if errors.is_empty() {
        expand::node(&block, &phases, &options)
    } else {
        expand::stand_in(&block, &options, errors)
    };
    quote!(#item_tokens #node)
}
