//! The Postgres store, and the requests that it takes.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, TryFutureExt};
use pocketflow_core::base::{Awaits, Error, ErrorKind};
use tokio::sync::oneshot;

use super::address::Address;
use super::claim;
use super::client::{Client, Length, News, Settings};
use super::find::{GLANCE, STATUS};
use super::job::{Action, Job};
use super::runs::Wants;
use super::submit;
use super::thread::{self, StoreThread};
use super::watch::Want;
use crate::backend::{
    Asking, Backend, Claim, ForkEdit, GroupHeads, LET_GO_WITHIN, Lease, Loaded, Query, QueuePlace,
    QueueSum, ReadyRun, RecordingPart, Reply, SavedRun, StoryPage, Submission, Versioned,
};
use crate::rules::shared_limit::{Allowance, Report};
use crate::rules::{Command, RunName, Standing, Verdict};
use crate::saved::{Gate, RecordingRow, RunInfo, SavedStep, Stage, Status};
use crate::store::fault::Fault;

/// How long a worker waits to look again when every ready run has been set aside.
const SET_ASIDE_PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct PostgresStore {
    pub(super) client: Arc<Client>,
    _thread: StoreThread,
}

impl PostgresStore {
    pub(crate) async fn connect(url: &str, settings: Settings) -> Result<Self, Error> {
        let address =
            Address::parse(url).map_err(|fault| fault.into_error("open", "on Postgres"))?;
        let address = Arc::new(address);
        let started = thread::start(Arc::clone(&address), settings).await;
        let (client, _thread) = started.map_err(|fault| fault.into_error("open", address))?;
        Ok(Self { client, _thread })
    }

    /// Starts `work` once the writes that are queued now have ended: those of `run`, or all.
    fn after_writes<T: Send + 'static, F: Future<Output = Result<T, Fault>> + Send + 'static>(
        &self,
        verb: &'static str,
        run: Option<&RunName>,
        work: impl FnOnce(Arc<Client>) -> F + Send + 'static,
    ) -> Reply<T> {
        let client = Arc::clone(&self.client);
        let caught_up = client.writes.caught_up(run);
        self.client
            .spawn(verb, caught_up.then(move |()| work(client)))
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Postgres")
            .field(&self.client.address.to_string())
            .finish()
    }
}

fn is_at_rest(saved: &SavedRun) -> bool {
    let needs_input =
        |gate: &Gate| gate.is_open() && gate.awaits != Awaits::Time && !gate.is_edge();
    match saved.standing {
        Standing::Ready => false,
        Standing::Paused => saved.gates.iter().any(needs_input),
        _ => !saved.is_driven,
    }
}

impl Backend for PostgresStore {
    fn create(
        &self,
        run: RunName,
        stage: Stage,
        state: Vec<u8>,
        claim: Claim,
    ) -> Reply<Box<dyn Lease>> {
        claim::create(&self.client, run, stage, state, claim)
    }

    fn to_request(&self, submission: Submission) -> Result<String, Error> {
        let request = submit::to_request(submission, self.client.own_time());
        request.map_err(|fault| fault.into_error("write to", &self.client.address))
    }

    fn load(&self, run: RunName) -> Reply<Loaded> {
        self.after_writes("read", Some(&run.clone()), |client| {
            claim::load(client, run)
        })
    }

    fn read(&self, run: RunName) -> Reply<SavedRun> {
        self.after_writes("read", Some(&run.clone()), async move |client| {
            let read = client.read(Length::Long, &run, Wants::AllWork).await?;
            let (saved, known, _) = read.into_saved()?;
            client.writes.remember(&run, known);
            Ok(saved)
        })
    }

    fn read_asking(&self, run: RunName, question_id: String) -> Reply<Asking> {
        self.after_writes("read", Some(&run.clone()), async move |client| {
            client.asking(&run, &question_id).await
        })
    }

    fn read_at_rest(&self, run: RunName) -> Reply<SavedRun> {
        let client = Arc::clone(&self.client);
        let caught_up = client.writes.caught_up(Some(&run));
        Box::pin(async move {
            caught_up.await;
            loop {
                let _ = client.watches.add(run.clone(), Want::Rest).await;
                let (reader, name) = (Arc::clone(&client), run.clone());
                let read = async move {
                    reader
                        .read(Length::Short, &name, Wants::Waits)
                        .await?
                        .into_saved()
                };
                // The run may have gone on again since it was looked at.
                let (saved, ..) = client.spawn("read", read).await?;
                if is_at_rest(&saved) {
                    return Ok(saved);
                }
            }
        })
    }

    fn status(&self, run: RunName) -> Reply<Status> {
        self.after_writes("read", Some(&run.clone()), async move |client| {
            Ok(client.info(&run, STATUS).await?.status)
        })
    }

    fn state(&self, run: RunName, step: Option<u64>) -> Reply<Versioned> {
        self.after_writes("read", Some(&run.clone()), async move |client| {
            let read = client.read(Length::Long, &run, Wants::Step(step)).await?;
            Ok(Versioned {
                bytes: read.step.state,
                version: read.version,
            })
        })
    }

    fn history(&self, run: RunName) -> Reply<Vec<SavedStep>> {
        self.after_writes("read", Some(&run.clone()), async move |client| {
            client.history(&run).await
        })
    }

