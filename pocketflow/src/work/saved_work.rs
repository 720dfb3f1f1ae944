//! The two kinds of work that `checkpoint` saves, and all that differs between them.

use crate::base::encoding::{Codec, KeyScheme};
use crate::base::{Action, decode_action};
use crate::record::Stage;

/// Work that may change a state `S`, and ends with an `Out`. A piece holds it as a stage and data.
pub trait SavedWork<S, Out> {
    /// Whether it takes steps over `S`, and so is saved before it ends.
    const HAS_STEPS: bool;

    fn done(output: &Out) -> Result<Stage, String>;

    /// The data to save when it ends. There is no `output` if it has failed.
    fn encode(&self, state: &S, output: Option<&Out>) -> Result<Vec<u8>, String>;

    /// Puts `state` back as it was when `data` was saved.
    fn restore(&self, state: &mut S, data: &[u8]) -> Result<(), String>;

    /// `held` is the data of the action that has this `label`.
    fn output(&self, label: &str, held: Option<&str>, data: &[u8]) -> Result<Out, String>;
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

    fn done(_: &Out) -> Result<Stage, String> {
        Ok(Stage::Done(String::new(), None))
    }

    fn encode(&self, (): &(), output: Option<&Out>) -> Result<Vec<u8>, String> {
        output.map_or(Ok(Vec::new()), self.0.encode)
    }

    fn restore(&self, (): &mut (), _: &[u8]) -> Result<(), String> {
        Ok(())
    }

    fn output(&self, _: &str, _: Option<&str>, data: &[u8]) -> Result<Out, String> {
        (self.0.decode)(data)
    }
}

/// A sub-flow. Its state is the data, and its action is in the stage.
pub struct Flow<S>(pub(super) Codec<S>);

impl<S, A: Action> SavedWork<S, A> for Flow<S> {
    const HAS_STEPS: bool = true;

    fn done(action: &A) -> Result<Stage, String> {
        Stage::done(action)
    }

    fn encode(&self, state: &S, _: Option<&A>) -> Result<Vec<u8>, String> {
        (self.0.encode)(state)
    }

    fn restore(&self, state: &mut S, data: &[u8]) -> Result<(), String> {
        *state = (self.0.decode)(data)?;
        Ok(())
    }

    fn output(&self, label: &str, held: Option<&str>, _: &[u8]) -> Result<A, String> {
        decode_action(label, held)
    }
}
