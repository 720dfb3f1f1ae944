//! What all users of one store share: its connections, its lease and its watches.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use pocketflow_core::base::{Key, lock};
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{Instant, timeout_at};
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::address::Address;
use super::connection::{Connection, PATIENCE, Parameters};
use super::fields::{escaped, parse};
use super::job::{Action, Done, Job, Queued};
use super::known::Known;
use super::lane::Lane;
use super::lookout::{Lookout, POLL};
use super::presence::Term;
use super::rows::{Reading, name_to_json};
use super::time::{DatabaseTime, local_time};
use super::watch::Watches;
use super::writes::Writes;
use crate::backend::Reply;
use crate::rules::{Command, RunName, Verdict};
use crate::store::clock::Clock;
use crate::store::fault::Fault;

/// How often watched runs are looked at. With very many it is longer, up to a second.
const TICK: Duration = Duration::from_millis(200);

/// The same while a run is followed.
const FOLLOWED_TICK: Duration = Duration::from_millis(80);

/// How often to try again to free an abandoned run while that fails.
const RETRY_AFTER: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub(crate) struct Settings {
    /// Without one, the database's clock gives the time. Leases are always by the database's.
    pub(crate) clock: Option<Clock>,
    pub(crate) lease: Duration,
    /// Whether it may make the schema, or migrate an older one.
    pub(crate) creates: bool,
}

/// Which connections a read uses. Long work has its own, so that it holds up no run.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Length {
    Short,
    Long,
}

/// What a write may change, for those who wait for it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum News {
    None,
    /// The run may have come to rest.
    Run,
    /// That, or it may have joined the queue.
    Queue,
    Cancel,
}

pub(super) struct Client {
    pub(super) address: Arc<Address>,
    pub(super) watches: Watches,
    pub(super) lookout: Lookout,
    pub(super) writes: Arc<Writes>,
    time: Arc<DatabaseTime>,
    lease: Duration,
    runtime: Handle,
    short_reads: Semaphore,
    long_reads: Semaphore,
    idle_readers: Mutex<Vec<Connection>>,
    term: Mutex<Option<Arc<Term>>>,
}

impl Client {
    /// Call this on the store's thread.
    pub(super) fn start(address: Arc<Address>, settings: Settings) -> Arc<Self> {
        let time = Arc::new(DatabaseTime::new(settings.clock));
        let lane = |()| Lane::new(Connection::new(Arc::clone(&address)), Arc::clone(&time));
        let writes = Writes::start([(); 3].map(lane));
        let client = Arc::new(Self {
            address,
            watches: Watches::default(),
            lookout: Lookout::default(),
            writes,
            time,
            lease: settings.lease,
            runtime: Handle::current(),
            short_reads: Semaphore::new(2),
            long_reads: Semaphore::new(1),
            idle_readers: Mutex::default(),
            term: Mutex::default(),
        });
        tokio::spawn(Arc::clone(&client).look_at_watched_runs());
        tokio::spawn(Arc::clone(&client).look_for_work());
        client
    }

