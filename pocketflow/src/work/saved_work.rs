//! The two kinds of work that `checkpoint` saves, and all that differs between them.

use crate::base::Action;
use crate::base::encoding::{Codec, KeyScheme};

/// Work that may change a state `S`, and ends with an `Out`. A piece holds it as a label and data.
pub trait SavedWork<S, Out> {
    /// Whether it takes steps over `S`, and so is saved before it ends.
    const HAS_STEPS: bool;

    fn label(output: &Out) -> &'static str;

    /// The data to save when it ends. There is no `output` if it has failed.
    fn encode(&self, state: &S, output: Option<&Out>) -> Result<Vec<u8>, String>;

    /// Puts `state` back as it was when `data` was saved.
    fn restore(&self, state: &mut S, data: &[u8]) -> Result<(), String>;

    fn output(&self, label: &str, data: &[u8]) -> Result<Out, String>;
}

/// Reading the input that a piece has saved, with the type that the input has today.
pub trait Reread {
    /// The identity that the `saved` input has now. Only sub-flows save theirs.
    fn identity_now(&self, _saved: &[u8], _: KeyScheme) -> Option<Vec<u8>> {
        None
    }
}

impl<Out> Reread for Exec<Out> {}

impl<S> Reread for Flow<S> {
    fn identity_now(&self, saved: &[u8], scheme: KeyScheme) -> Option<Vec<u8>> {
        (self.0.identity)(&(self.0.decode)(saved).ok()?, scheme).ok()
    }
}

/// The tries of `exec`, which have no state. The output is the data.
pub struct Exec<Out>(pub(super) Codec<Out>);

impl<Out> SavedWork<(), Out> for Exec<Out> {
    const HAS_STEPS: bool = false;

    fn label(_: &Out) -> &'static str {
        ""
    }

    fn encode(&self, (): &(), output: Option<&Out>) -> Result<Vec<u8>, String> {
        output.map_or(Ok(Vec::new()), self.0.encode)
    }

    fn restore(&self, (): &mut (), _: &[u8]) -> Result<(), String> {
        Ok(())
    }

    fn output(&self, _: &str, data: &[u8]) -> Result<Out, String> {
        (self.0.decode)(data)
    }
}

/// A sub-flow. Its state is the data, and its action is the label.
pub struct Flow<S>(pub(super) Codec<S>);

impl<S, A: Action> SavedWork<S, A> for Flow<S> {
    const HAS_STEPS: bool = true;

    fn label(action: &A) -> &'static str {
        action.label()
    }

    fn encode(&self, state: &S, _: Option<&A>) -> Result<Vec<u8>, String> {
        (self.0.encode)(state)
    }

    fn restore(&self, state: &mut S, data: &[u8]) -> Result<(), String> {
        *state = (self.0.decode)(data)?;
        Ok(())
    }

    fn output(&self, label: &str, _: &[u8]) -> Result<A, String> {
        A::from_label(label).ok_or_else(|| format!("there is no action {label:?}"))
    }
}
