//! Parses `#[action(…)]`, on an enum or on one of its variants.

use syn::Attribute;

use crate::errors::Errors;

/// Reads `#[action(key = value)]`, and refuses any other key with `usage` as the advice.
pub fn option<T: syn::parse::Parse>(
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
