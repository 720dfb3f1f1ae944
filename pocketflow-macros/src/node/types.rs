//! Reads and rewrites the types in a phase's signature, to use them outside it.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident};
use syn::visit_mut::{self, VisitMut};
use syn::{GenericParam, Generics, Ident, Lifetime, Type, WherePredicate, parse_quote};

/// Looks through parentheses, and the invisible ones around a `macro_rules!` fragment.
fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        other => other,
    }
}

/// What a reference points at, and whether it is `&mut`.
pub fn referent(ty: &Type) -> Option<(&Type, bool)> {
    let Type::Reference(reference) = bare(ty) else {
        return None;
    };
    Some((&reference.elem, reference.mutability.is_some()))
}

pub fn last_name(ty: &Type) -> Option<&Ident> {
    let Type::Path(path) = bare(ty) else {
        return None;
    };
    path.path.segments.last().map(|segment| &segment.ident)
}

pub fn is_named(ty: &Type, name: &str) -> bool {
    last_name(ty).is_some_and(|last| last == name)
}

pub fn is_unit(ty: &Type) -> bool {
    matches!(bare(ty), Type::Tuple(tuple) if tuple.elems.is_empty())
}

pub fn mentions(tokens: impl ToTokens, wanted: &dyn Fn(&Ident) -> bool) -> bool {
    tokens
        .into_token_stream()
        .into_iter()
        .any(|token| match token {
            TokenTree::Ident(name) => wanted(&name),
            TokenTree::Group(group) => mentions(group.stream(), wanted),
            _ => false,
        })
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

/// `ty`, with `lifetime` in place of each lifetime that means nothing outside its function.
pub fn with_lifetime(ty: &Type, function: &Generics, lifetime: &str) -> Type {
    let mut ty = ty.clone();
    LocalLifetimes {
        function,
        replace: |old: &Lifetime| Lifetime::new(lifetime, old.apostrophe),
    }
    .visit_type_mut(&mut ty);
    ty
}

/// Whether `ty` borrows from one of its function's parameters.
pub fn borrows(ty: &Type, function: &Generics) -> bool {
    mentions(with_lifetime(ty, function, "'__local"), &|name| {
        name == "__local"
    })
}

/// Whether `ty` has a reference to one of its function's parameters. An iterator may borrow and yet
/// yield owned items, so this is all that can be said of its items for sure.
pub fn has_borrowed_reference(ty: &Type, function: &Generics) -> bool {
    with_lifetime(ty, function, "'__local")
        .to_token_stream()
        .to_string()
        .replace(' ', "")
        .contains("&'__local")
}

/// Makes a state type fit an `impl` header, by moving what it is generic over into `outer`.
pub fn lift_state(state: &Type, function: &Generics, outer: &mut Generics) -> Type {
    let mut state = state.clone();
    let mut count = 0;
    let replace = |_: &Lifetime| {
        count += 1;
        let lifetime = Lifetime::new(&format!("'__state{count}"), Span::call_site());
        declare(outer, parse_quote!(#lifetime));
        lifetime
    };
    LocalLifetimes { function, replace }.visit_type_mut(&mut state);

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

fn name_of(parameter: &GenericParam) -> &Ident {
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
pub fn require_of_generic(generics: &mut Generics, ty: impl ToTokens, bounds: &TokenStream) {
    let mut parameters: Vec<Ident> = generics
        .type_params()
        .map(|parameter| parameter.ident.clone())
        .collect();
    parameters.retain(|parameter| mentions(&ty, &|name| name == parameter));
    if generics.lifetimes().next().is_some() {
        // A bound that names a lifetime defeats the compiler's proof that a future is `Send`.
        parameters
            .iter()
            .for_each(|parameter| require(generics, parameter, bounds.clone()));
    } else if !parameters.is_empty() {
        require(generics, ty, bounds.clone());
    }
}

pub fn require(generics: &mut Generics, ty: impl ToTokens, bounds: TokenStream) {
    generics
        .make_where_clause()
        .predicates
        .extend(syn::parse2::<WherePredicate>(quote::quote!(#ty: #bounds)));
}
