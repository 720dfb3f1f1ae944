//! Cancelling all the runs that a query finds, a page at a time, so that a page shares its commits.

use std::sync::Arc;

use futures_util::future::join_all;
use pocketflow_core::base::{Error, ErrorKind};

use crate::backend::{Backend, Query};
use crate::rules::Condition::{Failed, Paused, Ready, Running};
use crate::rules::{Command, RunName, Verdict};

const RUNS_PER_PAGE: usize = 256;

pub(crate) async fn cancel_found(store: &dyn Backend, mut query: Query) -> Result<usize, Error> {
    let cancellable = [Running, Ready, Paused, Failed].into_iter();
    query.conditions = cancellable.filter(|it| query.wants(*it)).collect();
    // A query with no conditions would find every run.
    if query.conditions.is_empty() {
        return Ok(0);
    }
    let command = Command::CancelFound(Arc::new(query.filter()));
    let (mut left, mut cancelled) = (query.limit.unwrap_or(usize::MAX), 0);
    let mut still_driven = Vec::new();
    while left > 0 {
        let wanted = left.min(RUNS_PER_PAGE);
        query.limit = Some(wanted);
        let page = store.find(query.clone()).await?;
        // A short page is the last, so that runs which keep coming do not keep this going.
        left = if page.len() < wanted {
            0
        } else {
            left - wanted
        };
        query.after = page.last().and_then(|last| last.cursor.parse().ok());
        let replies = page.into_iter().map(|info| {
            let (flow, id) = (Arc::clone(&query.flow), info.id.into());
            let run = RunName { flow, id };
            (store.command(run.clone(), command.clone()), run)
        });
        for (reply, run) in Vec::from_iter(replies) {
            match reply.await {
                Ok(verdict) => {
                    cancelled += 1;
                    still_driven.extend((verdict == Verdict::StillDriven).then_some(run));
                }
                Err(error) if matches!(error.kind(), ErrorKind::NotAsked | ErrorKind::NotFound) => {
                }
                Err(error) => return Err(error),
            }
        }
    }
    let waits = still_driven.into_iter().map(|run| store.until_let_go(run));
    let let_go: Result<(), Error> = join_all(waits).await.into_iter().collect();
    let_go.map(|()| cancelled)
}
