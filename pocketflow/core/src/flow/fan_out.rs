//! Fan-out, `[b, c]`: the branches work at the same time over `&S`, then each `post` has its turn.
//!
//! Together the branches have the phases of one node, so they take their step as any node does.

use std::future::Future;
use std::marker::PhantomData;
use std::pin::{Pin, pin};

use futures_util::FutureExt;
use futures_util::future::{Either, select};
use pocketflow_json::Saver;

use crate::base::{Error, ErrorKind, Halt, Suspension};
use crate::node::branch::{MaybeBranch, SavedBranch};
use crate::node::outline::{Outline, Outliner, Work};
use crate::node::step::{Phases, run_phases};
use crate::node::{Node, outline_of};
use crate::runtime::hooks::SavingOption;
use crate::runtime::{Scope, boundary, trace};

pub struct FanOut<B>(pub(crate) B);

impl<B: Branches<S>, S> Phases<S, (), B::Output> for FanOut<B> {
    fn prep_and_work<'a, Outer: MaybeBranch>(
        &'a self,
        state: &'a S,
        (): (),
        scope: &'a Scope<'a>,
        _: Outer,
    ) -> Result<impl Future<Output = Result<B::Output, Halt>> + Send, Halt> {
        let work = self.0.work(state, scope);
        Ok(work.map(|outputs| Ok(outputs??)))
    }

    fn post(
        &self,
        state: &mut S,
        outputs: B::Output,
        scope: &Scope<'_>,
    ) -> impl Future<Output = Result<(), Halt>> + Send {
        self.0.post(state, outputs, scope)
    }
}

#[diagnostic::do_not_recommend]
impl<B: Branches<S>, S: Send> Node<S> for FanOut<B> {
    fn __name(&self) -> &'static str {
        unreachable!("a fan-out exists only inside a flow, which names it")
    }

    fn __run(
        &self,
        state: &mut S,
        scope: &Scope<'_>,
        _: Saver<S>,
    ) -> impl Future<Output = Result<(), Halt>> + Send {
        // Each branch ends its own step, so the fan-out has none to end.
        run_phases(self, state, (), scope, |_, posted| posted)
    }

    fn __outline(&self, outliner: &mut Outliner) -> Outline {
        let mut branches = Vec::new();
        self.0.outline(outliner, &mut branches);
        Outline::FanOut(branches)
    }
}

/// How the work of some branches has ended. A failure stops the others, and a suspension does not.
type Worked<Out> = Result<Result<Out, Suspension>, Error>;

/// Some of a fan-out's branches: one, or a [`Pair`] of halves.
pub trait Branches<S>: Send + Sync {
    type Output: Send;

    /// `prep` and the work of each.
    fn work(
        &self,
        state: &S,
        scope: &Scope<'_>,
    ) -> impl Future<Output = Worked<Self::Output>> + Send;

    fn post(
        &self,
        state: &mut S,
        output: Self::Output,
        scope: &Scope<'_>,
    ) -> impl Future<Output = Result<(), Halt>> + Send;

