//! Nodes that take data from the edge that leads to them.
//!
//! They are no `Node`s, since they cannot run alone. Only `flow!` can give them what they take.

use std::future::Future;
use std::sync::Arc;

use super::outline::{Outline, Outliner};
use crate::base::Error;
use crate::runtime::Scope;

/// A node over state `S` that takes a `T`, and ends with action `A`. It is always one step.
pub trait DataNode<S, A, T>: Send + Sync {
    fn run_with(
        &self,
        state: &mut S,
        data: T,
        scope: &Scope<'_>,
    ) -> impl Future<Output = Result<A, Error>> + Send;

    fn __outline(&self, outliner: &mut Outliner) -> Outline;
}

macro_rules! forward_data_node {
    ($($pointer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<N: DataNode<S, A, T>, S, A, T> DataNode<S, A, T> for $pointer {
            fn run_with(&self, state: &mut S, data: T, scope: &Scope<'_>)
            -> impl Future<Output = Result<A, Error>> + Send {
                N::run_with(self, state, data, scope)
            }

            fn __outline(&self, outliner: &mut Outliner) -> Outline {
                N::__outline(self, outliner)
            }
        }
    )*};
}

forward_data_node!(&N, Box<N>, Arc<N>);
