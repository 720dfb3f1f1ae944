//! `a - Err >> b`: the edge that a node's failure takes.

use std::future::Future;

use pocketflow_json::Saver;

use super::member::{Members, Next, OneMember};
use crate::base::edge_data::{Carried, DataType};
use crate::base::{Error, ErrorKind, Halt};
use crate::node::futures::{OrReady, Then};
use crate::node::outline::{MemberOutline, Outliner, Site};
use crate::node::try_error::FORCED;
use crate::runtime::{Scope, boundary};

/// An `Err` edge to the node numbered `TO`.
pub fn lead_error<X, const TO: usize>(error: Error) -> Next<X> {
    Next::Carrying(TO, Carried::new(Box::new(error), DataType::ERROR))
}

/// One member, and the function from its failure to its `Err` edge.
pub struct WithErrEdge<M, ErrEdge> {
    pub(crate) member: M,
    pub(crate) err_edge: ErrEdge,
}

impl<M, ErrEdge, S: Send, X> Members<S, X> for WithErrEdge<M, ErrEdge>
where
    M: OneMember<S, X>,
    ErrEdge: Fn(Error) -> Next<X> + Send + Sync,
{
    const LEN: usize = 1;
    const HAS_SYNC: bool = false;
    const TAKES_DATA: bool = M::TAKES_DATA;

    type Action = Result<M::Action, Error>;

    fn site(&self, _: usize) -> &'static Site {
        self.member.site(0)
    }

    fn is_step(&self, _: usize) -> bool {
        self.member.is_step(0)
    }

    fn data_for(&self, to: usize) -> Option<DataType> {
        self.member.data_for(to)
    }

    /// An `async` block here would take deeply nested flows past the compiler's recursion limit.
    fn run(
        &self,
        _: usize,
        state: &mut S,
        carried: &mut Option<Carried>,
        scope: &mut Scope<'_>,
        saver: Saver<S>,
    ) -> impl Future<Output = Result<Self::Action, Halt>> + Send {
        scope.place.move_to(self.site(0).name);
        let scope = &*scope;
        let future = match scope.must_fail(false) {
            false => OrReady::work(self.member.run_here(state, carried, scope, saver)),
            true => {
                *carried = None;
                let error = scope.place.error(ErrorKind::Failed, "failed");
                OrReady::ready(Err(error.because(FORCED).into()))
            }
        };
        Then {
            future,
            then: move |result: Result<M::Action, Halt>| match result {
                Ok(action) => Ok(Ok(action)),
                Err(halt) => boundary::end_failed_node(scope, halt.recover()?).map(Err),
            },
        }
    }

    fn note_end(&self, ended: &Self::Action, scope: &Scope<'_>) {
        (ended.iter()).for_each(|action| self.member.note_end(action, scope));
    }

    fn edge(&self, ended: Self::Action) -> Next<X> {
        ended.map_or_else(&self.err_edge, |action| self.member.edge(action))
    }

    fn outline(&self, outliner: &mut Outliner, members: &mut Vec<MemberOutline>) {
        self.member.outline(outliner, members);
    }
}