    fn recording_rows(&self, run: RunName, part: RecordingPart) -> Reply<Vec<RecordingRow>> {
        self.after_writes("read", Some(&run.clone()), async move |client| {
            client.recording_rows(&run, part).await
        })
    }

    fn story(&self, run: RunName, after_step: i64, from_row: i64) -> Reply<StoryPage> {
        self.after_writes("read", Some(&run.clone()), async move |client| {
            client.story(&run, after_step, from_row).await
        })
    }

    fn until_story_changes(&self, run: RunName, revision: i64) -> Reply<()> {
        let changed = self.client.watches.add(run, Want::Story(revision));
        Box::pin(changed.map(|_| Ok(())))
    }

    fn info(&self, run: RunName) -> Reply<RunInfo> {
        self.after_writes("read", Some(&run.clone()), async move |client| {
            client.info(&run, GLANCE).await
        })
    }

    fn fork(
        &self,
        run: RunName,
        step: u64,
        new_run: RunName,
        edited: Option<ForkEdit>,
    ) -> Reply<()> {
        self.after_writes("write to", None, move |client| {
            claim::fork(client, run, step, new_run, edited)
        })
    }

    fn command(&self, run: RunName, command: Command) -> Reply<Verdict> {
        let news = match command {
            Command::Cancel(_) | Command::CancelFound(_) => News::Cancel,
            Command::Mark(_) | Command::NoteMisfit(_) => News::None,
            Command::Spend(..) | Command::NoteShutdown(_) | Command::Peek(_) => News::None,
            _ => News::Queue,
        };
        let job = Job::new(Action::Command(command));
        let written = self.client.write(&run, job, None, news);
        self.client.reply("write to", written)
    }

    fn until_message(&self, run: RunName, after: i64) -> Reply<()> {
        let came = self.client.watches.add(run, Want::Message(after));
        Box::pin(came.map_err(|_| Error::of(ErrorKind::Store, "the store has been closed")))
    }

    fn until_let_go(&self, run: RunName) -> Reply<()> {
        let let_go = self.client.watches.add(run, Want::LetGo);
        self.client.spawn("read", async {
            let _ = tokio::time::timeout(LET_GO_WITHIN, let_go).await;
            Ok(())
        })
    }

    fn delete(&self, run: RunName) -> Reply<()> {
        let deleted = (self.client).write(&run, Job::new(Action::Delete), None, News::Run);
        self.client.reply("write to", deleted.map_ok(drop))
    }

    fn settle_limits(&self, reports: Vec<Report>) -> Reply<Vec<Allowance>> {
        let settled = Arc::clone(&self.client).settle_limits(reports);
        self.client.spawn("write to", settled)
    }

    fn list(&self, flow: Arc<str>) -> Reply<Vec<(String, Status)>> {
        let query = Query {
            flow,
            ..Query::default()
        };
        self.after_writes("read", None, async move |client| {
            let found = client.find(&query, STATUS).await?.into_iter();
            Ok(found.map(|info| (info.id, info.status)).collect())
        })
    }

    fn find(&self, query: Query) -> Reply<Vec<RunInfo>> {
        self.after_writes("read", None, async move |client| {
            client.find(&query, GLANCE).await
        })
    }

    fn count(&self, query: Query) -> Reply<usize> {
        self.after_writes("read", None, async move |client| client.count(&query).await)
    }

    fn delete_found(&self, query: Query) -> Reply<usize> {
        self.after_writes("write to", None, |client| client.delete_found(query))
    }

    fn queue_sum(
        &self,
        flow: Arc<str>,
        through: QueuePlace,
        last: Option<QueueSum>,
    ) -> Reply<QueueSum> {
        let client = Arc::clone(&self.client);
        let sum = async move { client.queue_sum(&flow, through, last).await };
        self.client.spawn("read", sum)
    }

    fn group_heads(&self, flow: Arc<str>, heads: GroupHeads) -> Reply<Vec<ReadyRun>> {
        let client = Arc::clone(&self.client);
        self.client.spawn("read", async move {
            let mut runs = client.group_heads(&flow, heads).await?;
            let set_aside = client.writes.set_aside_ids(&flow);
            runs.retain(|run| !set_aside.contains(&run.id));
            Ok(runs)
        })
    }

    fn ready_runs(
        &self,
        flow: Arc<str>,
        after: Option<QueuePlace>,
        limit: usize,
        patience: Duration,
    ) -> Reply<Vec<ReadyRun>> {
        let (client, (waiter, unwanted)) = (Arc::clone(&self.client), oneshot::channel());
        let found = self.client.spawn("read", async move {
            let wanted = limit + client.writes.set_aside_ids(&flow).len();
            let runs = client.ready_runs(&flow, after, wanted, patience, unwanted);
            let mut runs = runs.await?;
            let (set_aside, had_any) = (client.writes.set_aside_ids(&flow), !runs.is_empty());
            runs.retain(|run| !set_aside.contains(&run.id));
            let orphans = runs.iter().filter(|run| run.place == QueuePlace::default());
            runs.truncate(orphans.count() + limit);
            if limit > 0 && had_any && runs.is_empty() {
                tokio::time::sleep(SET_ASIDE_PAUSE).await;
            }
            Ok(runs)
        });
        Box::pin(found.inspect(move |_| drop(waiter)))
    }
}
