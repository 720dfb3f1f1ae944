//! Reads the types in a phase's signature, and rewrites their lifetimes for use outside it.

use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Generics, Ident, Lifetime, Type};

use crate::tokens::mentions;

/// Looks through parentheses, and the invisible ones around a `macro_rules!` fragment.
fn unwrapped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => unwrapped(&group.elem),
        Type::Paren(paren) => unwrapped(&paren.elem),
        other => other,
    }
}

/// What a reference points at, and whether it is `&mut`.
pub fn referent(ty: &Type) -> Option<(&Type, bool)> {
    let Type::Reference(reference) = unwrapped(ty) else {
        return None;
    };
    Some((&reference.elem, reference.mutability.is_some()))
}

pub fn last_name(ty: &Type) -> Option<&Ident> {
    let Type::Path(path) = unwrapped(ty) else {
        return None;
    };
    path.path.segments.last().map(|segment| &segment.ident)
}

pub fn is_named(ty: &Type, name: &str) -> bool {
    last_name(ty).is_some_and(|last| last == name)
}

pub fn is_unit(ty: &Type) -> bool {
    matches!(unwrapped(ty), Type::Tuple(tuple) if tuple.elems.is_empty())
}

/// Whether `ty` has an `impl Trait`, or a type or const parameter of `generics`.
pub fn is_generic(ty: &Type, generics: &Generics) -> bool {
    mentions(ty, &|name| {
        name == "impl"
            || generics
                .type_params()
                .any(|parameter| parameter.ident == *name)
            || generics
                .const_params()
                .any(|parameter| parameter.ident == *name)
    })
}

/// Visits the lifetimes that are elided, or declared by one function.
struct LocalLifetimes<'a, F> {
    function: &'a Generics,
    replace: F,
}

impl<F: FnMut(&Lifetime) -> Lifetime> VisitMut for LocalLifetimes<'_, F> {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident == "_"
            || self
                .function
                .lifetimes()
                .any(|own| own.lifetime.ident == lifetime.ident)
        {
            *lifetime = (self.replace)(lifetime);
        }
    }

    fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
        reference
            .lifetime
            .get_or_insert_with(|| Lifetime::new("'_", reference.and_token.span));
        visit_mut::visit_type_reference_mut(self, reference);
    }

    // In `fn(&T)` and `Fn(&T)`, an elided lifetime belongs to that function.
    fn visit_type_fn_ptr_mut(&mut self, _: &mut syn::TypeFnPtr) {}
    fn visit_parenthesized_generic_arguments_mut(
        &mut self,
        _: &mut syn::ParenthesizedGenericArguments,
    ) {
    }
}

/// `ty`, with `replace` applied to each lifetime that means nothing outside its function.
pub fn map_local_lifetimes(
    ty: &Type,
    function: &Generics,
    replace: impl FnMut(&Lifetime) -> Lifetime,
) -> Type {
    let mut ty = ty.clone();
    LocalLifetimes { function, replace }.visit_type_mut(&mut ty);
    ty
}

/// `ty`, with `lifetime` in place of each lifetime that means nothing outside its function.
pub fn with_lifetime(ty: &Type, function: &Generics, lifetime: &str) -> Type {
    map_local_lifetimes(ty, function, |old| Lifetime::new(lifetime, old.apostrophe))
}

/// Whether `ty` borrows from one of its function's parameters.
pub fn borrows(ty: &Type, function: &Generics) -> bool {
    mentions(with_lifetime(ty, function, "'__local"), &|name| {
        name == "__local"
    })
}

/// Whether `ty` contains a `&` that borrows from one of its function's parameters.
///
/// This is the test for a batch. [`borrows`] would be too strict there, because an iterator may
/// borrow and yet yield owned items.
pub fn has_borrowed_reference(ty: &Type, function: &Generics) -> bool {
    with_lifetime(ty, function, "'__local")
        .to_token_stream()
        .to_string()
        .replace(' ', "")
        .contains("&'__local")
}

/// Whether `ty` could be a `Result`. Any name could, even `String`, since it may be an alias.
pub fn may_be_result(ty: &Type) -> bool {
    !matches!(
        unwrapped(ty),
        Type::Array(_) | Type::Reference(_) | Type::Tuple(_)
    )
}
