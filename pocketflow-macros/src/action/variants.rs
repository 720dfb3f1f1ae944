//! Reads and checks the variants of an action's enum, and gives each its label.

use syn::ext::IdentExt;
use syn::{Attribute, Data, DeriveInput, Fields, Ident, LitStr, Type};

use super::attribute;
use crate::errors::Errors;
use crate::label;

pub struct Variant {
    pub name: Ident,
    pub label: String,
    /// The type of its one field.
    pub data: Option<Type>,
    pub attributes: Vec<Attribute>,
}

pub fn read(input: &DeriveInput, errors: &mut Errors) -> Vec<Variant> {
    let Data::Enum(data) = &input.data else {
        errors.add(
            &input.ident,
            "an action must be an enum, with a variant for each edge",
        );
        return Vec::new();
    };
    if data.variants.is_empty() {
        errors.add(&input.ident, "an action needs at least one variant");
    } else if !input.generics.params.is_empty() {
        errors.add(&input.generics, "an action cannot be generic");
    }

    let mut variants: Vec<Variant> = Vec::new();
    for variant in &data.variants {
        let name = variant.ident.clone();
        let data = errors.keep(field(&name, &variant.fields)).flatten();
        let rename = attribute::option::<LitStr>(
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
        variants.push(Variant {
            name,
            label,
            data,
            attributes: variant.attrs.clone(),
        });
    }
    variants
}

fn field(variant: &Ident, fields: &Fields) -> syn::Result<Option<Type>> {
    let advice = match fields {
        Fields::Unit => return Ok(None),
        Fields::Unnamed(_) if fields.len() == 1 => {
            return Ok(fields.iter().next().map(|field| field.ty.clone()));
        }
        _ if fields.is_empty() => format!("write `{variant}` alone"),
        _ => format!("put these fields in a struct, and write `{variant}({variant}Args)`"),
    };
    let message = format!("a variant holds at most one value, with no name; {advice}");
    Err(syn::Error::new_spanned(fields, message))
}
