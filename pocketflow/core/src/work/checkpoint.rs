//! `checkpoint`: saving a node's work on each input as it arrives, and finding it again.
//!
//! For each input, `#[node]` opens a [`Checkpoint`] and asks it to `recall` a result. If there is
//! none, it does the work in the checkpoint's `scope`, and then calls `save`. This file knows the
//! work's types. The run's `Progress` knows the rest, and a plain run has none.

use std::future::{Future, poll_fn};

use pocketflow_json::{Codec, KeyScheme, Saver, Shown};

use crate::base::{Action, Error, ErrorKind, Halt, SavedError, decode_action, encode_action_data};
use crate::runtime::Scope;
use crate::runtime::hooks::{OpenCheckpoint, StepCheckpoints, WorkEnd, WorkKind};

/// The bytes by which an input is recognised, or why it has none. It is `None` where steps are not
/// saved, so that a plain run serialises nothing.
type Identity = Option<Result<Vec<u8>, String>>;

/// The identity of the input of an `exec`.
pub fn identity(input: &dyn Shown, scope: &Scope<'_>) -> Identity {
    Some(input.identity(scope.progress?.key_scheme()))
}

/// The checkpoints of one step, whose work is of the kind `W`.
pub struct Checkpoints<W> {
    work: W,
    keeps_failures: bool,
    saved: Option<Box<dyn StepCheckpoints>>,
}

impl<Out> Checkpoints<Exec<Out>> {
    pub fn of_exec(codec: Codec<Out>, keeps_failures: bool, step: &Scope<'_>) -> Self {
        Self::new(Exec(codec), keeps_failures, step)
    }
}

impl<S> Checkpoints<Flow<S>> {
    pub fn of_flow(codec: Codec<S>, keeps_failures: bool, step: &Scope<'_>) -> Self {
        Self::new(Flow(codec), keeps_failures, step)
    }

    /// Refuses to go on if an answer has been given to a sub-flow whose input is not among `inputs`.
    /// It would be dropped, and the work before its gate would be paid for again.
    pub fn check_answers<In>(
        &self,
        inputs: &mut [In],
        state: impl Fn(&mut In) -> &mut S,
        step: &Scope<'_>,
    ) -> Result<(), Error> {
        let Some(saved) = &self.saved else {
            return Ok(());
        };
        let count = inputs.len();
        let mut identity = |index: usize| self.identity(state(&mut inputs[index]), step)?.ok();
        saved.check_answers(count, &mut identity, &|input| self.reread(input, step))
    }

    /// The identity of the state that a sub-flow begins with.
    pub fn identity(&self, state: &S, scope: &Scope<'_>) -> Identity {
        Some((self.work.0.identity)(state, scope.progress?.key_scheme()))
    }

    pub fn saver(&self) -> Saver<S> {
        self.work.0.saver()
    }
}

impl<W: Kind> Checkpoints<W> {
    fn new(work: W, keeps_failures: bool, step: &Scope<'_>) -> Self {
        let kind = WorkKind {
            has_steps: W::HAS_STEPS,
            keeps_failures,
        };
        let progress = step.progress.cloned();
        Self {
            work,
            keeps_failures,
            saved: progress.map(|progress| progress.checkpoints(step, kind)),
        }
    }

    fn reread(&self, input: &[u8], scope: &Scope<'_>) -> Option<Vec<u8>> {
        self.work.identity_now(input, scope.progress?.key_scheme())
    }

    /// The checkpoint of the input with this `identity`, whose work is at `scope`.
    pub fn open(&self, identity: Identity, scope: &Scope<'_>) -> Result<Checkpoint<'_, W>, Halt> {
        let reread = |input: &[u8]| self.reread(input, scope);
        let open = (self.saved.as_ref().zip(identity))
            .map(|(saved, identity)| saved.open(identity, &reread, scope).map(Box::new));
        Ok(Checkpoint {
            step: self,
            open: open.transpose()?,
        })
    }
}

/// The work on one input.
pub struct Checkpoint<'a, W> {
    step: &'a Checkpoints<W>,
    /// It is `None` where steps are not saved.
    open: Option<Box<OpenCheckpoint>>,
}

