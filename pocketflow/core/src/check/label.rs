//! Checks that every action of a node has an edge. `base::label` has the labels themselves.

use crate::base::Action;
use crate::base::label::KnownLabel;
use crate::flow::Pair;

#[inline]
pub fn label_id<A: Action>(action: &A) -> u64 {
    action.__id()
}

/// A tree of labels that holds `ID`, at the place that `At` describes.
pub trait Contains<const ID: u64, At> {}

impl<const ID: u64, Data> Contains<ID, ()> for KnownLabel<ID, Data> {}
impl<const ID: u64, L: Contains<ID, At>, R, At> Contains<ID, Pair<At, ()>> for Pair<L, R> {}
impl<const ID: u64, L, R: Contains<ID, At>, At> Contains<ID, (At,)> for Pair<L, R> {}