    /// Starts `work` on the store's thread, where it goes on even if the reply is dropped.
    /// `verb` is what could not be done if it fails, such as "read".
    pub(super) fn spawn<T: Send + 'static>(
        &self,
        verb: &'static str,
        work: impl Future<Output = Result<T, Fault>> + Send + 'static,
    ) -> Reply<T> {
        let closed = |_| Err(Fault::broken("it has been closed"));
        let done = self
            .runtime
            .spawn(work)
            .map(move |done| done.unwrap_or_else(closed));
        self.reply(verb, done)
    }

    pub(super) fn reply<T>(
        &self,
        verb: &'static str,
        result: impl Future<Output = Result<T, Fault>> + Send + 'static,
    ) -> Reply<T> {
        let address = Arc::clone(&self.address);
        Box::pin(result.map(move |result| result.map_err(|fault| fault.into_error(verb, address))))
    }

    /// The lease under which to claim a run now.
    pub(super) fn term(self: &Arc<Self>) -> Arc<Term> {
        let mut current = lock(&self.term);
        current.take_if(|term| term.is_over());
        let begin = || {
            let term = Arc::new(Term::begin(self.lease));
            let connection = Connection::new(Arc::clone(&self.address));
            let time = Arc::clone(&self.time);
            let client = Arc::clone(self);
            let abandon = move |term, run, token| client.abandon(term, run, token);
            self.runtime
                .spawn(Arc::clone(&term).keep_up(connection, time, abandon));
            // Stores that are always killed would otherwise leave their rows for good.
            self.runtime
                .spawn(Arc::clone(self).tidy_up(None, Vec::new()));
            term
        };
        Arc::clone(current.get_or_insert_with(begin))
    }

    /// Lets the queued writes end, and frees this store's runs for others at once.
    pub(super) async fn close(self: Arc<Self>) {
        self.writes.caught_up(None).await;
        let driver = lock(&self.term).as_ref().map(|term| term.driver);
        if let Some(receipts) = self.writes.spent_receipts() {
            self.tidy_up(driver, receipts).await;
        }
    }

    /// Removes these rows, and any that were left long ago. If that fails, another store will do it.
    async fn tidy_up(self: Arc<Self>, driver: Option<i64>, receipts: Vec<i64>) {
        let revision = Key::random().short();
        let parameters = [
            (&driver as _, Type::INT8),
            (&receipts as _, Type::INT8_ARRAY),
            (&revision as _, Type::INT8),
        ];
        let sql = "CALL pocketflow.end_lease($1, $2, $3)";
        let _ = self
            .query(Length::Short, sql, &parameters, Duration::ZERO)
            .await;
    }
}

/// Writing.
impl Client {
    /// Queues a job now. A run's jobs take effect in this order. `known` is the run as the caller
    /// has read it.
    pub(super) fn queue(
        self: &Arc<Self>,
        run: &RunName,
        job: Job,
        known: Option<Known>,
        news: News,
    ) -> impl Future<Output = Result<Done, Fault>> + Send + use<> {
        let (replier, reply) = oneshot::channel();
        let (client, name) = (Arc::downgrade(self), run.clone());
        let tell = move |result| {
            if let Some(client) = client.upgrade().filter(|_| news != News::None) {
                client.watches.note_changed(&name, news == News::Cancel);
                if news == News::Queue {
                    client.lookout.wake(&name.flow);
                }
            }
            let _ = replier.send(result);
        };
        let queued = Queued {
            number: 0,
            bytes: job.bytes(),
            job,
            give_up_at: Instant::from_std(std::time::Instant::now() + PATIENCE),
            reply: Box::new(tell),
        };
        self.writes.push(run, queued, known);
        reply.map(|reply| reply.unwrap_or_else(|_| Err(Fault::broken("it has been closed"))))
    }

    /// The same for a job that the rules decide.
    pub(super) fn write(
        self: &Arc<Self>,
        run: &RunName,
        job: Job,
        known: Option<Known>,
        news: News,
    ) -> impl Future<Output = Result<Verdict, Fault>> + Send + use<> {
        self.queue(run, job, known, news).map(|done| match done? {
            Done::Decided(verdict) => Ok(verdict),
            Done::Purged { .. } => Ok(Verdict::Done),
        })
    }

    /// Frees a run that this store no longer drives, if it still has this token.
    pub(super) fn abandon(self: &Arc<Self>, term: Arc<Term>, run: RunName, token: i64) {
        let client = Arc::clone(self);
        let abandon = move || {
            let job = Job::new(Action::Command(Command::Abandon(token)));
            client.write(&run, job, None, News::Queue)
        };
        let mut abandoned = abandon();
        // Once the term is over, the run frees itself.
        self.runtime.spawn(async move {
            while abandoned.await.is_err() && !term.is_over() {
                tokio::time::sleep(RETRY_AFTER).await;
                abandoned = abandon();
            }
        });
    }
}

