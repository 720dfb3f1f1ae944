//! The loop of a flow: run a node, let its action pick the next, and repeat.
//!
//! `flow!` numbers the nodes from 0, which is the first to run. Each becomes a member: the node,
//! with a function from its action to the number of the next node, or to the end of the flow.

use std::future::Future;

use pocketflow_json::Saver;

use super::member::{Members, Next};
use super::sync_loop::run_sync_nodes;
use super::tree::{Tree, with_part};
use crate::base::Halt;
use crate::base::edge_data::Carried;
use crate::node::Node;
use crate::node::outline::{Outline, Outliner};
use crate::runtime::Scope;
use crate::runtime::boundary::{self, missing_node, unreadable_data};

/// What `flow!` builds: its nodes and their edges, in a [`Tree`] with the parts `A` to `H`. A part is
/// one node, or in a flow of more than eight, a further tree.
pub struct Flow<T> {
    pub(crate) members: T,
}

#[diagnostic::do_not_recommend]
impl<A, B, C, D, E, F, G, H, S: Send, X> Node<S, X> for Flow<Tree<A, B, C, D, E, F, G, H>>
where
    A: Members<S, X>,
    B: Members<S, X>,
    C: Members<S, X>,
    D: Members<S, X>,
    E: Members<S, X>,
    F: Members<S, X>,
    G: Members<S, X>,
    H: Members<S, X>,
{
    #[expect(
        clippy::manual_async_fn,
        reason = "an `async fn` would hold its arguments twice"
    )]
    fn __run(
        &self,
        state: &mut S,
        outer: &Scope<'_>,
        saver: Saver<S>,
    ) -> impl Future<Output = Result<X, Halt>> + Send {
        async move {
            // The data that the next node takes from its edge, if it takes any.
            let mut carried = None;
            let (first, visit) = first_node(&self.members, &mut carried, outer)?;
            // As a `u32`, it shares a word with the future's own tag.
            let mut index = first as u32;
            let mut scope = outer.member("", visit);
            loop {
                // A shortcut for a plain run with no options. In any other, it runs no node.
                match run_sync_nodes(&self.members, index as usize, state, &mut scope)? {
                    Next::Node(next) => index = next as u32,
                    Next::Carrying(next, data) => {
                        index = carry(&self.members, data, next, &mut carried) as u32
                    }
                    Next::End(action) => return Ok(action),
                }

                // Between two steps, a run may have to count, tell, yield or save.
                if self.members.is_step(index as usize) && boundary::must_begin(&scope) {
                    let site = self.members.site(index as usize);
                    scope.place.move_to(site.name);
                    boundary::begin_step(state, &scope, saver, site.branches, carried.as_ref())
                        .await?;
                }

                // Run the node, and let its action pick an edge.
                let next = with_part!(self.members, index as usize, |part, at| {
                    let action = part.run(at, state, &mut carried, &mut scope, saver).await?;
                    part.note_end(&action, &scope);
                    part.edge(action)
                });
                match next {
                    Next::Node(next) => index = next as u32,
                    Next::Carrying(next, data) => {
                        index = carry(&self.members, data, next, &mut carried) as u32
                    }
                    Next::End(action) => return Ok(action),
                }
                scope.place.count_visits(1);
            }
        }
    }

    #[inline]
    fn __is_step(&self) -> bool {
        false
    }

    fn __name(&self) -> &'static str {
        ""
    }

    fn __outline(&self, outliner: &mut Outliner) -> Outline {
        let mut members = Vec::new();
        self.members.outline(outliner, &mut members);
        Outline::Flow(members)
    }
}

/// Keeps `data` for the node numbered `to`, or drops it if that node takes none. Gives `to`.
#[inline]
fn carry<T: Members<S, X>, S, X>(
    members: &T,
    data: Carried,
    to: usize,
    carried: &mut Option<Carried>,
) -> usize {
    if T::TAKES_DATA && members.takes_data(to) {
        *carried = Some(data);
    }
    to
}

/// The number of the node to begin with, and how many nodes have run before it. Both are 0, unless
/// the run is being resumed. Any data that was saved for that node is put in `carried`.
#[inline]
fn first_node<T: Members<S, X>, S, X>(
    members: &T,
    carried: &mut Option<Carried>,
    scope: &Scope<'_>,
) -> Result<(usize, u64), Halt> {
    let resumed =
        (scope.progress).and_then(|progress| Some((progress, progress.take_resume_point()?)));
    let Some((progress, (name, visit))) = resumed else {
        return Ok((0, 0));
    };
    let path = || scope.place.node_path().with_name(&name);
    let index = (0..T::LEN).find(|&index| members.site(index).was_saved_as(&name));
    let index = index.ok_or_else(|| missing_node(&path()))?;
    if T::TAKES_DATA
        && members.takes_data(index)
        && let Some(data_type) = members.data_for(index)
    {
        let data = data_type.read_whole(progress.take_resume_data().as_deref());
        let data = data.map_err(|cause| unreadable_data(&path(), cause))?;
        *carried = Some(Carried::new(data, data_type));
    }
    Ok((index, visit))
}
