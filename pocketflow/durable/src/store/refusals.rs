//! The requests that any store refuses, in the same words.

use pocketflow_core::base::{Error, ErrorKind};

use super::fault::Fault;
use crate::rules::RunName;

pub(super) fn not_found(run: &RunName) -> Fault {
    run.error(ErrorKind::NotFound, "does not exist").into()
}

pub(super) fn no_step(run: &RunName, number: u64, first_kept: u64) -> Fault {
    let mut what = format!("has no step {number}");
    if number < first_kept {
        what += &format!("; `keep_steps` has removed those before step {first_kept}");
    }
    run.error(ErrorKind::NotFound, what).into()
}

pub(super) fn exists(run: &RunName) -> Fault {
    run.error(ErrorKind::AlreadyExists, "already exists").into()
}

pub(super) fn lost() -> Fault {
    Fault::broken(
        "this driver has lost its run, which was taken over, deleted, or set back by a failover",
    )
}

/// What a driver's write gives once its run is cancelled.
pub(super) fn was_cancelled() -> Error {
    Error::of(ErrorKind::Cancelled, "the run was cancelled")
}
