//! Builds the generic parameters and bounds of the generated impls.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident};
use syn::visit_mut::{self, VisitMut};
use syn::{GenericParam, Generics, Ident, Lifetime, Type, WherePredicate, parse_quote};

use crate::node::types::map_local_lifetimes;
use crate::tokens::mentions;

/// Makes a state type fit an `impl` header, by moving what it is generic over into `outer`.
pub fn lift_state(state: &Type, function: &Generics, outer: &mut Generics) -> Type {
    let mut count = 0;
    let replace = |_: &Lifetime| {
        count += 1;
        let lifetime = Lifetime::new(&format!("'__state{count}"), Span::call_site());
        declare(outer, parse_quote!(#lifetime));
        lifetime
    };
    let mut state = map_local_lifetimes(state, function, replace);

    let lifted: Vec<&GenericParam> = function
        .params
        .iter()
        .filter(|parameter| !matches!(parameter, GenericParam::Lifetime(_)))
        .filter(|parameter| mentions(&state, &|name| name == name_of(parameter)))
        .collect();
    for &parameter in &lifted {
        match parameter {
            GenericParam::Type(syn::TypeParam { ident, bounds, .. }) => {
                declare_type(outer, ident, bounds.to_token_stream())
            }
            other => declare(outer, other.clone()),
        }
    }
    for predicate in function
        .where_clause
        .iter()
        .flat_map(|clause| &clause.predicates)
    {
        if let WherePredicate::Type(bound) = predicate
            && mentions(&bound.bounded_ty, &|name| {
                lifted.iter().any(|parameter| name == name_of(parameter))
            })
        {
            outer.make_where_clause().predicates.push(predicate.clone());
        }
    }
    NameImplTraits { outer, count: 0 }.visit_type_mut(&mut state);
    state
}

/// Replaces each `impl Trait` with a new type parameter of `outer`.
struct NameImplTraits<'a> {
    outer: &'a mut Generics,
    count: usize,
}

impl VisitMut for NameImplTraits<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        visit_mut::visit_type_mut(self, ty);
        if let Type::ImplTrait(anonymous) = ty {
            self.count += 1;
            let name = format_ident!("__State{}", self.count);
            declare_type(self.outer, &name, anonymous.bounds.to_token_stream());
            *ty = parse_quote!(#name);
        }
    }
}

pub fn name_of(parameter: &GenericParam) -> &Ident {
    match parameter {
        GenericParam::Lifetime(parameter) => &parameter.lifetime.ident,
        GenericParam::Type(parameter) => &parameter.ident,
        GenericParam::Const(parameter) => &parameter.ident,
    }
}

fn declare(generics: &mut Generics, parameter: GenericParam) {
    if !generics
        .params
        .iter()
        .any(|known| name_of(known) == name_of(&parameter))
    {
        generics.params.push(parameter);
    }
}

pub fn declare_type(generics: &mut Generics, name: &Ident, bounds: TokenStream) {
    declare(generics, GenericParam::Type(name.clone().into()));
    require(generics, name, bounds);
}

/// Adds a bound that a generic `ty` needs, so that the user does not have to write it.
pub fn require_if_generic(generics: &mut Generics, ty: impl ToTokens, bounds: &TokenStream) {
    let mut parameters: Vec<Ident> = generics
        .type_params()
        .map(|parameter| parameter.ident.clone())
        .collect();
    parameters.retain(|parameter| mentions(&ty, &|name| name == parameter));
    if generics.lifetimes().next().is_some() || mentions(&ty, &|name| name == "_") {
        // The compiler cannot prove a future `Send` from a bound that names a lifetime, so the
        // bounds go on the type parameters rather than on `ty`.
        parameters
            .iter()
            .for_each(|parameter| require(generics, parameter, bounds.clone()));
    } else if !parameters.is_empty() {
        require(generics, ty, bounds.clone());
    }
}

/// Adds `ty: bounds` to the `where` clause.
pub fn require(generics: &mut Generics, ty: impl ToTokens, bounds: TokenStream) {
    generics
        .make_where_clause()
        .predicates
        .extend(syn::parse2::<WherePredicate>(quote::quote!(#ty: #bounds)));
}
