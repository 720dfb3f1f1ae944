//! Writes a node's trait impls. `work` writes the body of the first half.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Generics, Type};

use super::call::{call_once, call_with, sub_flow};
use super::checkpoint;
use super::item::Impl;
use super::options::Options;
use super::phase::{Kind, Phase, Phases};
use super::types::{
    declare_type, is_generic, last_name, lift_state, mentions, require, require_of_generic,
    with_lifetime,
};
use super::work;
use crate::errors::Errors;
use crate::tokens::{at, code};

pub fn node(block: &Impl, phases: &Phases<'_>, options: &Options) -> TokenStream {
    let library = options.library();
    let self_type = &block.self_type;
    let name = last_name(self_type).map_or("node".to_owned(), |name| name.unraw().to_string());
    let post = phases.get(Kind::Post);

    let mut generics = block.generics.clone();
    let state = state_type(phases, &mut generics);
    let (action_alias, mut action) = action_type(post, &block.generics);
    let mut threads_alias = None;
    if generics.params.is_empty()
        && !mentions(code!(#self_type #state #action), &|name| {
            ["Self", "static", "_"].iter().any(|word| name == word)
        })
    {
        // If either check fails, the action is unknown and the impls assume the bounds, so they
        // add no errors. With `for`, a bound that is false is no error by itself.
        let checks = code!(__private::node_is_shared::<#self_type>() && __private::state_is_sent::<#state>());
        threads_alias =
            Some(code!(type __CheckedAction = __private::Checked<#action, { #checks }>;));
        action = code!(__CheckedAction);
        require(
            &mut generics,
            code!(for<'__any> #self_type),
            code!(::core::marker::Send + ::core::marker::Sync),
        );
        require(
            &mut generics,
            code!(for<'__any> #state),
            code!(::core::marker::Send),
        );
    }
    let carried = carried_types(post);
    let carried = code!((#(#carried,)*));
    require_of_generic(
        &mut generics,
        self_type,
        &code!(::core::marker::Send + ::core::marker::Sync),
    );
    require_of_generic(&mut generics, &state, &code!(::core::marker::Send));
    require_of_generic(&mut generics, &carried, &code!(::core::marker::Send));
    let (parameters, _, bounds) = generics.split_for_impl();

    let future = |kind: Kind, output: &TokenStream| {
        let span = phases.get(kind).map_or(self_type.span(), Phase::span);
        at!(span=> impl ::core::future::Future<Output = ::core::result::Result<#output, __private::Error>> + ::core::marker::Send)
    };
    let (work_future, post_future) = (future(Kind::Exec, &carried), future(Kind::Post, &action));
    let (work_body, post_body) = (work::body(phases, options), post_body(post, options));
    let outline = outline(phases, options);
    let is_sync = !work::waits(phases, options)
        && ![Kind::Prep, Kind::Post]
            .into_iter()
            .any(|kind| phases.is_async(kind));
    let run_now = is_sync.then(|| {
        code! {
            const __SYNC: ::core::primitive::bool = true;

            #[inline]
            fn __run_now(&self, __state: &mut #state, __scope: &__private::Scope<'_>) -> ::core::result::Result<#action, __private::Error> {
                __private::step_now::<Self, #state, #action, #carried>(self, __state, __scope)
            }
        }
    });
    code! {
        const _: () = {
            use #library::__private::{self, AnyErrorType as _, FaultyStored as _, ReturnedBare as _};
            #action_alias
            #threads_alias

            #[automatically_derived]
            #[allow(clippy::unit_arg)]
            impl #parameters __private::Phases<#state, #action, #carried> for #self_type #bounds {
                #[inline]
                fn work<'__step>(&'__step self, __state: &'__step #state, __scope: &'__step __private::Scope<'__step>) -> #work_future {
                    #work_body
                }

                #[inline]
                fn post(&self, __state: &mut #state, __carried: #carried, __scope: &__private::Scope<'_>) -> #post_future {
                    #post_body
                }
            }

            #[automatically_derived]
            #[diagnostic::do_not_recommend]
            impl #parameters #library::Node<#state, #action> for #self_type #bounds {
                #run_now

                fn __name(&self) -> &'static ::core::primitive::str {
                    #name
                }

                #[inline]
                fn __run(&self, __state: &mut #state, __scope: &__private::Scope<'_>, _: __private::Saver<#state>) -> #post_future {
                    __private::step::<Self, #state, #action, #carried>(self, __state, __scope)
                }

                fn __outline(&self, __outliner: &mut __private::Outliner) -> __private::Outline {
                    #outline
                }
            }
        };
    }
}

fn outline(phases: &Phases<'_>, options: &Options) -> TokenStream {
    let work = match phases.get(Kind::Flow).map(sub_flow) {
        Some(flow) => code!(__outliner.sub_flow::<Self>(|__outliner| #flow.outline(__outliner))),
        None if options.has("ask") => {
            let answer = carried_types(phases.get(Kind::Post)).pop();
            code!(__private::Work::Gate(__private::stored::<#answer>().decoder()))
        }
        None if phases.has(Kind::Exec) => code!(__private::Work::Exec),
        None => code!(__private::Work::None),
    };
    let batch = options.has("batch");
    let checkpoint = checkpoint::decoder(phases, options);
    code!(__private::Outline::Step { batch: #batch, checkpoint: #checkpoint, work: #work })
}

/// The state that `post` or `prep` names. With neither, the node fits any state.
fn state_type(phases: &Phases<'_>, generics: &mut Generics) -> TokenStream {
    let named: Vec<(&Type, &Generics)> = [Kind::Post, Kind::Prep]
        .into_iter()
        .filter_map(|kind| phases.get(kind))
        .filter_map(|phase| Some((phase.state()?, &phase.signature.generics)))
        .collect();
    if let Some((state, own)) = named.iter().find(|(state, own)| !is_generic(state, own)) {
        return lift_state(state, own, generics).into_token_stream();
    }
    // Both may be generic, and then the state has the bounds of both.
    let lifted: Vec<Type> = named
        .iter()
        .map(|(state, own)| lift_state(state, own, generics))
        .collect();
    lifted.first().map_or_else(
        || {
            let any = format_ident!("__State");
            declare_type(generics, &any, TokenStream::new());
            any.into_token_stream()
        },
        ToTokens::to_token_stream,
    )
}

/// The types that `post` takes after the state.
pub fn carried_types(post: Option<&Phase<'_>>) -> Vec<Type> {
    let Some(post) = post else { return Vec::new() };
    post.parameters[1..]
        .iter()
        .map(|ty| with_lifetime(ty, &post.signature.generics, "'static"))
        .collect()
}

/// The action inside what `post` returns, and an alias that it needs declared.
fn action_type(post: Option<&Phase<'_>>, outer: &Generics) -> (TokenStream, TokenStream) {
    let Some((post, returned)) = post.and_then(|post| Some((post, post.returns()?))) else {
        return (TokenStream::new(), code!(()));
    };
    let returned = with_lifetime(returned, &post.signature.generics, "'static");
    let action =
        |result: &dyn ToTokens| at!(returned.span()=> <#result as __private::PostResult>::Action);
    match checked_result(
        &code!(__private),
        &returned,
        [outer, &post.signature.generics],
    ) {
        Some(checked) => {
            let action = action(&checked);
            (code!(type __Action = #action;), code!(__Action))
        }
        None => (TokenStream::new(), action(&returned)),
    }
}

/// `returned`, spelled so that it is unknown if it holds no action. That is one error here and none
/// where the node is used. It takes a constant, so it cannot be done for a generic type.
pub fn checked_result(
    private: &TokenStream,
    returned: &Type,
    generics: [&Generics; 2],
) -> Option<TokenStream> {
    let depends_on = |generics: &Generics| {
        is_generic(returned, generics)
            || mentions(returned, &|name| {
                name == "Self" || generics.lifetimes().any(|own| own.lifetime.ident == *name)
            })
    };
    (!generics.into_iter().any(depends_on))
        .then(|| code!(#private::Checked<#returned, { #private::returns_action::<#returned>() }>))
}

fn post_body(post: Option<&Phase<'_>>, options: &Options) -> TokenStream {
    let Some(post) = post else {
        return code!(__private::now(|| ::core::result::Result::Ok(())));
    };
    let carried = (0..post.parameters.len() - 1)
        .map(syn::Index::from)
        .map(|index| code!(__carried.#index));
    let arguments = [code!(__state)].into_iter().chain(carried).collect();
    let call = if options.has("ask") {
        call_with(
            post,
            arguments,
            &code!(1),
            |cause| code!(__private::refused(#cause, __scope)),
        )
    } else {
        call_once(post, arguments, &code!(1))
    };
    if post.is_async() {
        at!(post.span()=> async move { #call })
    } else {
        code!(__private::now(|| #call))
    }
}

/// Makes the type a node over an unknown state, so that using it adds no errors.
pub fn stand_in(block: &Impl, options: &Options, errors: Errors) -> TokenStream {
    let (library, self_type) = (options.library(), &block.self_type);
    let (parameters, _, bounds) = block.generics.split_for_impl();
    let errors = errors.into_unknown_type(&library);
    code! {
        const _: () = {
            use #library::__private;
            #errors
            impl #parameters #library::Node<__Unknown, __Unknown> for #self_type #bounds {
                fn __name(&self) -> &'static str { "" }
                async fn __run(&self, _: &mut __Unknown, _: &__private::Scope<'_>, _: __Unknown) -> __Unknown {}
                fn __outline(&self, _: &mut __private::Outliner) -> __Unknown {}
            }
        };
    }
}
