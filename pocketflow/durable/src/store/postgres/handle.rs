//! The Postgres store, and the requests that it takes.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, TryFutureExt};
use pocketflow_core::base::{Awaits, Error, Key, SavedError};
use serde_json::{Value, json};

use super::address::Address;
use super::claim;
use super::client::{Client, Length, News, Settings};
use super::rows::{accepted, with_marks};
use super::runs::Wants;
use super::thread::{self, StoreThread};
use super::watch::Want;
use crate::backend::{
    Backend, Claim, LET_GO_WITHIN, Lease, Loaded, Marks, Query, QueuePlace, QueueSum, ReadyRun,
    RecordingPart, Reply, RunName, SavedRun, Signal, Standing, Versioned, limits,
};
use crate::rules::{Answer, Command, Verdict};
use crate::saved::{Gate, RecordingRow, RunInfo, SavedStep, Stage, Status};
use crate::store::fault::Fault;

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
        let caught_up = client.caught_up(run);
        self.client
            .spawn(verb, caught_up.then(move |()| work(client)))
    }

    /// `so` is what a run that has ended cannot do.
    fn write(
        &self,
        run: RunName,
        call: Value,
        news: News,
        so: &'static str,
    ) -> Reply<Option<Value>> {
        let reply = self
            .client
            .write(Length::Short, &run, call, Vec::new(), news);
        self.client.reply(
            "write to",
            reply.map(move |reply| accepted(reply?, &run, so)),
        )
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
    let needs_input = |gate: &Gate| gate.is_open() && gate.awaits != Awaits::Time;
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

    fn load(&self, run: RunName) -> Reply<Loaded> {
        self.after_writes("read", Some(&run.clone()), |client| {
            claim::load(client, run)
        })
    }

    fn read(&self, run: RunName) -> Reply<SavedRun> {
        self.after_writes("read", Some(&run.clone()), async move |client| {
            Ok(client
                .read(Length::Long, &run, Wants::AllWork)
                .await?
                .into_saved()?
                .0)
        })
    }

    fn read_at_rest(&self, run: RunName) -> Reply<SavedRun> {
        let client = Arc::clone(&self.client);
        let caught_up = client.caught_up(Some(&run));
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
        Box::pin(self.info(run).map_ok(|info| info.status))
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

    fn info(&self, run: RunName) -> Reply<RunInfo> {
        self.after_writes("read", Some(&run.clone()), async move |client| {
            client.info(&run).await
        })
    }

    fn fork(
        &self,
        run: RunName,
        step: u64,
        new_run: RunName,
        edited: Option<Versioned>,
    ) -> Reply<()> {
        self.after_writes("write to", None, move |client| {
            claim::fork(client, run, step, new_run, edited)
        })
    }

    fn command(&self, run: RunName, command: Command) -> Reply<Verdict> {
        let done =
            |reply: Reply<()>| -> Reply<Verdict> { Box::pin(reply.map_ok(|()| Verdict::Done)) };
        done(match command {
            Command::Mark(marks) => {
                match limits::check_tags(&run, &marks.tags, &Default::default()) {
                    Ok(()) => self.mark(run, marks),
                    Err(error) => Box::pin(std::future::ready(Err(error))),
                }
            }
            Command::NoteMisfit(refusal) => self.refuse_edit(run, refusal),
            Command::Send(signal) => match limits::check_signal(&run, &signal) {
                Ok(()) => self.send(run, signal),
                Err(error) => Box::pin(std::future::ready(Err(error))),
            },
            Command::Wake => self.wake(run),
            Command::Cancel => self.cancel(run),
            Command::Answer(answer, marks) => self.enqueue(run, Some(answer), marks),
            _ => self.enqueue(run, None, Marks::default()),
        })
    }

    fn until_let_go(&self, _: RunName) -> Reply<()> {
        Box::pin(std::future::ready(Ok(())))
    }

    fn delete(&self, run: RunName) -> Reply<()> {
        self.after_writes("write to", Some(&run.clone()), async move |client| {
            let reply = client.write(
                Length::Long,
                &run,
                json!({ "op": "delete" }),
                Vec::new(),
                News::Run,
            );
            accepted(reply.await?, &run, "").map(drop)
        })
    }

    fn list(&self, flow: Arc<str>) -> Reply<Vec<(String, Status)>> {
        let found = self.find(Query {
            flow,
            ..Query::default()
        });
        Box::pin(found.map_ok(|found| {
            found
                .into_iter()
                .map(|info| (info.id, info.status))
                .collect()
        }))
    }

    fn find(&self, query: Query) -> Reply<Vec<RunInfo>> {
        self.after_writes("read", None, async move |client| client.find(&query).await)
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

    fn ready_runs(
        &self,
        flow: Arc<str>,
        after: Option<QueuePlace>,
        limit: usize,
        patience: Duration,
    ) -> Reply<Vec<ReadyRun>> {
        let (client, waiter) = (Arc::clone(&self.client), Arc::new(()));
        let waits = Arc::downgrade(&waiter);
        let found = self.client.spawn("read", async move {
            let is_awaited = || waits.strong_count() > 0;
            client
                .ready_runs(&flow, after, limit, patience, is_awaited)
                .await
        });
        Box::pin(found.inspect(move |_| drop(waiter)))
    }
}

impl PostgresStore {
    fn mark(&self, run: RunName, marks: Marks) -> Reply<()> {
        let call = with_marks(json!({ "op": "tag" }), &marks);
        Box::pin(self.write(run, call, News::None, "").map_ok(drop))
    }

    fn refuse_edit(&self, run: RunName, refusal: SavedError) -> Reply<()> {
        self.after_writes("write to", Some(&run.clone()), async move |client| {
            client.refuse_edit(&run, &refusal).await
        })
    }

    fn enqueue(&self, run: RunName, answer: Option<Answer>, marks: Marks) -> Reply<()> {
        self.after_writes("write to", Some(&run.clone()), async move |client| {
            loop {
                match (claim::load(Arc::clone(&client), run.clone()).await, &answer) {
                    (Err(Fault::Refused(busy)), Some(answer))
                        if busy.kind() == pocketflow_core::ErrorKind::Busy =>
                    {
                        let call = with_marks(
                            json!({ "op": "answer", "answered": claim::answer_to_json(answer) }),
                            &marks,
                        );
                        let reply = client
                            .write(Length::Short, &run, call, Vec::new(), News::None)
                            .await?;
                        return accepted(reply, &run, "takes no answer")?
                            .map(drop)
                            .ok_or(busy.into());
                    }
                    (loaded, _) => {
                        let Loaded { ticket, saved } = loaded?;
                        let starts_afresh = matches!(
                            saved.standing,
                            Standing::Failed(_) | Standing::Cancelled { .. }
                        );
                        if answer.is_none() && !starts_afresh {
                            return Err(run
                                .error(
                                    pocketflow_core::ErrorKind::NotAsked,
                                    "has neither failed nor been cancelled",
                                )
                                .into());
                        }
                        let (answer, marks, version) =
                            (answer.clone(), marks.clone(), saved.state.version);
                        let claim = Claim {
                            drives: false,
                            starts_afresh,
                            answer,
                            marks,
                            version,
                            graph: None,
                        };
                        if ticket.claim(claim).await?.is_some() {
                            return Ok(());
                        }
                    }
                }
            }
        })
    }

    fn send(&self, run: RunName, signal: Signal) -> Reply<()> {
        let call = json!({
            "op": "send",
            "name": json!(signal.name).to_string(),
            "once": signal.once.map(|key| json!([signal.name, key]).to_string()),
            "value": signal.value,
            "max_signals": limits::MAX_QUEUED_SIGNALS,
        });
        Box::pin(
            self.write(run, call, News::Queue, "takes no signal")
                .map_ok(drop),
        )
    }

    fn wake(&self, run: RunName) -> Reply<()> {
        let call = json!({ "op": "wake" });
        Box::pin(
            self.write(run, call, News::Queue, "cannot be woken")
                .map_ok(drop),
        )
    }

    fn cancel(&self, run: RunName) -> Reply<()> {
        let call = json!({ "op": "cancel", "new_token": Key::random().short() });
        let cancelled = self.write(run.clone(), call, News::Cancel, "cannot be cancelled");
        let client = Arc::clone(&self.client);
        Box::pin(async move {
            if cancelled
                .await?
                .is_some_and(|reply| reply["is_driven"] == true)
            {
                let let_go = client.watches.add(run, Want::LetGo);
                let waited = async {
                    let _ = tokio::time::timeout(LET_GO_WITHIN, let_go).await;
                    Ok(())
                };
                client.spawn("read", waited).await?;
            }
            Ok(())
        })
    }
}
