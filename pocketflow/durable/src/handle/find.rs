//! `Find`, the builder of a query over a flow's stored runs.

use std::future::IntoFuture;
use std::sync::Arc;
use std::time::SystemTime;

use futures_util::future::BoxFuture;
use pocketflow_core::base::{Action, Error, ErrorKind};

use crate::backend::Query;
use crate::rules::Condition;
use crate::runs::{StoredFlow, cancel_found};
use crate::saved::RunInfo;

/// A query, from [`find`](crate::Durable::find). Await it for the runs that match, oldest first,
/// or end it with [`count`](Self::count), [`cancel`](Self::cancel) or [`delete`](Self::delete).
///
/// A run must have one of the statuses that are given, if any are, and pass every other filter.
#[must_use = "a query does nothing until it is awaited, counted, cancelled or deleted"]
pub struct Find<S, A = ()> {
    flow: Arc<StoredFlow<S, A>>,
    query: Query,
    cursor: Option<String>,
}

impl<S: Send + 'static, A: Action> Find<S, A> {
    pub(super) fn new(flow: &Arc<StoredFlow<S, A>>) -> Self {
        Self {
            flow: Arc::clone(flow),
            query: Query {
                flow: Arc::clone(&flow.name),
                ..Query::default()
            },
            cursor: None,
        }
    }

    fn or(mut self, condition: Condition) -> Self {
        self.query.conditions.push(condition);
        self
    }

    /// Runs that have a driver.
    pub fn running(self) -> Self {
        self.or(Condition::Running)
    }

    /// Runs that could go on, but have no driver.
    pub fn ready(self) -> Self {
        self.or(Condition::Ready)
    }

    /// Runs that wait for an answer, a signal or a time.
    pub fn paused(self) -> Self {
        self.or(Condition::Paused)
    }

    /// Runs whose flow has ended.
    pub fn finished(self) -> Self {
        self.or(Condition::Finished)
    }

    /// Runs that an error or a limit has stopped.
    pub fn failed(self) -> Self {
        self.or(Condition::Failed)
    }

    /// Runs that were cancelled.
    pub fn cancelled(self) -> Self {
        self.or(Condition::Cancelled)
    }

    /// Runs with this [tag](crate::Drive::tag). Of several tags, give the rarest first.
    pub fn tag(mut self, key: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        let tag = (key.as_ref().to_owned(), value.as_ref().to_owned());
        self.query.tags.push(tag);
        self
    }

    /// Runs in this [group](crate::Drive::group). An empty name gives those that have none.
    pub fn group(mut self, name: impl AsRef<str>) -> Self {
        self.query.group = Some(name.as_ref().to_owned());
        self
    }

    /// Runs that have neither saved a step nor changed their status since `time`.
    pub fn updated_before(mut self, time: SystemTime) -> Self {
        self.query.updated_before = Some(time);
        self
    }

    /// At most this many runs.
    pub fn limit(mut self, runs: usize) -> Self {
        self.query.limit = Some(runs);
        self
    }

    /// The next page: runs that come after the one with this [`cursor`](RunInfo::cursor).
    pub fn after(mut self, cursor: impl AsRef<str>) -> Self {
        self.cursor = Some(cursor.as_ref().to_owned());
        self
    }

    /// Turns the order around.
    pub fn newest_first(mut self) -> Self {
        self.query.newest_first = true;
        self
    }

    /// How many runs match.
    pub async fn count(self) -> Result<usize, Error> {
        self.flow.store.count(self.query()?).await
    }

    /// [Cancels](crate::Durable::cancel) the runs that match, and gives how many it cancelled. It
    /// passes over those that have finished or were cancelled, which count for no `limit`, and spares
    /// one that has ceased to match by the moment of its cancel.
    ///
    /// It takes a few hundred at a time, so after an error some may have been cancelled. At the end it
    /// waits up to two seconds, for all their drivers together, to let go.
    pub async fn cancel(self) -> Result<usize, Error> {
        cancel_found(&*self.flow.store, self.query()?).await
    }

    /// Removes the runs that match, and gives how many it removed. Unless a filter names a status, it
    /// takes only finished and cancelled runs, and it never takes a running one.
    ///
    /// It takes a few at a time, so other runs go on, and after an error some may be gone.
    pub async fn delete(mut self) -> Result<usize, Error> {
        if self.query.conditions.is_empty() {
            self = self.finished().cancelled();
        }
        self.flow.store.delete_found(self.query()?).await
    }

    fn query(&self) -> Result<Query, Error> {
        let number = |cursor: &String| {
            cursor.parse().map_err(|_| {
                let summary = format!("{cursor:?} is not the `cursor` of a run");
                Error::of(ErrorKind::NotFound, summary)
            })
        };
        Ok(Query {
            after: self.cursor.as_ref().map(number).transpose()?,
            ..self.query.clone()
        })
    }
}

impl<S: Send + 'static, A: Action> IntoFuture for Find<S, A> {
    type Output = Result<Vec<RunInfo>, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let found = self.flow.store.find(self.query()?).await?;
            found
                .into_iter()
                .map(|info| self.flow.complete(info))
                .collect()
        })
    }
}
