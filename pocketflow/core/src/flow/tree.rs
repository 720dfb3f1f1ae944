//! Holds a flow's members by value, in a tree with eight parts at each level.
//!
//! Finding a member by its number compiles to a `match`. The tree is wide because the compiler's
//! recursion limit counts every level of a future's type, across all the flows that are nested.

use std::convert::Infallible;
use std::future::{Future, pending};
use std::pin::Pin;
use std::task::{Context, Poll};

use pocketflow_json::Saver;

use super::member::{Members, Next};
use crate::base::Halt;
use crate::base::edge_data::{Carried, DataType};
use crate::node::outline::{MemberOutline, Outliner, Site};
use crate::runtime::Scope;

macro_rules! tree {
    ($($part:ident $output:ident $field:tt),*) => {
        /// Each part is a member, a smaller tree, or `()`. The members are numbered from the left.
        pub struct Tree<$($part),*>($(pub $part),*);

        impl<$($part),*> Tree<$($part),*> {
            /// The part that holds the member numbered `index`, and the member's number within it.
            ///
            /// The compiler does not know that there is such a member, so what follows from that is
            /// spelled out: the last part in use needs no test, and a part of one has only number 0.
            #[inline(always)]
            pub(super) fn locate<S, X>(&self, mut index: usize) -> (usize, usize)
            where
                $($part: Members<S, X>,)*
            {
                let (lengths, mut part) = ([$($part::LEN,)* 0], 0);
                while lengths[part + 1] > 0 && index >= lengths[part] {
                    index -= lengths[part];
                    part += 1;
                }
                (part, if lengths[part] == 1 { 0 } else { index })
            }
        }

        pin_project_lite::pin_project! {
            /// The future of one part of a tree, and then its output.
            #[project = Projected]
            pub enum OneOf<$($part),*> {
                $($part { #[pin] value: $part }),*
            }
        }

        impl<$($part: Future<Output = Result<$output, Halt>>, $output),*> Future for OneOf<$($part),*> {
            type Output = Result<OneOf<$($output),*>, Halt>;

            #[inline]
            fn poll(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Self::Output> {
                match self.project() {
                    $(Projected::$part { value } => value.poll(task).map_ok(|value| OneOf::$part { value }),)*
                }
            }
        }

        impl<$($part: Members<S, X>,)* S, X> Members<S, X> for Tree<$($part),*> {
            const LEN: usize = 0 $(+ $part::LEN)*;
            const HAS_SYNC: bool = $($part::HAS_SYNC)||*;
            const TAKES_DATA: bool = $($part::TAKES_DATA)||*;

            type Action = OneOf<$($part::Action),*>;

            #[inline]
            fn site(&self, index: usize) -> &'static Site {
                $(
                    let Some(index) = index.checked_sub($part::LEN) else {
                        return self.$field.site(index);
                    };
                )*
                past_the_end(index)
            }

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
            fn takes_data(&self, index: usize) -> bool {
                $(
                    let Some(index) = index.checked_sub($part::LEN) else {
                        return self.$field.takes_data(index);
                    };
                )*
                let _ = index;
                false
            }

            fn data_for(&self, to: usize) -> Option<DataType> {
                DataType::among([$(self.$field.data_for(to)),*])
            }

            #[inline]
            fn run(
                &self,
                index: usize,
                state: &mut S,
                carried: &mut Option<Carried>,
                scope: &mut Scope<'_>, saver: Saver<S>
            ) -> impl Future<Output = Result<Self::Action, Halt>> + Send {
                $(
                    let Some(index) = index.checked_sub($part::LEN) else {
                        return apart(|| OneOf::$part { value: self.$field.run(index, state, carried, scope, saver) });
                    };
                )*
                past_the_end(index)
            }

            #[inline]
            fn run_sync(&self, index: usize, state: &mut S, scope: &mut Scope<'_>) -> Option<Result<Next<X>, Halt>> {
                $(
                    let Some(index) = index.checked_sub($part::LEN) else {
                        return self.$field.run_sync(index, state, scope);
                    };
                )*
                past_the_end(index)
            }

            #[inline]
            fn note_end(&self, action: &Self::Action, scope: &Scope<'_>) {
                match action {
                    $(OneOf::$part { value } => self.$field.note_end(value, scope),)*
                }
            }

            #[inline]
            fn edge(&self, action: Self::Action) -> Next<X> {
                match action {
                    $(OneOf::$part { value } => self.$field.edge(value),)*
                }
            }

            fn outline(&self, outliner: &mut Outliner, members: &mut Vec<MemberOutline>) {
                $(self.$field.outline(outliner, members);)*
            }
        }
    };
}

tree!(A OutA 0, B OutB 1, C OutC 2, D OutD 3, E OutE 4, F OutF 5, G OutG 6, H OutH 7);

/// Runs `$body` with the part of `$tree` that holds the member numbered `$index`, and the member's
/// number within that part. It is a macro because each part has a type of its own.
macro_rules! with_part {
    ($tree:expr, $index:expr, |$part:ident, $at:ident| $body:block) => {
        with_part!($tree, $index, |$part, $at| $body, 0 1 2 3 4 5 6)
    };
    ($tree:expr, $index:expr, |$part:ident, $at:ident| $body:block, $($field:tt)*) => {{
        let (field, $at) = $tree.locate::<S, X>($index);
        match field {
            $($field => { let $part = &$tree.$field; $body })*
            _ => { let $part = &$tree.7; $body }
        }
    }};
}

pub(super) use with_part;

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

/// Fills the unused parts of a tree.
impl<S, X> Members<S, X> for () {
    const LEN: usize = 0;
    const HAS_SYNC: bool = false;

    type Action = Infallible;

    fn site(&self, index: usize) -> &'static Site {
        past_the_end(index)
    }

    fn is_step(&self, _: usize) -> bool {
        true
    }

    fn data_for(&self, _: usize) -> Option<DataType> {
        None
    }

    #[inline]
    fn run(
        &self,
        _: usize,
        _: &mut S,
        _: &mut Option<Carried>,
        _: &mut Scope<'_>,
        _: Saver<S>,
    ) -> impl Future<Output = Result<Infallible, Halt>> + Send {
        pending()
    }

    fn edge(&self, action: Infallible) -> Next<X> {
        match action {}
    }

    fn outline(&self, _: &mut Outliner, _: &mut Vec<MemberOutline>) {}
}