impl<W> Checkpoint<'_, W> {
    /// The scope in which to do the work.
    pub fn scope<'a>(&'a self, outer: &'a Scope<'a>) -> Scope<'a> {
        match &self.open {
            Some(open) => outer.checkpoint(open),
            None => outer.sub_flow(""),
        }
    }

    /// The result that an earlier driver saved, if it got that far. If it stopped in the middle of
    /// a sub-flow, this puts `state` back, and the sub-flow goes on from there.
    pub fn recall<S, Out>(
        &mut self,
        state: &mut S,
        scope: &Scope<'_>,
    ) -> Result<Option<Result<Out, Halt>>, Error>
    where
        W: SavedWork<S, Out>,
    {
        let Some((data, end)) = self.open.as_mut().and_then(|open| open.saved.take()) else {
            return Ok(None);
        };
        let unreadable = |cause: String| {
            let what = "cannot read its saved work";
            let error = scope.place.error(ErrorKind::Incompatible, what);
            error.because(cause)
        };
        let work = &self.step.work;
        work.restore(state, &data).map_err(unreadable)?;
        Ok(match end {
            None => None,
            Some(WorkEnd::Failed(saved)) => Some(Err(saved.into_error().into())),
            Some(WorkEnd::Done(label, held)) => {
                let output = work.output(&label, held.as_deref(), &data);
                Some(Ok(output.map_err(unreadable)?))
            }
        })
    }

    /// Saves `result`, unless it is a failure that should be tried again on a resume.
    ///
    /// An item holds its place in the batch until it is saved, which bounds what a crash repeats.
    pub fn save<'a, S, Out>(
        &'a self,
        state: &S,
        result: &Result<Out, Halt>,
        scope: &Scope<'_>,
    ) -> impl Future<Output = Result<(), Error>> + Send + use<'a, W, S, Out>
    where
        W: SavedWork<S, Out>,
    {
        let progress = self.open.as_ref().map(|open| &open.progress);
        let queued = progress.and_then(|progress| {
            let end = match result {
                Ok(output) => W::end(output),
                Err(Halt::Failed(error)) if self.step.keeps_failures && error.is_recoverable() => {
                    Ok(WorkEnd::Failed(SavedError::of(error)))
                }
                Err(_) => return None,
            };
            scope.note_result(result);
            Some(progress.save_end(end, self.step.work.encode(state, result.as_ref().ok())))
        });
        async move {
            queued.transpose()?;
            match progress {
                Some(progress) => poll_fn(|task| progress.poll_saved(task)).await,
                None => Ok(()),
            }
        }
    }
}

/// One of the two kinds of work that are saved.
pub trait Kind {
    /// Whether it takes steps, and so is saved before it ends.
    const HAS_STEPS: bool;

    /// The identity that a `saved` input has with today's type. Only sub-flows save theirs.
    fn identity_now(&self, saved: &[u8], scheme: KeyScheme) -> Option<Vec<u8>>;
}

/// Work that may change a state `S`, and ends with an `Out`.
pub trait SavedWork<S, Out> {
    fn end(output: &Out) -> Result<WorkEnd, String>;

    /// The data to save when it ends. There is no `output` if it has failed.
    fn encode(&self, state: &S, output: Option<&Out>) -> Result<Vec<u8>, String>;

    /// Puts `state` back as it was when `data` was saved.
    fn restore(&self, state: &mut S, data: &[u8]) -> Result<(), String>;

    /// `held` is the data of the action that has this `label`.
    fn output(&self, label: &str, held: Option<&str>, data: &[u8]) -> Result<Out, String>;
}

/// The tries of `exec`, which have no state. The output is the data.
pub struct Exec<Out>(Codec<Out>);

impl<Out> Kind for Exec<Out> {
    const HAS_STEPS: bool = false;

    fn identity_now(&self, _: &[u8], _: KeyScheme) -> Option<Vec<u8>> {
        None
    }
}

impl<Out> SavedWork<(), Out> for Exec<Out> {
    fn end(_: &Out) -> Result<WorkEnd, String> {
        Ok(WorkEnd::Done(String::new(), None))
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

/// A sub-flow. Its state is the data, and its action is how it ends.
pub struct Flow<S>(Codec<S>);

impl<S> Kind for Flow<S> {
    const HAS_STEPS: bool = true;

    fn identity_now(&self, saved: &[u8], scheme: KeyScheme) -> Option<Vec<u8>> {
        (self.0.identity)(&(self.0.decode)(saved).ok()?, scheme).ok()
    }
}

impl<S, A: Action> SavedWork<S, A> for Flow<S> {
    fn end(action: &A) -> Result<WorkEnd, String> {
        encode_action_data(action).map(|data| WorkEnd::Done(action.label().to_owned(), data))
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
