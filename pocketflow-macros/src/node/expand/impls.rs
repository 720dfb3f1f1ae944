//! Writes a node's impls of `Phases`, and of `Node` or `DataNode`.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident};
use syn::spanned::Spanned;
use syn::{Generics, Type};

use super::action::action_type;
use super::call::{call_once, call_once_with_error, cause, map_error, sub_flow};
use super::generics::{declare_type, lift_state, require_if_generic};
use super::{checkpoint, gate, threads, work};
use crate::node::description::{Node, Work, Worker};
use crate::node::phase::Phase;
use crate::node::types::is_generic;
use crate::tokens::{at, code};

pub fn node(node: &Node<'_>) -> TokenStream {
    let Node {
        library,
        name,
        self_type,
        ..
    } = node;
    let mut generics = node.generics.clone();
    let state = state_type(node, &mut generics);
    let (action_alias, action) = action_type(node.post_phase(), node.generics);
    let (thread_checks, checked_state) = threads::checks(node, &state, &mut generics);
    let output = node.post_takes().types();
    let output = code!((#(#output,)*));
    require_if_generic(
        &mut generics,
        self_type,
        &code!(::core::marker::Send + ::core::marker::Sync),
    );
    require_if_generic(&mut generics, &state, &code!(::core::marker::Send));
    require_if_generic(&mut generics, &output, &code!(::core::marker::Send));
    let data = node.edge_data().into_iter();
    let data = code!((#(#data,)*));
    require_if_generic(&mut generics, &data, &code!(::core::marker::Send));
    let (parameters, _, bounds) = generics.split_for_impl();

    let future = |phase: Option<&Phase<'_>>, output: &TokenStream| {
        let span = phase.map_or(self_type.span(), Phase::span);
        at!(span=> impl ::core::future::Future<Output = ::core::result::Result<#output, __private::Halt>> + ::core::marker::Send)
    };
    let exec = node.task().and_then(|task| match &task.worker {
        Worker::Exec(exec) => Some(&exec.phase),
        Worker::SubFlow(_) => None,
    });
    let work_future = future(exec, &output);
    let post_future = future(node.post_phase(), &action);
    let (work_body, post_body) = (work::body(node), post_body(node));
    let outline = outline(node, &state, &data);
    let branch_codec = (node.task()).and_then(|task| checkpoint::branch_codec(task, &output));
    let run_sync = node.is_sync().then(|| {
        code! {
            const __SYNC: ::core::primitive::bool = true;

            #[inline]
            fn __run_sync(&self, __state: &mut #state, __scope: &__private::Scope<'_>) -> ::core::result::Result<#action, __private::Halt> {
                __private::sync_step::<Self, #state, #action, #output>(self, __state, __scope)
            }
        }
    });
    let step = code!(__private::step::<Self, #state, #action, #output, #data>);
    let (node_trait, methods) = match node.edge_data() {
        Some(ty) => (
            code!(__private::DataNode<#checked_state, #action, #ty>),
            code! {
                #[inline]
                fn run_with(&self, __state: &mut #state, __data: #ty, __scope: &__private::Scope<'_>) -> #post_future {
                    #step(self, __state, (__data,), __scope)
                }
            },
        ),
        None => (
            code!(#library::Node<#checked_state, #action>),
            code! {
                #run_sync

                fn __name(&self) -> &'static ::core::primitive::str {
                    #name
                }

                #[inline]
                fn __run(&self, __state: &mut #state, __scope: &__private::Scope<'_>, _: __private::Saver<#state>) -> #post_future {
                    #step(self, __state, (), __scope)
                }
            },
        ),
    };
    code! {
        const _: () = {
            use #library::__private::{self, node_methods::*};
            #action_alias
            #thread_checks

            #[automatically_derived]
            #[allow(clippy::unit_arg)]
            impl #parameters __private::Phases<#checked_state, #action, #output, #data> for #self_type #bounds {
                #[inline]
                fn prep_and_work<'__step, __Branch: __private::MaybeBranch>(&'__step self, __state: &'__step #state, __data: #data, __scope: &'__step __private::Scope<'__step>, __branch: __Branch) -> ::core::result::Result<#work_future, __private::Halt> {
                    #work_body
                }

                #branch_codec

                #[inline]
                fn post(&self, __state: &mut #state, __output: #output, __scope: &__private::Scope<'_>) -> #post_future {
                    #post_body
                }
            }

            #[automatically_derived]
            #[diagnostic::do_not_recommend]
            impl #parameters #node_trait for #self_type #bounds {
                #methods

                fn __outline(&self, __outliner: &mut __private::Outliner) -> __private::Outline {
                    #outline
                }
            }
        };
    }
}

/// The body of `__outline`, which tells the library the node's structure without running it.
fn outline(node: &Node<'_>, state: &TokenStream, data: &TokenStream) -> TokenStream {
    let work = match &node.work {
        Work::None => code!(__private::Work::None),
        Work::Gate(gate) => gate::outline(gate),
        Work::Task(task) => match &task.worker {
            Worker::Exec(_) => code!(__private::Work::Exec),
            Worker::SubFlow(flow) => {
                let flow = sub_flow(flow);
                code!(__outliner.sub_flow::<Self>(|__outliner| #flow.outline(__outliner)))
            }
        },
    };
    let batch = node.is_batch();
    let saves = checkpoint::outline(node, || {
        let arguments = (node.prep.iter()).flat_map(|prep| work::prep_arguments(node, prep));
        [
            code!(let (__state, __data): (&#state, #data) = __private::never();),
            code!(#(#arguments),*),
        ]
    });
    code!(__private::Outline::Step { batch: #batch, saves: #saves, work: #work })
}

/// The state that `post` or `prep` names. With neither, the node fits any state.
fn state_type(node: &Node<'_>, generics: &mut Generics) -> TokenStream {
    let named: Vec<(&Type, &Generics)> = [node.post_phase(), node.prep.as_ref()]
        .into_iter()
        .flatten()
        .filter_map(|phase| Some((phase.state()?, &phase.signature.generics)))
        .collect();
    if let Some((state, own)) = named.iter().find(|(state, own)| !is_generic(state, own)) {
        return lift_state(state, own, generics).into_token_stream();
    }
    // If `post` and `prep` are both generic over the state, it gets the bounds of both.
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

fn post_body(node: &Node<'_>) -> TokenStream {
    let Some(post) = node.post_phase() else {
        return code!(__private::ready(::core::result::Result::Ok(())));
    };
    let output = (0..node.post_takes().types().len())
        .map(syn::Index::from)
        .map(|index| code!(__output.#index));
    let arguments: Vec<_> = [code!(__state)].into_iter().chain(output).collect();
    let call = if let Work::Gate(gate) = &node.work {
        let is_answer = gate::is_answer(gate, arguments.last());
        let cause = cause(post);
        let refused = code!(__private::refused(#cause, __is_answer, __scope));
        let convert = |result| map_error(&result, &refused);
        let call = call_once_with_error(post, arguments, &code!(1), convert);
        code!({ let __is_answer = #is_answer; #call })
    } else {
        call_once(post, arguments, &code!(1))
    };
    if post.is_async() {
        at!(post.span()=> async move { #call })
    } else {
        code!(__private::ready(#call))
    }
}
