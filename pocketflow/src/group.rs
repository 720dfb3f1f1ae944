//! Holds a flow's nodes as a tree with eight to a branch.
//!
//! Finding a node by its number compiles to a `match`. The tree is wide because the compiler's
//! recursion limit counts every level of a future's type, across all the flows that are nested.

use std::convert::Infallible;
use std::future::{Future, pending};
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::encoding::Saver;
use crate::error::Error;
use crate::outline::{Member, Outliner, Site};
use crate::scope::Scope;
use crate::vertex::{Next, Vertices};

macro_rules! group {
    ($($part:ident $output:ident $field:tt),*) => {
        pub struct Group<$($part),*>($(pub $part),*);

        pin_project_lite::pin_project! {
            /// The future of one part of a group, and then its output.
            #[project = Projected]
            pub enum OneOf<$($part),*> {
                $($part { #[pin] value: $part }),*
            }
        }

        impl<$($part: Future<Output = Result<$output, Error>>, $output),*> Future for OneOf<$($part),*> {
            type Output = Result<OneOf<$($output),*>, Error>;

            #[inline]
            fn poll(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Self::Output> {
                match self.project() {
                    $(Projected::$part { value } => value.poll(task).map_ok(|value| OneOf::$part { value }),)*
                }
            }
        }

        impl<$($part: Vertices<S, X>,)* S, X> Vertices<S, X> for Group<$($part),*> {
            const LEN: usize = 0 $(+ $part::LEN)*;
            const HAS_SYNC: bool = $($part::HAS_SYNC)||*;

            type Picked = OneOf<$($part::Picked),*>;

            #[inline]
            fn is_step(&self, index: usize) -> bool {
                $(
                    let Some(index) = index.checked_sub($part::LEN) else {
                        return self.$field.is_step(index);
                    };
                )*
                let _ = index;
                true
            }

            #[inline]
            fn visit(
                &self,
                index: usize,
                state: &mut S,
                scope: &Scope<'_>, saver: Saver<S>
            ) -> impl Future<Output = Result<Self::Picked, Error>> + Send {
                $(
                    let Some(index) = index.checked_sub($part::LEN) else {
                        return apart(|| OneOf::$part { value: self.$field.visit(index, state, scope, saver) });
                    };
                )*
                past_the_end(index)
            }

            #[inline]
            fn visit_now(&self, index: usize, state: &mut S, scope: &Scope<'_>) -> Option<Result<Next<X>, Error>> {
                $(
                    let Some(index) = index.checked_sub($part::LEN) else {
                        return self.$field.visit_now(index, state, scope);
                    };
                )*
                past_the_end(index)
            }

            #[inline]
            fn route(&self, picked: Self::Picked) -> Next<X> {
                match picked {
                    $(OneOf::$part { value } => self.$field.route(value),)*
                }
            }

            fn outline(&self, sites: &'static [Site], outliner: &mut Outliner, members: &mut Vec<Member>) {
                $(self.$field.outline(sites, outliner, members);)*
            }
        }
    };
}

group!(A OutA 0, B OutB 1, C OutC 2, D OutD 3, E OutE 4, F OutF 5, G OutG 6, H OutH 7);

#[cold]
fn past_the_end(index: usize) -> ! {
    unreachable!("an edge leads {index} past the last node")
}

/// Builds a value in a stack frame of its own. A debug build would otherwise keep room for all
/// eight futures at once.
#[inline]
fn apart<T>(build: impl FnOnce() -> T) -> T {
    build()
}

/// Fills the unused parts of a group.
impl<S, X> Vertices<S, X> for () {
    const LEN: usize = 0;
    const HAS_SYNC: bool = false;

    type Picked = Infallible;

    fn is_step(&self, _: usize) -> bool {
        true
    }

    #[inline]
    fn visit(
        &self,
        _: usize,
        _: &mut S,
        _: &Scope<'_>,
        _: Saver<S>,
    ) -> impl Future<Output = Result<Infallible, Error>> + Send {
        pending()
    }

    fn visit_now(&self, _: usize, _: &mut S, _: &Scope<'_>) -> Option<Result<Next<X>, Error>> {
        None
    }

    fn route(&self, picked: Infallible) -> Next<X> {
        match picked {}
    }

    fn outline(&self, _: &'static [Site], _: &mut Outliner, _: &mut Vec<Member>) {}
}
