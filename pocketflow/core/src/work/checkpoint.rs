//! Saving a node's work on each input as it arrives, and finding it again.
//!
//! `#[node]` begins a step's [`Checkpoints`] with all of its inputs. For each, it opens a
//! [`Checkpoint`] and asks it to `recall` a result. If there is none, it does the work in the
//! checkpoint's `scope`, and then calls `save`. This file knows the work's types. The run's hooks
//! know the rest, and a plain run has none.

use std::future::{Future, poll_fn};

use futures_util::future::OptionFuture;
use pocketflow_json::{Codec, Identify, KeyScheme, Saver};

use crate::base::{Action, Error, ErrorKind, Halt, SavedError, decode_action, encode_action_data};
use crate::node::branch::unreadable_work;
use crate::node::outline::MaybeCodec;
use crate::runtime::hooks::{
    Inputs, OpenCheckpoint, Saving, SavingOption, StepCheckpoints, WorkEnd, WorkKind, WorkShape,
};
use crate::runtime::{Role, Scope};

/// What an input's type can do, if anything.
pub struct InputTypes<In> {
    pub identity: Option<Identify<In>>,
    pub codec: MaybeCodec<In>,
}

/// The checkpoints of one step, whose work is of the kind `W`.
pub struct Checkpoints<W> {
    work: W,
    kind: WorkKind,
    /// It is `None` unless the run is stored.
    saved: Option<Box<dyn StepCheckpoints>>,
}

impl<Out> Checkpoints<Exec<Out>> {
    #[inline]
    pub fn of_exec(output: MaybeCodec<Out>, options: (WorkShape, SavingOption, bool)) -> Self {
        Self::new(Exec(output), options)
    }
}

impl<S> Checkpoints<Flow<S>> {
    #[inline]
    pub fn of_flow(state: MaybeCodec<S>, options: (WorkShape, SavingOption, bool)) -> Self {
        Self::new(Flow(state), options)
    }

    pub fn saver(&self) -> Saver<S> {
        let codec = self.saved.as_ref().and_then(|_| self.work.0());
        codec.map_or(Saver::NONE, |codec| codec.saver())
    }
}

impl<W: Kind> Checkpoints<W> {
    #[inline]
    fn new(work: W, (shape, saving, keeps_failures): (WorkShape, SavingOption, bool)) -> Self {
        let kind = WorkKind {
            shape,
            saving,
            has_steps: W::HAS_STEPS,
            keeps_failures,
        };
        let saved = None;
        Self { work, kind, saved }
    }

    /// Fixes the step's `inputs`, which become the saved ones if an earlier driver began with
    /// others. The work must wait for the future that this gives.
    #[inline]
    pub fn begin<In, Place: InputPlace<In>>(
        &mut self,
        inputs: &mut Place,
        types: InputTypes<In>,
        sees_key: &dyn Fn() -> bool,
        step: &Scope<'_>,
    ) -> Result<OptionFuture<Saving>, Halt> {
        if step.hooks().is_empty() {
            return Ok(None.into());
        }
        // A stored run checks this before its first step, but cannot see past a recursion.
        if step.progress.is_some()
            && self.kind.saving != SavingOption::Repeatable
            && !self.work.has_serde()
        {
            let what = "cannot save its work; give its types serde, or write `#[node(repeatable)]`";
            return Err(step.place.error(ErrorKind::Incompatible, what).into());
        }
        let codec = (types.codec)();
        let mut inputs = TypedInputs {
            inputs,
            // A sub-flow's state is read back from its identity, which the codec's own vouches for.
            identity: (codec.filter(|_| W::HAS_STEPS).map(|codec| codec.identity))
                .or(types.identity),
            codec,
            sees_key,
        };
        let begun = step.ask_hooks(|hooks| hooks.begin_work(self.kind, &mut inputs, step));
        let Some(begun) = begun.transpose()? else {
            return Ok(None.into());
        };
        self.saved = Some(begun.checkpoints);
        Ok(begun.saving.into())
    }

    /// The checkpoint of the input whose work is at `scope`.
    #[inline]
    pub fn open(&self, scope: &Scope<'_>) -> Result<Checkpoint<'_, W>, Halt> {
        let open = self.saved.as_ref().map(|saved| {
            let is_item = matches!(scope.place.role(), Role::Item(_));
            let index = if is_item { scope.place.number() } else { 0 };
            saved.open(index as usize, scope).map(Box::new)
        });
        Ok(Checkpoint {
            step: self,
            open: open.transpose()?,
        })
    }
}

/// Where a step has its inputs: in a `Vec` of items, or in a slice of one.
pub trait InputPlace<In>: AsRef<[In]> {
    fn put(&mut self, inputs: Vec<In>) -> Result<(), String>;
}

impl<In> InputPlace<In> for Vec<In> {
    fn put(&mut self, inputs: Vec<In>) -> Result<(), String> {
        *self = inputs;
        Ok(())
    }
}

impl<In> InputPlace<In> for [In; 1] {
    fn put(&mut self, inputs: Vec<In>) -> Result<(), String> {
        *self = inputs.try_into().or(Err("the node was a batch"))?;
        Ok(())
    }
}

struct TypedInputs<'a, In, Place> {
    inputs: &'a mut Place,
    identity: Option<Identify<In>>,
    codec: Option<Codec<In>>,
    sees_key: &'a dyn Fn() -> bool,
}

