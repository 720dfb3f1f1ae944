//! A start or a signal that its caller will commit, in a transaction of their own.

#![cfg_attr(not(feature = "postgres"), expect(dead_code))]

use std::collections::BTreeSet;

use super::run::Versioned;
use crate::rules::{Marks, RunName, Signal};
use crate::saved::Stage;

pub(crate) struct Submission {
    pub(crate) run: RunName,
    /// The run to make, unless it exists.
    pub(crate) start: Option<NewRun>,
    /// With the names of the nodes that take it. A run that is paused in one of those becomes ready.
    pub(crate) signal: Option<(Signal, BTreeSet<String>)>,
}

pub(crate) struct NewRun {
    pub(crate) stage: Stage,
    pub(crate) state: Versioned,
    pub(crate) marks: Marks,
}
