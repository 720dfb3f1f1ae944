//! Saving the result of a branch's `exec`, so that it outlives a wait or a failure beside it.
//!
//! Any node may be a branch, but most are not. So all that a node does for this is to show its input
//! to a [`MaybeBranch`], and the fan-out saves what the node's `post` is to take.

use std::future::poll_fn;
use std::sync::Mutex;

use pocketflow_json::{Identify, KeyScheme, Reading};

use crate::base::{Error, ErrorKind, Halt, Suspension, lock};
use crate::runtime::Scope;
use crate::runtime::hooks::{
    Begun, Inputs, Note, OpenCheckpoint, SavingOption, WorkEnd, WorkKind, WorkShape,
};

pub(crate) type Encoded = (WorkEnd, Result<Vec<u8>, String>);

/// Saves and reads `Out`, the tuple of what a node's `post` takes.
pub struct OutputCodec<Out> {
    pub(crate) encode: fn(&Out) -> Encoded,
    pub(crate) decode: fn(WorkEnd, &[u8]) -> Result<Out, String>,
    pub(crate) reading: Reading,
    pub(crate) keeps_failures: bool,
}

/// It is `()` for a step that is no branch, which then compiles to nothing.
pub trait MaybeBranch: Copy + Send + Sync {
    /// Gives the input back, or halts the work if its result is saved already.
    #[inline]
    fn show<In>(
        self,
        input: In,
        _: Option<Identify<In>>,
        _: bool,
        _: &Scope<'_>,
    ) -> Result<In, Halt> {
        Ok(input)
    }
}

impl MaybeBranch for () {}

/// The checkpoint of one branch.
pub(crate) struct SavedBranch<Out> {
    /// It is `None` if the branch is not saved, or saves its own work.
    codec: Option<OutputCodec<Out>>,
    open: Mutex<Option<Box<OpenCheckpoint>>>,
}

impl<Out> MaybeBranch for &SavedBranch<Out> {
    #[inline]
    fn show<In>(
        self,
        input: In,
        identity: Option<Identify<In>>,
        sees_key: bool,
        scope: &Scope<'_>,
    ) -> Result<In, Halt> {
        let Some(codec) = &self.codec else {
            return Ok(input);
        };
        let identity = &|scheme| identity.ok_or("it is not `Serialize`")?(&input, scheme);
        let open = open(Input { identity, sees_key }, codec.keeps_failures, scope)?;
        let is_saved = open.as_ref().is_some_and(|open| open.saved.is_some());
        *lock(&self.open) = open;
        match is_saved {
            true => Err(Suspension::Delegated.into()),
            false => Ok(scope.check_may_try().map(|()| input)?),
        }
    }
}

fn open(
    mut input: Input<'_>,
    keeps_failures: bool,
    scope: &Scope<'_>,
) -> Result<Option<Box<OpenCheckpoint>>, Halt> {
    let kind = WorkKind {
        shape: WorkShape::Branch,
        saving: SavingOption::Default,
        has_steps: false,
        keeps_failures,
    };
    // A branch's key follows its place, so its work waits for no write.
    let begun = scope.ask_hooks(|hooks| hooks.begin_work(kind, &mut input, scope));
    let open = |begun: Result<Begun, Halt>| begun?.checkpoints.open(0, scope);
    Ok(begun.map(open).transpose()?.map(Box::new))
}

impl<Out> SavedBranch<Out> {
    #[inline]
    pub(crate) fn new(codec: fn() -> Option<OutputCodec<Out>>, scope: &Scope<'_>) -> Self {
        Self {
            codec: scope.progress.and_then(|_| codec()),
            open: Mutex::default(),
        }
    }

    /// Gives the saved result if there is one, and else saves the `result` of the work.
    pub(crate) async fn settle(
        &self,
        result: Result<Out, Halt>,
        scope: &Scope<'_>,
    ) -> Result<Out, Halt> {
        let open = self.codec.as_ref().and_then(|_| lock(&self.open).take());
        let Some((codec, open)) = self.codec.as_ref().zip(open) else {
            return result;
        };
        if let Some((data, Some(end))) = open.saved {
            return Ok((codec.decode)(end, &data).map_err(|cause| unreadable_work(cause, scope))?);
        }
        let output = result?;
        if let Some(progress) = open.progress {
            let (end, data) = (codec.encode)(&output);
            scope.note(Note::WorkDone);
            progress.save_end(Ok(end), data)?;
            poll_fn(|task| progress.poll_saved(task)).await?;
        }
        Ok(output)
    }
}

pub(crate) fn unreadable_work(cause: String, scope: &Scope<'_>) -> Error {
    let what = "cannot read its saved work";
    let error = scope.place.error(ErrorKind::Incompatible, what);
    error.because(cause)
}

struct Input<'a> {
    identity: &'a dyn Fn(KeyScheme) -> Result<Vec<u8>, String>,
    sees_key: bool,
}

const NOT_READ_BACK: &str = "the input of a branch is not read back";

impl Inputs for Input<'_> {
    fn count(&self) -> usize {
        1
    }

    fn identity(&self, _: usize, scheme: KeyScheme) -> Result<Vec<u8>, String> {
        (self.identity)(scheme)
    }

    fn reread(&self, _: &[u8], _: KeyScheme) -> Result<Vec<u8>, String> {
        Err(NOT_READ_BACK.to_owned())
    }

    fn replace(&mut self, _: &[&[u8]]) -> Result<(), String> {
        Err(NOT_READ_BACK.to_owned())
    }

    fn sees_key(&self) -> bool {
        self.sees_key
    }
}
