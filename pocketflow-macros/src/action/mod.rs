//! `#[derive(Action)]`.

mod expand;

use proc_macro2::TokenStream;
use syn::ext::IdentExt;
use syn::{Attribute, Data, DeriveInput, Fields, Ident, LitStr, Path};

use crate::errors::Errors;
use crate::label;

struct Variant {
    name: Ident,
    label: String,
}

pub fn derive(input: TokenStream) -> TokenStream {
    let input: DeriveInput = match syn::parse2(input) {
        Ok(input) => input,
        Err(error) => return error.to_compile_error(),
    };
    let mut errors = Errors::default();
    let library = option::<Path>(
        &input.attrs,
        "crate",
        "an enum takes `crate = path`",
        &mut errors,
    );
    let library = crate::tokens::library(library.as_ref());
    let variants = variants(&input, &mut errors);
    if errors.is_empty() {
        expand::action(&library, &input.ident, &variants)
    } else {
        expand::stand_in(&library, &input, errors)
    }
}

fn variants(input: &DeriveInput, errors: &mut Errors) -> Vec<Variant> {
    let Data::Enum(data) = &input.data else {
        errors.add(
            &input.ident,
            "an action must be an enum, with a variant for each edge",
        );
        return Vec::new();
    };
    if data.variants.is_empty() {
        errors.add(&input.ident, "an action needs at least one variant");
    } else if !input.generics.params.is_empty() && data.variants.iter().all(|v| v.fields.is_empty())
    {
        errors.add(&input.generics, "an action cannot be generic");
    }

    let mut variants: Vec<Variant> = Vec::new();
    for variant in &data.variants {
        let name = variant.ident.clone();
        if !matches!(variant.fields, Fields::Unit) {
            errors.add(
                &variant.fields,
                "an action's variants have no fields; keep this data in the state",
            );
        }
        let rename = option::<LitStr>(
            &variant.attrs,
            "rename",
            "a variant takes `rename = \"…\"`",
            errors,
        );
        let label = rename.as_ref().map_or_else(
            || label::snake_case(&name.unraw().to_string()),
            LitStr::value,
        );
        if label.is_empty() {
            errors.add(&rename, "a label cannot be empty");
        } else if let Some(other) = variants.iter().find(|other| other.label == label) {
            errors.add(
                &name,
                format!(
                    "`{name}` and `{}` both have the label {label:?}",
                    other.name
                ),
            );
        }
        variants.push(Variant { name, label });
    }
    variants
}

/// Reads `#[action(key = value)]`, where `key` is the only option there is.
fn option<T: syn::parse::Parse>(
    attributes: &[Attribute],
    key: &str,
    usage: &str,
    errors: &mut Errors,
) -> Option<T> {
    let mut value = None;
    for attribute in attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("action"))
    {
        errors.keep(attribute.parse_nested_meta(|meta| {
            if !meta.path.is_ident(key) {
                return Err(meta.error(format!("unknown option; {usage}")));
            }
            match value.replace(meta.value()?.parse()?) {
                Some(_) => Err(meta.error(format!("`{key}` is given twice"))),
                None => Ok(()),
            }
        }));
    }
    value
}
