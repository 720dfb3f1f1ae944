//! Writes the first half of a step: `prep`, the work on each input, and what `post` is handed.

use proc_macro2::{Span, TokenStream};
use syn::spanned::Spanned;

use super::call::{call_once, nameable, sub_flow};
use super::check::post_takes_input;
use super::checkpoint;
use super::expand::carried_types;
use super::options::Options;
use super::phase::{Kind, Phase, Phases};
use super::tries;
use crate::tokens::{at, code};

pub fn body(phases: &Phases<'_>, options: &Options) -> TokenStream {
    let prepare = prepare(phases, options);
    let policy = tries::policy(options);
    let flow = phases
        .get(Kind::Flow)
        .map(sub_flow)
        .map(|flow| code!(let __flow = &#flow;));
    let checkpoints = phases
        .worker()
        .and_then(|worker| checkpoint::declare(worker, options));
    let work = match phases.worker() {
        None if options.has("ask") => gate(phases),
        None => code!(let __output = __input;),
        Some(worker) if options.has("batch") => batch(worker, phases, options),
        Some(worker) => one_input(worker, phases, options),
    };
    let carried = carried(phases, options);
    let rest = code! {
        let __input = __prepared?;
        #policy
        #flow
        #checkpoints
        #work
        ::core::result::Result::Ok(#carried)
    };

    let span = phases
        .worker()
        .or(phases.get(Kind::Prep))
        .map_or(Span::call_site(), Phase::span);
    if phases.is_async(Kind::Prep) {
        at!(span=> async move { let __prepared = #prepare; #rest })
    } else if waits(phases, options) {
        // `prep` runs outside the future, which then holds no `&State` and needs no `Sync`.
        at!(span=> let __prepared = #prepare; async move { #rest })
    } else {
        code!(__private::now(|| { let __prepared = #prepare; #rest }))
    }
}

/// Whether the work between `prep` and `post` can wait.
pub fn waits(phases: &Phases<'_>, options: &Options) -> bool {
    phases.is_async(Kind::Exec)
        || phases.is_async(Kind::Fallback)
        || phases.has(Kind::Flow)
        || ["attempts", "batch", "blocking", "checkpoint", "ask"]
            .iter()
            .any(|name| options.has(name))
}

/// The input or the items, as a `Result<_, Error>`.
fn prepare(phases: &Phases<'_>, options: &Options) -> TokenStream {
    let Some(prep) = phases.get(Kind::Prep) else {
        return code!(::core::result::Result::<(), __private::Error>::Ok(()));
    };
    let state = match prep.parameters.first().and_then(|ty| nameable(ty, prep)) {
        Some(ty) if phases.has(Kind::Post) => {
            at!(ty.span()=> __private::same_state::<#ty, _>(__state))
        }
        _ => code!(__state),
    };
    let call = call_once(prep, vec![state], &code!(1));
    if options.has("batch") {
        at!(prep.result_span()=> (#call).map(|__items| __private::items(__items)))
    } else {
        call
    }
}

/// Statements that ask `__input` as a question, and leave the answer in `__output`.
fn gate(phases: &Phases<'_>) -> TokenStream {
    let span = phases
        .get(Kind::Prep)
        .map_or(Span::call_site(), Phase::result_span);
    let question = at!(span=> __private::question(&__input, __scope)?);
    let answer = carried_types(phases.get(Kind::Post)).pop();
    at! {answer.span()=>
        let __question = #question;
        let __output = __private::ask::<#answer>(__question, __scope).await?;
    }
}

fn post_takes_both(phases: &Phases<'_>) -> bool {
    phases
        .get(Kind::Post)
        .is_some_and(|post| post.parameters.len() == 3)
}

/// Statements that turn `__input` into `__output`, and keep `__input` if `post` takes both.
fn one_input(worker: &Phase<'_>, phases: &Phases<'_>, options: &Options) -> TokenStream {
    let is_flow = worker.kind == Kind::Flow;
    let hold = if is_flow {
        Some(code!(let mut __input = __input;))
    } else {
        options
            .has("blocking")
            .then(|| code!(let __input = __private::Arc::new(__input);))
    };
    let result = checkpoint::around(tries::result(worker, phases, options), worker, options);
    // Unless `post` takes both, the output of a sub-flow is its state.
    let state_as_output = (is_flow && !post_takes_both(phases)).then(|| {
        let output = post_takes_input(phases, options).then(|| code!(__input));
        at!(worker.result_span()=> let __result = __result.map(|__action| { __private::no_action(__action); #output });)
    });
    let output = if options.has("keep_going") {
        code!(__private::keep(__result, __scope)?)
    } else {
        code!(__result?)
    };
    let release = (options.has("blocking") && post_takes_both(phases)).then(|| {
        let unshare = if options.has("timeout") {
            code!(unshare_or_copy)
        } else {
            code!(unshare)
        };
        at!(worker.span()=> let __input = __private::#unshare(__input);)
    });
    code! {
        #hold
        let __result = #result;
        #state_as_output
        let __output = #output;
        #release
    }
}

/// The same as [`one_input`], from a `Vec` to a `Vec`.
fn batch(worker: &Phase<'_>, phases: &Phases<'_>, options: &Options) -> TokenStream {
    let concurrency = options
        .value("concurrency")
        .cloned()
        .unwrap_or_else(|| code!(1));
    let one_input = one_input(worker, phases, options);
    let (item, unzip) = if post_takes_both(phases) {
        (
            code!((__input, __output)),
            Some(code!(let (__input, __output) = __private::unzip(__output);)),
        )
    } else {
        (code!(__output), None)
    };
    at! {worker.span()=>
        let __output = __private::batch(__scope, __input, #concurrency, move |__input, __scope| async move {
            let __scope = &__scope;
            #one_input
            ::core::result::Result::Ok(#item)
        }).await?;
        #unzip
    }
}

/// The tuple of what `post` takes after the state.
fn carried(phases: &Phases<'_>, options: &Options) -> TokenStream {
    let Some(post) = phases.get(Kind::Post) else {
        return code!(());
    };
    let types = carried_types(Some(post));
    if types.is_empty() {
        let nothing = if options.has("batch") {
            code!(__private::Vec<()>)
        } else {
            code!(())
        };
        return at!(post.span()=> __private::no_output::<#nothing, _>(__output));
    }
    let values = types.iter().enumerate().map(|(position, ty)| {
        let value = if position + 1 == types.len() {
            at!(ty.span()=> __output)
        } else {
            at!(ty.span()=> __input)
        };
        at!(ty.span()=> __private::for_post::<#ty, _>(#value))
    });
    code!((#(#values,)*))
}