    fn outline(&self, outliner: &mut Outliner, branches: &mut Vec<(&'static str, Outline)>);
}

pub struct Branch<N, Out> {
    pub(crate) name: &'static str,
    pub(crate) node: N,
    pub(crate) output: PhantomData<fn(Out)>,
}

impl<N: Phases<S, (), Out> + Node<S>, S: Send + Sync, Out: Send> Branches<S> for Branch<N, Out> {
    type Output = Out;

    async fn work(&self, state: &S, scope: &Scope<'_>) -> Worked<Out> {
        let scope = scope.branch(self.name);
        if let Err(closing) = scope.check_not_closing() {
            return Ok(Err(closing));
        }
        let is_saved = || is_saved(&outline_of(self.name, &self.node, &mut Outliner::default()));
        if (scope.progress).is_some_and(|progress| !progress.runs_branch(self.name, &is_saved)) {
            return Ok(Err(Suspension::Delegated));
        }
        let work = async {
            // An earlier branch may have spent the budget without waiting.
            scope.check_may_begin_work()?;
            let saved = SavedBranch::new(N::output_codec, &scope);
            let result = 'work: {
                let work = match self.node.prep_and_work(state, (), &scope, &saved) {
                    Ok(work) => work,
                    Err(halt) => break 'work Err(halt),
                };
                work.await
            };
            saved.settle(result, &scope).await
        };
        let result = trace::node(&scope, work).await;
        scope.note_result(&result);
        match result {
            Ok(output) => Ok(Ok(output)),
            Err(Halt::Suspended(reason)) => Ok(Err(reason)),
            Err(Halt::Failed(error)) => Err(error),
        }
    }

    async fn post(&self, state: &mut S, output: Out, scope: &Scope<'_>) -> Result<(), Halt> {
        let scope = scope.branch(self.name);
        let post = async { self.node.post(state, output, &scope).await };
        boundary::end_step(&scope, trace::node(&scope, post).await)
    }

    fn outline(&self, outliner: &mut Outliner, branches: &mut Vec<(&'static str, Outline)>) {
        let mut outline = outline_of(self.name, &self.node, outliner);
        if let (Outline::Step { saves, .. }, Some(codec)) = (&mut outline, N::output_codec()) {
            saves.output = Some(codec.reading);
        }
        branches.push((self.name, outline));
    }
}

/// Whether a stored run keeps what this branch has done while another branch waits.
fn is_saved(branch: &Outline) -> bool {
    !matches!(branch, Outline::Step { saves, work, .. }
        if saves.option == SavingOption::Repeatable || matches!(work, Work::None))
}

/// Lets the `others` save what they have, before they are dropped on account of `error`. If that
/// is the budget or a refused answer, their tries in flight are paid for, and so they finish first.
async fn abandon<T>(
    others: Pin<&mut impl Future<Output = Result<T, Error>>>,
    error: Error,
    scope: &Scope<'_>,
) -> Error {
    if error.is_provisional() {
        let failure = others.await.err().filter(|other| !other.is_provisional());
        return failure.unwrap_or(error);
    } else if error.kind() == ErrorKind::OverBudget || scope.is_refusal(&error) {
        let _ = others.await;
    } else {
        scope.last_poll(others);
    }
    error
}

pub struct Pair<L, R>(pub L, pub R);

impl<L: Branches<S>, R: Branches<S>, S: Send + Sync> Branches<S> for Pair<L, R> {
    type Output = (L::Output, R::Output);

    async fn work(&self, state: &S, scope: &Scope<'_>) -> Worked<Self::Output> {
        let (left, right) = (
            pin!(self.0.work(state, scope)),
            pin!(self.1.work(state, scope)),
        );
        let both = scope.strands(1);
        let first = select(left, right).await;
        drop(both);
        let (left, right) = match first {
            Either::Left((Ok(left), right)) => (left, right.await?),
            Either::Right((Ok(right), left)) => (left.await?, right),
            Either::Left((Err(error), right)) => return Err(abandon(right, error, scope).await),
            Either::Right((Err(error), left)) => return Err(abandon(left, error, scope).await),
        };
        Ok(match (left, right) {
            (Ok(left), Ok(right)) => Ok((left, right)),
            (Err(left), Err(right)) => Err(left.max(right)),
            (Err(reason), Ok(_)) | (Ok(_), Err(reason)) => Err(reason),
        })
    }

    async fn post(
        &self,
        state: &mut S,
        (left, right): Self::Output,
        scope: &Scope<'_>,
    ) -> Result<(), Halt> {
        self.0.post(state, left, scope).await?;
        self.1.post(state, right, scope).await
    }

    fn outline(&self, outliner: &mut Outliner, branches: &mut Vec<(&'static str, Outline)>) {
        self.0.outline(outliner, branches);
        self.1.outline(outliner, branches);
    }
}