/// Reading, which must be done on the store's thread.
impl Client {
    pub(super) async fn query(
        &self,
        length: Length,
        sql: &str,
        parameters: &Parameters<'_>,
        patience: Duration,
    ) -> Result<Vec<Row>, Fault> {
        let give_up_at = Instant::now() + patience;
        let _turn = match length {
            Length::Short => self.short_reads.acquire().await,
            Length::Long => self.long_reads.acquire().await,
        };
        let idle = lock(&self.idle_readers).pop();
        let mut connection =
            idle.unwrap_or_else(|| Connection::for_reads(Arc::clone(&self.address)));
        let rows = connection.query(sql, parameters, give_up_at).await;
        lock(&self.idle_readers).push(connection);
        Ok(rows?)
    }

    /// The time to give to a statement, unless the database's clock gives it.
    pub(super) fn own_time(&self) -> Option<i64> {
        self.time.own()
    }

    pub(super) async fn read_runs(&self, length: Length, query: Value) -> Result<Reading, Fault> {
        let asked_at = local_time();
        let reading = Reading::of(self.rows(length, "read_runs", query, PATIENCE).await?)?;
        self.time.note(asked_at, reading.now);
        Ok(reading)
    }

    /// The rows of one of the functions that take a query and the clock.
    pub(super) async fn rows(
        &self,
        length: Length,
        function: &str,
        query: Value,
        patience: Duration,
    ) -> Result<Vec<Row>, Fault> {
        let (query, now) = (escaped(query).to_string(), self.own_time());
        let sql = format!("SELECT * FROM pocketflow.{function}($1::jsonb, $2)");
        let parameters = [(&query as _, Type::TEXT), (&now as _, Type::INT8)];
        self.query(length, &sql, &parameters, patience).await
    }

    /// The same for a function whose rows are JSON.
    pub(super) async fn values(
        &self,
        length: Length,
        function: &str,
        query: Value,
        patience: Duration,
    ) -> Result<Vec<Value>, Fault> {
        let rows = self.rows(length, function, query, patience).await?;
        rows.iter().map(|row| parse(row.try_get(0)?)).collect()
    }

    async fn look_for_work(self: Arc<Self>) {
        // A worker that hears of a timer in good time wakes for it by itself.
        let query = json!({ "within": (POLL * 3 / 2).as_nanos() as i64 });
        loop {
            self.lookout.until_next_look().await;
            let found = self.values(
                Length::Short,
                "flows_with_work",
                query.clone(),
                Duration::ZERO,
            );
            match found.await {
                Ok(flows) => (flows.iter().filter_map(Value::as_str))
                    .for_each(|flow| self.lookout.wake(flow)),
                // Each worker then finds the fault for itself, and tells its observers.
                Err(_) => self.lookout.wake_all(),
            }
        }
    }

    async fn look_at_watched_runs(self: Arc<Self>) {
        let mut next_tick = Instant::now();
        // How long to wait for the next tick, after a look that `took` so long.
        let tick = |took: Duration| match self.watches.has_followers() {
            true => (took * 2).clamp(FOLLOWED_TICK, TICK * 5),
            false => (took * 10).clamp(TICK, TICK * 5),
        };
        loop {
            if self.watches.is_empty() {
                self.watches.news.notified().await;
                next_tick = Instant::now() + tick(Duration::ZERO);
            } else {
                let _ = timeout_at(next_tick, self.watches.news.notified()).await;
            }
            let began = Instant::now();
            let is_tick = began >= next_tick;
            let runs = self.watches.due(is_tick);
            let names = runs.iter().map(name_to_json).collect();
            // While the database is away, the watches only go on waiting.
            if !runs.is_empty()
                && let Ok(found) = self
                    .values(Length::Short, "look", names, Duration::ZERO)
                    .await
            {
                runs.iter()
                    .zip(&found)
                    .for_each(|(run, found)| self.watches.settle(run, found));
            }
            if is_tick {
                next_tick = Instant::now() + tick(began.elapsed());
            }
        }
    }
}
