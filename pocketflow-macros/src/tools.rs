//! `#[derive(Tools)]`.

use proc_macro2::TokenStream;
use syn::{DeriveInput, Expr, Lit};

use crate::action::{self, Variant};
use crate::errors::Errors;
use crate::tokens::code;

/// OpenAI's limit, which is the lowest of the large servers'.
const MAX_NAME: usize = 64;

pub fn derive(input: TokenStream) -> TokenStream {
    let input: DeriveInput = match syn::parse2(input) {
        Ok(input) => input,
        Err(error) => return error.to_compile_error(),
    };
    let (name, mut errors) = (&input.ident, Errors::default());
    let (library, mut variants) = action::read(&input, &mut errors);
    for attribute in input.attrs.iter().filter(|it| it.path().is_ident("tool")) {
        errors.add(attribute, "`#[tool(skip)]` goes on a variant");
    }
    variants.retain(|variant| !is_skipped(variant, &mut errors));
    if variants.is_empty() && errors.is_empty() {
        errors.add(
            name,
            format!("`{name}` has no tool, since every variant is skipped"),
        );
    }
    // An enum that is no action has its errors from that derive, and the compiler shows equal ones once.
    let is_action = errors.is_empty();
    variants.retain(|_| is_action);
    let tools = Vec::from_iter(variants.iter().map(|it| tool(it, &mut errors)));
    let body = match errors.is_empty() {
        true => code!(::std::vec::Vec::from([#(#tools),*])),
        false => errors.into_statements(),
    };
    let (generics, arguments, bounds) = input.generics.split_for_impl();
    code! {
        const _: () = {
            use #library::__private::ToolVariant as __Tool;

            #[automatically_derived]
            impl #generics #library::Tools for #name #arguments #bounds {
                fn __variants() -> ::std::vec::Vec<__Tool<Self>> { #body }
            }
        };
    }
}

/// A variant with a mistake in `#[tool]` counts as skipped, so that it gives no further error.
fn is_skipped(variant: &Variant, errors: &mut Errors) -> bool {
    let marks = Vec::from_iter(
        variant
            .attributes
            .iter()
            .filter(|it| it.path().is_ident("tool")),
    );
    for mark in &marks {
        if !mark.parse_args::<syn::Ident>().is_ok_and(|it| it == "skip") {
            let advice = "only `#[tool(skip)]` is known; a tool is named by its label, and described by its doc comment";
            errors.add(mark, advice);
        }
    }
    !marks.is_empty()
}

fn tool(variant: &Variant, errors: &mut Errors) -> TokenStream {
    let Variant { name, label, .. } = variant;
    let docs = variant
        .attributes
        .iter()
        .filter(|it| it.path().is_ident("doc"));
    let lines =
        Vec::from_iter(docs.filter_map(|it| Some(&it.meta.require_name_value().ok()?.value)));
    if lines.iter().copied().all(is_blank) {
        let message = format!(
            "the tool `{name}` needs a doc comment, which tells the model what it does; or mark it `#[tool(skip)]`"
        );
        errors.add(name, message);
    }
    if !is_tool_name(label) {
        let message = format!(
            "servers refuse the tool name {label:?}; use up to {MAX_NAME} ASCII letters, digits, `_` and `-`, with a letter or `_` first"
        );
        errors.add(name, message);
    }
    let doc = code!(::core::concat!(#(#lines, "\n"),*));
    match &variant.data {
        Some(data) => code!(__Tool::holding::<#data>(#label, #doc, Self::#name)),
        None => code!(__Tool::bare(#label, #doc, || Self::#name)),
    }
}

fn is_blank(line: &Expr) -> bool {
    matches!(line, Expr::Lit(line) if matches!(&line.lit, Lit::Str(text) if text.value().trim().is_empty()))
}

fn is_tool_name(label: &str) -> bool {
    label.len() <= MAX_NAME
        && label.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && label
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}
