//! Fan-out, `[b, c]`: the branches work at the same time over `&S`, then each `post` has its turn.

use std::future::Future;
use std::marker::PhantomData;

use futures_util::TryFutureExt;
use futures_util::future::try_join;

use crate::check::label::Pair;
use crate::encoding::Saver;
use crate::error::Error;
use crate::node::Node;
use crate::outline::{Outline, Outliner};
use crate::scope::Scope;
use crate::step::{self, Phases};
use crate::trace;

/// Some of a fan-out's branches: one, or a [`Pair`] of halves.
pub trait Branches<S>: Send + Sync {
    type Carried: Send;

    /// `None` if a branch has paused at a gate. The others still do their work.
    fn work(
        &self,
        state: &S,
        scope: &Scope<'_>,
    ) -> impl Future<Output = Result<Option<Self::Carried>, Error>> + Send;

    fn post(
        &self,
        state: &mut S,
        carried: Self::Carried,
        scope: &Scope<'_>,
    ) -> impl Future<Output = Result<(), Error>> + Send;

    fn outline(&self, outliner: &mut Outliner, branches: &mut Vec<(&'static str, Outline)>);
}

pub struct Branch<N, C> {
    pub(crate) name: &'static str,
    pub(crate) node: N,
    pub(crate) carried: PhantomData<fn(C)>,
}

impl<N: Phases<S, (), C> + Node<S>, S: Send + Sync, C: Send> Branches<S> for Branch<N, C> {
    type Carried = C;

    async fn work(&self, state: &S, scope: &Scope<'_>) -> Result<Option<C>, Error> {
        let scope = scope.sibling(self.name);
        #[cfg(feature = "__remote")]
        if crate::remote::Share::of(&scope)
            .is_some_and(|share| share.holds_back(|| Outliner::default().of(self.name, &self.node)))
        {
            return Ok(None);
        }
        match trace::node(&scope, async { self.node.work(state, &scope).await }).await {
            Err(error) if error.is_pause() => Ok(None),
            result => result.map(Some),
        }
    }

    async fn post(&self, state: &mut S, carried: C, scope: &Scope<'_>) -> Result<(), Error> {
        let scope = scope.sibling(self.name);
        trace::node(&scope, async {
            self.node.post(state, carried, &scope).await
        })
        .await?;
        step::finish(&scope, &())
    }

    fn outline(&self, outliner: &mut Outliner, branches: &mut Vec<(&'static str, Outline)>) {
        branches.push((self.name, outliner.of(self.name, &self.node)));
    }
}

impl<L: Branches<S>, R: Branches<S>, S: Send> Branches<S> for Pair<L, R> {
    type Carried = (L::Carried, R::Carried);

    fn work(
        &self,
        state: &S,
        scope: &Scope<'_>,
    ) -> impl Future<Output = Result<Option<Self::Carried>, Error>> + Send {
        try_join(self.0.work(state, scope), self.1.work(state, scope))
            .map_ok(|(left, right)| left.zip(right))
    }

    async fn post(
        &self,
        state: &mut S,
        (left, right): Self::Carried,
        scope: &Scope<'_>,
    ) -> Result<(), Error> {
        self.0.post(state, left, scope).await?;
        self.1.post(state, right, scope).await
    }

    fn outline(&self, outliner: &mut Outliner, branches: &mut Vec<(&'static str, Outline)>) {
        self.0.outline(outliner, branches);
        self.1.outline(outliner, branches);
    }
}

pub struct FanOut<B> {
    pub(crate) names: &'static [&'static str],
    pub(crate) branches: B,
}

#[diagnostic::do_not_recommend]
impl<B: Branches<S>, S: Send> Node<S> for FanOut<B> {
    #[inline]
    fn __is_step(&self) -> bool {
        false
    }

    fn __name(&self) -> &'static str {
        unreachable!("a fan-out exists only inside a flow, which names it")
    }

    async fn __run(&self, state: &mut S, scope: &Scope<'_>, saver: Saver<S>) -> Result<(), Error> {
        step::enter(state, scope, saver, Some(self.names)).await?;
        let carried = self
            .branches
            .work(state, scope)
            .await
            .map_err(|error| scope.report(error))?;
        scope.check_halt()?;
        let carried = carried.ok_or_else(Error::pause)?;
        self.branches
            .post(state, carried, scope)
            .await
            .map_err(|error| scope.report(error))
    }

    fn __outline(&self, outliner: &mut Outliner) -> Outline {
        let mut branches = Vec::new();
        self.branches.outline(outliner, &mut branches);
        Outline::FanOut(branches)
    }
}
