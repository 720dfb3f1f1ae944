//! A connection for writes. It reads the runs that are not known, has each run's jobs decided, and
//! writes them all in one commit.

use std::sync::Arc;
use std::time::Duration;

use pocketflow_core::base::{ErrorKind, Key};
use serde_json::{Value, json};
use tokio::time::Instant;
use tokio_postgres::types::Type;

use super::batch::Batch;
use super::connection::{Connection, PATIENCE};
use super::fields::escaped;
use super::job::{Action, Done};
use super::known::{FEW, Known};
use super::rows::{Reading, by_names, delivery_text};
use super::time::{DatabaseTime, local_time};
use super::trouble::{Failed, Trouble};
use super::turn::{Clash, Decided, Turn};
use crate::rules::{Command, GateId};
use crate::store::fault::Fault;
use crate::store::gate::as_json;

/// A worker has other runs to go on with, so it waits only this long for one that is locked.
const WORKER_PATIENCE: Duration = Duration::from_secs(1);

/// Longer than another writer's turn can last, which is no lock to time out on.
const LEAST_PATIENCE: Duration = Duration::from_secs(2);

const LONGEST_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Lane {
    /// Of its receipt.
    pub(super) number: i64,
    pub(super) batches: i64,
    pub(super) connection: Connection,
    time: Arc<DatabaseTime>,
    /// The server's, as of the last read.
    lock_timeout: Option<Duration>,
}

impl Lane {
    pub(super) fn new(connection: Connection, time: Arc<DatabaseTime>) -> Self {
        Self {
            number: Key::random().short(),
            batches: 0,
            connection,
            time,
            lock_timeout: None,
        }
    }

    /// Ends what jobs it can.
    pub(super) async fn carry_out(&mut self, turns: &mut [Turn]) {
        let began = Instant::now();
        // The newest job must get all of its patience too.
        let jobs = turns.iter().flat_map(|turn| &turn.jobs);
        let give_up_at = jobs.map(|queued| queued.give_up_at).max().unwrap_or(began);
        let count: usize = turns.iter().map(|turn| turn.jobs.len()).sum();
        let done = match &turns[0].jobs[0].job.action {
            Action::Purge(query) => {
                let page = self.purge(query.clone(), give_up_at).await;
                page.map(|page| turns[0].end([Ok(page)]))
            }
            _ => self.read_and_write(turns, count, give_up_at).await,
        };
        let Err(failed) = done else { return };
        for turn in turns {
            turn.memory.known = None;
            match (failed.trouble, count) {
                // One job that the database refuses must not fail the others.
                (Trouble::Call, 2..) => turn.memory.suspects = turn.jobs.len(),
                (trouble, _) => {
                    turn.wasted = (trouble == Trouble::Call).then(|| began.elapsed());
                    turn.end((0..turn.jobs.len()).map(|_| Err(failed.clone().into())));
                }
            }
        }
    }

    async fn read_and_write(
        &mut self,
        turns: &mut [Turn],
        count: usize,
        give_up_at: Instant,
    ) -> Result<(), Failed> {
        self.read(turns, give_up_at).await?;
        turns.sort_by_key(|turn| turn.memory.known.is_none());
        let mut batch = Batch::default();
        let undecided = turns.iter_mut().filter(|turn| turn.ended.is_empty());
        let decided: Vec<_> = (undecided.map(|turn| turn.decide(&mut batch, &self.time))).collect();
        let mut numbers = Vec::new().into_iter();
        if !batch.is_empty() {
            let (lists, blobs) = batch.finish();
            let blobs: Vec<&[u8]> = blobs.iter().map(AsRef::as_ref).collect();
            numbers = (self.write(&lists, &blobs, count > 1, give_up_at).await?).into_iter();
        }
        let undecided = turns.iter_mut().filter(|turn| turn.ended.is_empty());
        for (turn, decided) in undecided.zip(decided) {
            let number = decided.written_at.and_then(|_| numbers.next().flatten());
            self.settle(turn, decided, number);
        }
        Ok(())
    }

