//! Flows: run a node, let its action pick the next, repeat.
//!
//! The loops have an arm for each part of the flow's [`Group`]. In an arm of its own, a node's future
//! is built, polled and dropped in a straight line, which the compiler can then mostly remove.

use std::future::Future;

use crate::encoding::Saver;
use crate::error::Error;
use crate::group::Group;
use crate::node::Node;
use crate::outline::{Outline, Outliner, Site, gone};
use crate::scope::Scope;
use crate::track::Track;
use crate::vertex::{Next, Vertices};
use crate::{step, trace};

pub struct Flow<V, const N: usize> {
    pub(crate) sites: &'static [Site; N],
    pub(crate) vertices: V,
}

macro_rules! flow_of_group {
    ($($part:ident $field:tt after [$($earlier:ident)*]),*) => {
        impl<$($part,)* const N: usize> Flow<Group<$($part),*>, N> {
            /// Runs sync nodes from `index` on while the fuel lasts. Outside the future, the loop's
            /// variables stay in registers, and a scope that no node uses is never built.
            #[inline]
            fn sprint<S, X>(&self, mut index: usize, state: &mut S, scope: &mut Scope<'_>) -> Result<Next<X>, Error>
            where
                $($part: Vertices<S, X>,)*
            {
                let (mut visit, last) = (scope.visit(), scope.visit() + u64::from(scope.fuel()));
                // An edge to a later node falls through to its arm.
                let next = 'sprint: loop {
                    if visit >= last {
                        break Next::Node(index);
                    }
                    $(
                        if let Some(place) = place::<N>(index, 0 $(+ $earlier::LEN)*, $part::LEN) {
                            let here = scope.unwatched_sibling(self.name(index), visit);
                            let Some(next) = self.vertices.$field.visit_now(place, state, &here) else {
                                break 'sprint Next::Node(index);
                            };
                            visit += 1;
                            match next? {
                                Next::Node(next) => index = next,
                                end => break 'sprint end,
                            }
                        }
                    )*
                };
                scope.set_fuel(last.saturating_sub(visit) as u32);
                scope.set_visit(visit);
                Ok(next)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($part: Vertices<S, X>,)* S: Send, X, const N: usize> Node<S, X> for Flow<Group<$($part),*>, N> {
            #[inline]
            fn __is_step(&self) -> bool {
                false
            }

            fn __name(&self) -> &'static str {
                ""
            }

            // An `async fn` would hold its arguments twice.
            fn __run(
                &self,
                state: &mut S,
                outer: &Scope<'_>,
                saver: Saver<S>,
            ) -> impl Future<Output = Result<X, Error>> + Send {
                async move {
                    let (mut index, visit) = self.start(outer)?;
                    let mut scope = outer.member(self.name(index), visit);
                    loop {
                        if ($($part::HAS_SYNC)||*) && !trace::is_on() && scope.fuel() > 0 {
                            match self.sprint(index, state, &mut scope)? {
                                Next::Node(next) => index = next,
                                Next::End(action) => return Ok(action),
                            }
                        }
                        if self.vertices.is_step(index) && !scope.spend_fuel() {
                            scope.rename(self.name(index));
                            step::enter(state, &scope, saver, None).await?;
                        }
                        let next = $(
                            if let Some(place) = place::<N>(index, 0 $(+ $earlier::LEN)*, $part::LEN) {
                                scope.rename(self.name(place $(+ $earlier::LEN)*));
                                let picked = self.vertices.$field.visit(place, state, &scope, saver).await?;
                                self.vertices.$field.route(picked)
                            } else
                        )* {
                            unreachable!("an edge leads past the last node")
                        };
                        match next {
                            Next::Node(next) => index = next,
                            Next::End(action) => return Ok(action),
                        }
                        scope.set_visit(scope.visit() + 1);
                    }
                }
            }

            fn __outline(&self, outliner: &mut Outliner) -> Outline {
                let mut members = Vec::with_capacity(N);
                self.vertices.outline(self.sites, outliner, &mut members);
                Outline::Flow(members)
            }
        }
    };
}

flow_of_group!(
    A 0 after [],
    B 1 after [A],
    C 2 after [A B],
    D 3 after [A B C],
    E 4 after [A B C D],
    F 5 after [A B C D E],
    G 6 after [A B C D E F],
    H 7 after [A B C D E F G]
);

impl<V, const N: usize> Flow<V, N> {
    /// With no panic in it, it costs nothing where the name is not used.
    #[inline]
    fn name(&self, index: usize) -> &'static str {
        if index < N {
            self.sites[index].name
        } else {
            ""
        }
    }

    /// The number of the first node to run, and of its visit.
    #[inline]
    fn start(&self, scope: &Scope<'_>) -> Result<(usize, u64), Error> {
        match scope.track().and_then(Track::next_resumed) {
            None => Ok((0, 0)),
            Some((name, visit)) => Ok((find(self.sites, &name, scope)?, visit)),
        }
    }
}

/// Where the node numbered `index` of `N` is in the part with the `len` nodes from `first` on. What
/// follows from the constants is spelled out, since the compiler does not know that `index < N`.
#[inline(always)]
fn place<const N: usize>(index: usize, first: usize, len: usize) -> Option<usize> {
    let is_inside = len > 0 && index >= first && (first + len == N || index < first + len);
    is_inside.then(|| if len == 1 { 0 } else { index - first })
}

#[cold]
fn find(sites: &[Site], name: &str, scope: &Scope<'_>) -> Result<usize, Error> {
    sites
        .iter()
        .position(|site| site.was_saved_as(name))
        .ok_or_else(|| gone(scope.path(), name))
}
