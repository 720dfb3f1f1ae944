//! `a - Signal("name") >> b`: the edges by which a signal interrupts a node.
//!
//! Which signal counts, and when, is up to a [`Listener`] from the run's hooks. A plain run has none.

use std::future::{Future, poll_fn};
use std::pin::pin;
use std::task::Poll;

use futures_util::FutureExt;
use futures_util::future::{Either, select};
use pocketflow_json::Saver;

use super::member::{Members, Next};
use crate::base::edge_data::{Carried, DataType};
use crate::base::{ErrorKind, Halt, Suspension};
use crate::node::outline::{MemberOutline, Outliner, SignalEdge, Site};
use crate::runtime::hooks::{Heard, Listener};
use crate::runtime::{Monitor, Scope, boundary, last_poll};

/// One member, the type on each of its `Signal` edges, and the function from an edge's number to its end.
pub struct WithSignalEdges<M, Edges, const N: usize> {
    pub(crate) member: M,
    pub(crate) data: [Option<DataType>; N],
    pub(crate) edges: Edges,
}

impl<M, Edges, const N: usize> WithSignalEdges<M, Edges, N> {
    fn edges_at(&self, site: &'static Site) -> [SignalEdge; N] {
        std::array::from_fn(|number| SignalEdge {
            site: &site.on_signal[number],
            data: self.data[number],
        })
    }
}

impl<M, Edges, const N: usize, S: Send, X> Members<S, X> for WithSignalEdges<M, Edges, N>
where
    M: Members<S, X, Action: Send>,
    Edges: Fn(usize) -> Next<X> + Send + Sync,
{
    const LEN: usize = 1;
    const HAS_SYNC: bool = false;
    const TAKES_DATA: bool = M::TAKES_DATA;

    /// The member's own action, or else the number of an edge and what that carries.
    type Action = Result<M::Action, (usize, Option<Carried>)>;

    fn site(&self, _: usize) -> &'static Site {
        self.member.site(0)
    }

    /// It begins the member's step itself, once it is listening.
    fn is_step(&self, _: usize) -> bool {
        false
    }

    fn data_for(&self, to: usize) -> Option<DataType> {
        SignalEdge::data_for(&self.edges_at(self.site(0)), to).or(self.member.data_for(to))
    }

    #[expect(
        clippy::manual_async_fn,
        reason = "an `async fn` would hold its arguments twice"
    )]
    fn run(
        &self,
        _: usize,
        state: &mut S,
        carried: &mut Option<Carried>,
        scope: &mut Scope<'_>,
        saver: Saver<S>,
    ) -> impl Future<Output = Result<Self::Action, Halt>> + Send {
        async move {
            let site = self.site(0);
            scope.place.move_to(site.name);
            let listener = scope.listen(|| self.edges_at(site).map(Heard::from).to_vec());
            let listening = listener.as_deref().zip(scope.monitor);
            let ended = {
                let work = pin!(async {
                    if self.member.is_step(0) && boundary::must_begin(scope) {
                        boundary::begin_step(state, scope, saver, site.branches, carried.as_ref())
                            .await?;
                    }
                    self.member.run(0, state, carried, scope, saver).await
                });
                let Some((listener, monitor)) = listening else {
                    return work.await.map(Ok);
                };
                match select(work, listener.until_dropped()).await {
                    Either::Left((ended, _)) => ended,
                    Either::Right(((), work)) => match last_poll(monitor, work) {
                        Poll::Ready(ended) => ended,
                        Poll::Pending => Err(Suspension::Closing.into()),
                    },
                }
            };
            let (listener, monitor) = listening.expect("the work has been given a listener");
            let Some((number, json)) =
                settle(ended.as_ref().err(), listener, monitor, scope).await?
            else {
                return ended.map(Ok);
            };
            // The member may never have begun, and so not have taken its data.
            *carried = None;
            let edge = self.edges_at(site)[number];
            boundary::end_interrupted_node(scope, edge.label(), &json);
            let data = edge
                .data
                .map(|data| Carried::of_signal(json, data))
                .transpose();
            let data = data.map_err(|cause| {
                let error = scope
                    .place
                    .error(ErrorKind::Incompatible, "cannot read its signal");
                error.because(cause)
            })?;
            Ok(Err((number, data)))
        }
    }

    fn note_end(&self, ended: &Self::Action, scope: &Scope<'_>) {
        (ended.iter()).for_each(|action| self.member.note_end(action, scope));
    }

    fn edge(&self, ended: Self::Action) -> Next<X> {
        match ended.map_err(|(number, data)| ((self.edges)(number), data)) {
            Ok(action) => self.member.edge(action),
            Err((Next::Node(to), Some(data))) => Next::Carrying(to, data),
            Err((next, _)) => next,
        }
    }

    fn outline(&self, outliner: &mut Outliner, members: &mut Vec<MemberOutline>) {
        self.member.outline(outliner, members);
        if let Some(member) = members.last_mut() {
            member.signal_edges = self.edges_at(member.site).to_vec();
        }
    }
}

impl From<SignalEdge> for Heard {
    fn from(edge: SignalEdge) -> Self {
        Self {
            name: edge.site.name,
            label: edge.label(),
            decoder: edge.decoder(),
        }
    }
}

/// Takes the signal that has interrupted the member, if one has. The member has ended with any
/// `halt`, or been dropped.
async fn settle(
    halt: Option<&Halt>,
    listener: &dyn Listener,
    monitor: &Monitor,
    scope: &Scope<'_>,
) -> Result<Option<(usize, String)>, Halt> {
    match halt {
        None => {
            // A run that is being stopped must still get to save this step.
            let mut look = listener.look_again();
            poll_fn(|task| match monitor.is_closing() {
                true => Poll::Ready(()),
                false => look.poll_unpin(task),
            })
            .await;
        }
        Some(Halt::Failed(error)) if error.kind() != ErrorKind::BadAnswer => return Ok(None),
        Some(Halt::Suspended(_)) if listener.is_interrupted() => {}
        Some(_) => {
            listener.wait_on();
            return Ok(None);
        }
    }
    if !listener.is_interrupted() {
        return Ok(None);
    }
    scope.check_not_closing()?;
    if let Some(progress) = scope.progress {
        poll_fn(|task| progress.poll_saved(task)).await?;
    }
    Ok(Some(listener.take().await?))
}
