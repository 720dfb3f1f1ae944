//! Finds a node's phases, and reads their signatures.

use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{FnArg, Ident, ReceiverKind, ReturnType, Signature, Type};

use super::item::Impl;
use super::types::{borrows, has_borrowed_reference, is_named, referent};
use crate::errors::Errors;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Prep,
    Exec,
    Fallback,
    Flow,
    Post,
}

/// Each phase's name, then names that were probably meant for it.
const NAMES: &[(Kind, &str, &[&str])] = &[
    (
        Kind::Prep,
        "prep",
        &["prepare", "pre", "preprocess", "pre_process", "perp"],
    ),
    (Kind::Exec, "exec", &["execute", "exce", "exe", "excute"]),
    (
        Kind::Fallback,
        "fallback",
        &["exec_fallback", "fall_back", "falback"],
    ),
    (Kind::Flow, "flow", &["sub_flow", "subflow", "flwo"]),
    (
        Kind::Post,
        "post",
        &["postprocess", "post_process", "psot", "pots"],
    ),
];

impl Kind {
    pub fn named(name: &Ident) -> Option<Self> {
        NAMES
            .iter()
            .find(|entry| name.unraw() == entry.1)
            .map(|entry| entry.0)
    }
}

/// One of the functions that `#[node]` calls, such as `prep`.
#[derive(Clone)]
pub struct Phase<'a> {
    pub kind: Kind,
    pub signature: &'a Signature,
    pub takes_self: bool,
    pub takes_context: bool,
    /// The parameters between `&self` and the context.
    pub parameters: Vec<&'a Type>,
}

/// The phases that an `impl` block has.
#[derive(Default)]
pub struct Phases<'a> {
    found: Vec<Phase<'a>>,
    /// Whether a phase was refused. It is then left out, so others may wrongly seem to lack it.
    pub has_mistake: bool,
}

impl<'a> Phases<'a> {
    pub fn find(block: &'a Impl, errors: &mut Errors) -> Self {
        let mut phases = Self::default();
        let signatures = || block.functions.iter().map(|function| &function.signature);
        let has_worker = signatures().any(|signature| {
            matches!(Kind::named(&signature.ident), Some(Kind::Exec | Kind::Flow))
        });
        for &(kind, name, misses) in NAMES {
            let result = match signatures().find(|signature| signature.ident.unraw() == name) {
                Some(signature) => {
                    Phase::read(kind, signature).map(|phase| phases.found.push(phase))
                }
                // A node has only one of `exec` and `flow`. Once it has one, a name that
                // resembles the other is an ordinary method rather than a typo.
                None if matches!(kind, Kind::Exec | Kind::Flow) && has_worker => Ok(()),
                None => signatures()
                    .try_for_each(|signature| refuse_near_miss(&signature.ident, name, misses)),
            };
            phases.has_mistake |= errors.keep(result).is_none();
        }
        phases
    }

    pub fn get(&self, kind: Kind) -> Option<&Phase<'a>> {
        self.found.iter().find(|phase| phase.kind == kind)
    }

    /// `exec`, or the `flow` that takes its place.
    pub fn worker(&self) -> Option<&Phase<'a>> {
        self.get(Kind::Exec).or(self.get(Kind::Flow))
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.get(kind).is_some()
    }

    pub fn post_takes_only_state(&self) -> bool {
        self.get(Kind::Post)
            .is_none_or(|post| post.parameters.len() == 1)
    }

    /// Whether `post` takes the input: as the second of three parameters, or as the second of two
    /// when neither `exec` nor a person's answer gives it an output.
    pub fn post_takes_input(&self, is_gate: bool) -> bool {
        let count = self.get(Kind::Post).map_or(0, |post| post.parameters.len());
        count == 3 || (count == 2 && !self.has(Kind::Exec) && !is_gate)
    }

    /// Whether the input, or in a batch each item, is sure to borrow from the state.
    pub fn input_borrows(&self, is_batch: bool) -> bool {
        let test = if is_batch {
            has_borrowed_reference
        } else {
            borrows
        };
        self.get(Kind::Prep).is_some_and(|prep| {
            prep.returns()
                .is_some_and(|returned| test(returned, &prep.signature.generics))
        })
    }
}

