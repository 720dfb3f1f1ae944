//! Deleting all the runs that a query finds, a few at a time, so that other runs go on.

use std::sync::Arc;

use pocketflow_core::base::{Error, ErrorKind};

use super::delete::Deletion;
use super::queue::Queue;
use crate::backend::Query;
use crate::rules::RunName;

/// One commit takes at most this many runs, and stops at the run that passes this many steps.
const RUNS_PER_COMMIT: usize = 512;
const STEPS_PER_COMMIT: u64 = 4096;

pub(super) async fn delete_found(queue: Queue, query: Query) -> Result<usize, Error> {
    let (mut after, mut left) = (query.after, query.limit.unwrap_or(usize::MAX));
    let (query, mut deleted) = (Arc::new(query), 0);
    while left > 0 {
        let page = Query {
            after,
            limit: Some(left.min(RUNS_PER_COMMIT)),
            ..Query::clone(&query)
        };
        let found = queue.read_aside(move |db| db.find_sizes(&page)).await?;
        let (mut deletions, mut steps) = (Vec::new(), 0_u64);
        for (row, id, its_steps) in found {
            if steps >= STEPS_PER_COMMIT {
                break;
            }
            (after, steps) = (Some(row), steps.saturating_add(its_steps));
            let (flow, id) = (Arc::clone(&query.flow), id.into());
            deletions.push(Deletion {
                run: RunName { flow, id },
                found_by: Some(Arc::clone(&query)),
            });
        }
        if deletions.is_empty() {
            break;
        }
        left -= deletions.len();
        for reply in queue.delete(deletions) {
            match reply.await {
                Ok(()) => deleted += 1,
                Err(error) if matches!(error.kind(), ErrorKind::Busy | ErrorKind::NotFound) => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(deleted)
}
