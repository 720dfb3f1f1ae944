//! A store's lease on the runs that it drives.
//!
//! The store has one row in `drivers`, which it renews, and marks its runs with that row's number.
//! It counts its term from before it asks for a renewal, and ends it a quarter early. So its runs
//! have stopped before the database lets another driver take them.
//!
//! A failover may lose the release of a run, which then names a store that has forgotten it and
//! lives on. So a renewal also looks for such runs whenever the server may have changed.

use std::collections::HashSet;
use std::future::{Future, poll_fn};
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use pocketflow_core::base::{Key, lock};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout_at};
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::connection::Connection;
use super::fields::{Fields, parse};
use super::time::{DatabaseTime, local_time};
use crate::rules::RunName;
use crate::store::fault::Fault;

/// One unbroken lease. Once it is over, the store's next claim begins another.
pub(super) struct Term {
    pub(super) driver: i64,
    length: Duration,
    /// A test's paused clock must not bear on it, so it is not tokio's.
    ends_at: Mutex<std::time::Instant>,
    has_ended: watch::Sender<bool>,
    /// Those of the runs that the store holds or is claiming.
    pub(super) tokens: Mutex<HashSet<i64>>,
}

impl Term {
    pub(super) fn begin(length: Duration) -> Self {
        Self {
            driver: Key::random().short(),
            length,
            ends_at: Mutex::new(std::time::Instant::now() + length * 3 / 4),
            has_ended: watch::Sender::new(false),
            tokens: Mutex::default(),
        }
    }

    pub(super) fn milliseconds(&self) -> i64 {
        self.length.as_millis() as i64
    }

    /// It reads the clock too, since after a freeze the caller may run before the store's thread does.
    pub(super) fn is_over(&self) -> bool {
        *self.has_ended.borrow() || std::time::Instant::now() >= *lock(&self.ends_at)
    }

    pub(super) async fn end(self: Arc<Self>) {
        let mut has_ended = self.has_ended.subscribe();
        let mut ended = pin!(has_ended.wait_for(|has_ended| *has_ended));
        poll_fn(|task| match self.is_over() {
            true => Poll::Ready(()),
            false => ended.as_mut().poll(task).map(drop),
        })
        .await;
    }

    /// Renews the lease until that fails for too long. It runs on the store's thread.
    pub(super) async fn keep_up(
        self: Arc<Self>,
        mut connection: Connection,
        time: Arc<DatabaseTime>,
        abandon: impl Fn(Arc<Self>, RunName, i64),
    ) {
        let (driver, milliseconds) = (self.driver, self.milliseconds());
        let (mut backend, mut marked) = (String::new(), Vec::new());
        while !self.is_over() {
            let ends_at = Instant::from_std(*lock(&self.ends_at));
            sleep_until(ends_at.min(Instant::now() + self.length / 10)).await;
            let (asked_at, asked_locally) = (Instant::now(), local_time());
            // A connection that hangs is dropped in good time to try another.
            let limit = (asked_at + self.length / 4).min(ends_at);
            let parameters = [
                (&driver as _, Type::INT8),
                (&milliseconds as _, Type::INT8),
                (&backend as _, Type::TEXT),
            ];
            let renewal =
                connection.query("CALL pocketflow.keep_lease($1, $2, $3)", &parameters, limit);
            if let Ok(Ok(rows)) = timeout_at(limit, renewal).await {
                let Some(Ok(renewed)) = rows.first().map(Renewed::of) else {
                    break;
                };
                time.note(asked_locally, renewed.now);
                if backend != renewed.backend {
                    (backend, marked) = (renewed.backend, renewed.marked);
                }
                // A run that is still held is kept in view, as the reply to a lost release may be on its way.
                let is_let_go = |(_, token): &mut (_, i64)| !lock(&self.tokens).contains(token);
                for (run, token) in marked.extract_if(.., is_let_go) {
                    abandon(Arc::clone(&self), run, token);
                }
                // The clock is read under the lock, so a term that anyone has seen end stays over.
                let mut ends_at = lock(&self.ends_at);
                if std::time::Instant::now() >= *ends_at {
                    break;
                }
                *ends_at = asked_at.into_std() + self.length * 3 / 4;
            }
        }
        self.has_ended.send_replace(true);
    }
}

struct Renewed {
    backend: String,
    now: i64,
    /// Each run that names the driver, with its token.
    marked: Vec<(RunName, i64)>,
}

impl Renewed {
    /// It fails if the lease has expired.
    fn of(row: &Row) -> Result<Self, Fault> {
        let run_of = |run: &serde_json::Value| {
            let (flow, id) = (run.text("flow")?.into(), run.text("id")?.into());
            Ok((RunName { flow, id }, run.number("lease_token")?))
        };
        let marked = parse(row.try_get("marked")?)?;
        Ok(Self {
            backend: row.try_get("backend")?,
            now: row.try_get("now")?,
            marked: (marked.as_array().into_iter().flatten().map(run_of))
                .collect::<Result<_, Fault>>()?,
        })
    }
}