/// Refuses a function that was probably meant to be the phase `name`.
fn refuse_near_miss(found: &Ident, name: &str, misses: &[&str]) -> syn::Result<()> {
    let written = found.unraw().to_string().to_lowercase();
    let stem = written
        .trim_matches('_')
        .trim_start_matches("async_")
        .trim_end_matches("_async");
    if stem != name && !misses.contains(&stem) {
        return Ok(());
    }
    let advice = if written.contains("async") {
        format!("`async fn {name}`")
    } else {
        format!("`fn {name}`")
    };
    Err(syn::Error::new(
        found.span(),
        format!("`{found}` would never be called; write {advice}"),
    ))
}

impl<'a> Phase<'a> {
    pub fn read(kind: Kind, signature: &'a Signature) -> syn::Result<Self> {
        let mut phase = Self {
            kind,
            signature,
            takes_self: false,
            takes_context: false,
            parameters: Vec::new(),
        };
        for (position, input) in signature.inputs.iter().enumerate() {
            let refuse = |message: &str| Err(syn::Error::new_spanned(input, message));
            match input {
                FnArg::Receiver(receiver)
                    if matches!(receiver.kind, ReceiverKind::Reference(_, _, None)) =>
                {
                    phase.takes_self = true;
                }
                FnArg::Receiver(_) => {
                    return refuse(
                        "take `&self`: one node serves many runs at once, so what changes belongs in the state",
                    );
                }
                FnArg::Typed(typed) => {
                    let borrowed = referent(&typed.ty);
                    if !is_named(
                        borrowed.map_or(&typed.ty, |(inner, _)| inner),
                        "NodeContext",
                    ) {
                        phase.parameters.push(&typed.ty);
                    } else if matches!(borrowed, Some((_, false)))
                        && position + 1 == signature.inputs.len()
                    {
                        phase.takes_context = true;
                    } else {
                        return refuse(
                            "the context is the last parameter, and is borrowed: `cx: &NodeContext`",
                        );
                    }
                }
            }
        }
        Ok(phase)
    }

    pub fn name(&self) -> &Ident {
        &self.signature.ident
    }

    pub fn span(&self) -> Span {
        self.name().span()
    }

    /// Where to report a fault in what the phase returns.
    pub fn result_span(&self) -> Span {
        self.returns().map_or(self.span(), Spanned::span)
    }

    pub fn is_async(&self) -> bool {
        self.signature.asyncness.is_some()
    }

    pub fn returns(&self) -> Option<&'a Type> {
        match &self.signature.output {
            ReturnType::Default => None,
            ReturnType::Type(_, returned) => Some(returned),
        }
    }

    /// The type behind the first parameter, which for `prep` and `post` is the state.
    pub fn state(&self) -> Option<&'a Type> {
        referent(self.parameters.first()?).map(|(state, _)| state)
    }

    /// The type that `prep` takes from its edge, if it takes one.
    pub fn edge_data(&self) -> Option<&'a Type> {
        self.parameters.get(1).copied()
    }

    pub fn takes_mutable_state(&self) -> bool {
        self.parameters
            .first()
            .is_some_and(|state| matches!(referent(state), Some((_, true))))
    }

    /// The parameter in which `exec` or `fallback` takes the input, if it does.
    pub fn input_parameter(&self) -> Option<&'a Type> {
        match (self.kind, &self.parameters[..]) {
            // The only parameter of a `fallback` is the error.
            (Kind::Fallback, [_]) => None,
            (_, parameters) => parameters.first().copied(),
        }
    }
}