    /// Reads the runs that need it, and the database's time if that is not known.
    async fn read(&mut self, turns: &mut [Turn], give_up_at: Instant) -> Result<(), Failed> {
        let unknown: Vec<_> = turns.iter_mut().filter(|turn| turn.must_read()).collect();
        if unknown.is_empty() && self.time.is_known() {
            return Ok(());
        }
        let (mut names, mut sought) = (Vec::new(), Vec::new());
        let mut wants_signals = false;
        for turn in &unknown {
            let (mut deliveries, mut signals) = (Vec::new(), serde_json::Map::new());
            let (mut gates, mut wants_all_gates) = (Vec::new(), false);
            for needs in turn.commands().map(Command::needs) {
                gates.extend(&needs.gates);
                wants_all_gates |= needs.searches_gates();
                if let Some((name, passed_over)) = needs.oldest_signal {
                    signals.entry(as_json(name)).or_insert(passed_over.into());
                }
                wants_signals |= needs.signal_names || needs.oldest_signal.is_some();
                deliveries.extend(needs.delivery.map(|(name, once)| delivery_text(name, once)));
            }
            // A driver will soon need its signals, whatever it writes now.
            wants_signals |= (turn.commands()).any(|command| matches!(command, Command::Write(..)));
            let to_json = |(owner, key): &GateId| json!({ "owner": owner.to_string(), "key": key.to_string() });
            let (whole, others) = (
                Value::from_iter(gates.iter().map(to_json)),
                (!wants_all_gates).then_some(FEW + 1),
            );
            names.push(json!([
                *turn.name.flow,
                *turn.name.id,
                deliveries,
                signals,
                whole,
                others
            ]));
            sought.push((!wants_all_gates).then_some(gates));
        }
        let wants = ["small_gates", if wants_signals { "signals" } else { "" }];
        let query = by_names(names, &wants);

        let (query, clock) = (escaped(query).to_string(), self.time.own());
        let parameters = [(&query as _, Type::TEXT), (&clock as _, Type::INT8)];
        let (as_of, asked_at) = (std::time::Instant::now(), local_time());
        let sql = "SELECT * FROM pocketflow.read_runs($1::jsonb, $2)";
        let rows = self.connection.query(sql, &parameters, give_up_at).await?;
        let reading = Reading::of(rows).map_err(|_| Failed::unreadable())?;
        self.time.note(asked_at, reading.now);
        self.lock_timeout = reading.lock_timeout;
        for ((turn, found), sought) in unknown.into_iter().zip(reading.runs).zip(sought) {
            let known = found.map(|found| {
                let mut known = Known::of(&found, wants_signals, as_of)?;
                // A damaged gate stops whoever loads the run, but must not stop a cancel or a delete.
                found
                    .gates()
                    .flatten()
                    .for_each(|gate| known.add_gate(gate));
                if let Some(sought) = sought {
                    known.note_gates_sought(found.gate_count(), sought.into_iter());
                }
                Ok(known)
            });
            (turn.memory.known, turn.is_fresh) = (None, true);
            match known.transpose() {
                Ok(known) => turn.memory.known = known,
                Err(damage) => turn.end([Err(damage)]),
            }
        }
        Ok(())
    }

    /// If it `is_shared`, its jobs are tried again one by one after a fault of the call.
    async fn write(
        &mut self,
        lists: &str,
        blobs: &[&[u8]],
        is_shared: bool,
        give_up_at: Instant,
    ) -> Result<Vec<Option<i64>>, Failed> {
        self.batches += 1;
        match self.send(lists, blobs, give_up_at).await {
            // An earlier try may yet take effect. An empty batch of the same number shuts it out,
            // or gives its reply.
            Err(failed)
                if failed.trouble == Trouble::Call && is_shared && self.connection.has_strays() =>
            {
                match self.send("{}", &[], give_up_at).await {
                    Ok(numbers) if numbers.is_empty() => Err(failed),
                    Ok(numbers) => Ok(numbers),
                    Err(unsure) => Err(Failed::outage(&unsure.message)),
                }
            }
            sent => sent,
        }
    }