impl<In, Place> TypedInputs<'_, In, Place> {
    fn identify(&self, input: &In, scheme: KeyScheme) -> Result<Vec<u8>, String> {
        self.identity.ok_or("it is not `Serialize`")?(input, scheme)
    }

    fn read(&self, saved: &[u8]) -> Result<In, String> {
        let codec = self.codec.ok_or("it borrows, or is not `Deserialize`")?;
        (codec.read_whole)(saved)
    }
}

impl<In, Place: InputPlace<In>> Inputs for TypedInputs<'_, In, Place> {
    fn count(&self) -> usize {
        self.inputs.as_ref().len()
    }

    fn identity(&self, index: usize, scheme: KeyScheme) -> Result<Vec<u8>, String> {
        self.identify(&self.inputs.as_ref()[index], scheme)
    }

    fn reread(&self, saved: &[u8], scheme: KeyScheme) -> Result<Vec<u8>, String> {
        self.identify(&self.read(saved)?, scheme)
    }

    fn replace(&mut self, saved: &[&[u8]]) -> Result<(), String> {
        let read = saved.iter().map(|saved| self.read(saved));
        self.inputs.put(read.collect::<Result<_, _>>()?)
    }

    fn sees_key(&self) -> bool {
        (self.sees_key)()
    }
}

/// The work on one input.
pub struct Checkpoint<'a, W> {
    step: &'a Checkpoints<W>,
    /// It is `None` unless the run is stored.
    open: Option<Box<OpenCheckpoint>>,
}

impl<W: Kind> Checkpoint<'_, W> {
    /// The scope in which to do the work.
    #[inline]
    pub fn scope<'a>(&'a self, outer: &'a Scope<'a>) -> Scope<'a> {
        match &self.open {
            Some(open) => outer.checkpoint(open),
            None => outer.unsaved(),
        }
    }

    /// The result that an earlier driver saved, if it got that far. If it stopped in the middle of
    /// a sub-flow, this puts `state` back, and the sub-flow goes on from there.
    #[inline]
    pub fn recall<S, Out>(
        &mut self,
        state: &mut S,
        scope: &Scope<'_>,
    ) -> Result<Option<Result<Out, Halt>>, Error>
    where
        W: SavedWork<S, Out>,
    {
        let Some(open) = &mut self.open else {
            return Ok(None);
        };
        let Some((data, end)) = open.saved.take() else {
            // A resumed step has not been checked against the budget yet.
            if !W::HAS_STEPS && self.step.kind.shape == WorkShape::Single {
                scope.check_may_try()?;
            }
            return Ok(None);
        };
        let unreadable = |cause| unreadable_work(cause, scope);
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
    #[inline]
    pub fn save<'a, S, Out>(
        &'a self,
        state: &S,
        result: &Result<Out, Halt>,
        scope: &Scope<'_>,
    ) -> impl Future<Output = Result<(), Error>> + Send + use<'a, W, S, Out>
    where
        W: SavedWork<S, Out>,
    {
        let progress = self.open.as_ref().and_then(|open| open.progress.as_ref());
        let queued = progress.and_then(|progress| {
            let end = match result {
                Ok(output) => W::end(output),
                Err(Halt::Failed(error))
                    if self.step.kind.keeps_failures && error.is_recoverable() =>
                {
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

    fn has_serde(&self) -> bool;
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

/// A stored run is refused before it could come to a type that has none.
fn required<T>(codec: MaybeCodec<T>) -> Result<Codec<T>, String> {
    codec().ok_or_else(|| "its type has no serde".to_owned())
}

/// The tries of `exec`, which have no state. The output is the data.
pub struct Exec<Out>(MaybeCodec<Out>);

impl<Out> Kind for Exec<Out> {
    const HAS_STEPS: bool = false;

    fn has_serde(&self) -> bool {
        self.0().is_some()
    }
}

impl<Out> SavedWork<(), Out> for Exec<Out> {
    fn end(_: &Out) -> Result<WorkEnd, String> {
        Ok(WorkEnd::Done(String::new(), None))
    }

    fn encode(&self, (): &(), output: Option<&Out>) -> Result<Vec<u8>, String> {
        output.map_or(Ok(Vec::new()), required(self.0)?.encode)
    }

    fn restore(&self, (): &mut (), _: &[u8]) -> Result<(), String> {
        Ok(())
    }

    fn output(&self, _: &str, _: Option<&str>, data: &[u8]) -> Result<Out, String> {
        (required(self.0)?.read_whole)(data)
    }
}

/// A sub-flow. Its state is the data, and its action is how it ends.
pub struct Flow<S>(MaybeCodec<S>);

impl<S> Kind for Flow<S> {
    const HAS_STEPS: bool = true;

    fn has_serde(&self) -> bool {
        self.0().is_some()
    }
}

impl<S, A: Action> SavedWork<S, A> for Flow<S> {
    fn end(action: &A) -> Result<WorkEnd, String> {
        encode_action_data(action).map(|data| WorkEnd::Done(action.label().to_owned(), data))
    }

    fn encode(&self, state: &S, _: Option<&A>) -> Result<Vec<u8>, String> {
        (required(self.0)?.encode)(state)
    }

    fn restore(&self, state: &mut S, data: &[u8]) -> Result<(), String> {
        *state = (required(self.0)?.read_whole)(data)?;
        Ok(())
    }

    fn output(&self, label: &str, held: Option<&str>, _: &[u8]) -> Result<A, String> {
        decode_action(label, held)
    }
}