    async fn send(
        &mut self,
        lists: &str,
        blobs: &[&[u8]],
        give_up_at: Instant,
    ) -> Result<Vec<Option<i64>>, Failed> {
        let parameters = [
            (&self.number as _, Type::INT8),
            (&self.batches as _, Type::INT8),
            (&lists as _, Type::TEXT),
            (&blobs as _, Type::BYTEA_ARRAY),
        ];
        let (sql, asked_at) = (
            "CALL pocketflow.write_runs($1, $2, $3::jsonb, $4, NULL, NULL)",
            local_time(),
        );
        let rows = self.connection.query(sql, &parameters, give_up_at).await?;
        let row = rows.first().ok_or_else(Failed::unreadable)?;
        self.time.note(asked_at, row.try_get(1)?);
        serde_json::from_str(row.try_get(0)?).map_err(|_| Failed::unreadable())
    }

    async fn purge(&mut self, mut query: Value, give_up_at: Instant) -> Result<Done, Failed> {
        query["clock"] = self.time.own().into();
        let lists = escaped(json!({ "purge": query })).to_string();
        match self.write(&lists, &[], false, give_up_at).await?[..] {
            [Some(seen), last, Some(deleted)] => Ok(Done::Purged {
                seen: seen as usize,
                last,
                deleted: deleted as usize,
            }),
            _ => Err(Failed::unreadable()),
        }
    }

    /// `number` is the run's, if the database has taken its write.
    fn settle(&self, turn: &mut Turn, decided: Decided, number: Option<i64>) {
        let memory = &mut turn.memory;
        match (decided.written_at, number) {
            (Some(revision), None) => {
                return self.note_clash(turn, revision, decided.results.len());
            }
            (Some(_), Some(number)) => {
                let last = &turn.jobs[decided.results.len() - 1].job.action;
                if matches!(
                    (last, decided.results.last()),
                    (Action::Delete, Some(Ok(_)))
                ) {
                    memory.known = None;
                }
                if let Some(known) = &mut memory.known {
                    (known.number, known.as_of) = (number, std::time::Instant::now());
                }
            }
            // With no write, nothing has checked what the decision rests on.
            (None, _) if !turn.is_fresh && memory.known.take().is_some() => return,
            (None, _) => {}
        }
        memory.clash = None;
        turn.end((decided.results.into_iter()).map(|result| result.map(Done::Decided)));
    }

    /// The run will be read again. If it is locked, the first `jobs` wait, though not for ever.
    fn note_clash(&self, turn: &mut Turn, revision: i64, jobs: usize) {
        let memory = &mut turn.memory;
        memory.known = None;
        let now = std::time::Instant::now();
        let clash = memory.clash.get_or_insert_with(|| Clash {
            revision,
            count: 0,
            since: now,
            is_contested: false,
            turn: Key::random().short(),
        });
        if clash.revision != revision {
            (clash.revision, clash.count, clash.since) = (revision, 0, now);
            clash.is_contested = true;
        }
        clash.count += 1;
        if clash.count == 1 {
            return;
        }
        turn.pause = Some(Duration::from_millis(1 << (clash.count - 2).min(10)).min(LONGEST_PAUSE));
        let (waited, limit) = (clash.since.elapsed(), self.lock_timeout.unwrap_or(PATIENCE));
        let is_a_workers_claim = matches!(
            turn.jobs[0].job.action,
            Action::Command(Command::Claim {
                driver: Some(_),
                starts_afresh: false,
                answer: None,
                ..
            })
        );
        if is_a_workers_claim && waited >= WORKER_PATIENCE {
            let busy = turn
                .name
                .error(ErrorKind::Busy, "is locked by another transaction");
            turn.end([Err(busy.into())]);
        } else if waited >= limit.max(LEAST_PATIENCE) {
            let message = "another transaction has kept the run's row locked past the lock timeout";
            turn.end((0..jobs).map(|_| Err(Fault::broken(message))));
        } else {
            return;
        }
        (turn.wasted, turn.memory.clash) = (Some(waited), None);
    }
}
