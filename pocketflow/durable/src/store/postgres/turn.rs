//! A run's turn in a batch: deciding its queued jobs by the rules, from what is known of it.

use std::time::{Duration, Instant};

use pocketflow_core::base::{Amounts, Key};

use super::batch::{Batch, Edits, Guard};
use super::job::{Action, Done, Job, Queued};
use super::known::Known;
use super::rows::delivery_text;
use super::time::DatabaseTime;
use crate::rules::{
    self, Command, Liveness, Marks, Run, RunName, Signal, Totals, Verdict, check_free,
};
use crate::store::fault::Fault;
use crate::store::refusals;

/// What is kept of a run between its turns.
#[derive(Default)]
pub(super) struct Memory {
    pub(super) known: Option<Known>,
    pub(super) clash: Option<Clash>,
    /// How many of its next jobs were in a batch that failed, and must each be tried by itself.
    pub(super) suspects: usize,
}

/// Writes to a run that were refused in a row.
pub(super) struct Clash {
    /// The one that the last write counted on.
    pub(super) revision: i64,
    /// How many were refused at that revision. More than one means that the run is locked.
    pub(super) count: u32,
    pub(super) since: Instant,
    /// Whether others have kept changing the run, and not only once.
    pub(super) is_contested: bool,
    /// See [`Guard::turn`].
    pub(super) turn: i64,
}

pub(super) struct Turn {
    pub(super) name: RunName,
    pub(super) memory: Memory,
    /// Those that are left when the turn ends go back to the front of the run's queue.
    pub(super) jobs: Vec<Queued>,
    /// Whether the run has been read in this turn. If it is not known then, it does not exist.
    pub(super) is_fresh: bool,
    pub(super) ended: Vec<(Queued, Result<Done, Fault>)>,
    /// How long to wait before the run's next turn.
    pub(super) pause: Option<Duration>,
    /// For how long something about this run alone has kept a job waiting, which has then failed.
    pub(super) wasted: Option<Duration>,
}

/// What a turn's first jobs come to, if the database agrees.
pub(super) struct Decided {
    pub(super) results: Vec<Result<Verdict, Fault>>,
    /// The revision that the write counts on, if there is anything to write.
    pub(super) written_at: Option<i64>,
}

impl Turn {
    pub(super) fn new(name: RunName, memory: Memory, jobs: Vec<Queued>) -> Self {
        Self {
            name,
            memory,
            jobs,
            is_fresh: false,
            ended: Vec::new(),
            pause: None,
            wasted: None,
        }
    }

    pub(super) fn commands(&self) -> impl Iterator<Item = &Command> {
        (self.jobs.iter()).filter_map(|queued| match &queued.job.action {
            Action::Command(command) => Some(command),
            _ => None,
        })
    }

    pub(super) fn must_read(&self) -> bool {
        match (&self.memory.known, &self.jobs[0].job.action) {
            // An id is taken to be new, until the database says otherwise.
            (None, Action::Create { .. }) => self.memory.clash.is_some(),
            (Some(known), Action::Command(command)) => !known.covers(&command.needs()),
            (known, _) => known.is_none(),
        }
    }

    pub(super) fn end(&mut self, results: impl IntoIterator<Item = Result<Done, Fault>>) {
        let results: Vec<_> = results.into_iter().collect();
        self.memory.suspects = self.memory.suspects.saturating_sub(results.len());
        self.ended
            .extend(self.jobs.drain(..results.len()).zip(results));
    }

    /// Adds to `batch` what the first jobs come to, and takes it for done in what is known.
    pub(super) fn decide<'a>(&'a mut self, batch: &mut Batch<'a>, time: &DatabaseTime) -> Decided {
        let (name, jobs) = (&self.name, &self.jobs);
        let Some(known) = &mut self.memory.known else {
            let job = &jobs[0].job;
            let result = match &job.action {
                Action::Create {
                    key,
                    driver,
                    marks,
                    first_signal,
                } => {
                    let new = (*key, *driver, marks, first_signal.as_ref());
                    let made = create(name, job, new, batch, time.now());
                    made.map(|made| self.memory.known = Some(made))
                }
                Action::Command(Command::Write(..)) => Err(refusals::lost()),
                Action::Command(Command::Abandon(_)) => Ok(()),
                _ => Err(refusals::not_found(name)),
            };
            return Decided {
                results: vec![result.map(|()| Verdict::Done)],
                written_at: self.memory.known.as_ref().map(|_| 0),
            };
        };
        let (header, clash) = (known.run.header.clone(), self.memory.clash.as_ref());
        let guard = Guard {
            number: known.number,
            revision: known.revision,
            driver: header.driver.filter(|_| known.run.is_driven()),
            turn: clash.map(|clash| clash.turn),
            takes_turn: clash
                .is_some_and(|clash| clash.is_contested && clash.revision != known.revision),
        };
        let mut decision = Decision {
            name,
            known,
            edits: Edits::default(),
            writes: false,
        };
        let mut results = Vec::new();
        for Queued { job, .. } in jobs {
            match decision.decide(job, time.now()) {
                Some(result) => results.push(result),
                None => break,
            }
        }
        let Decision {
            mut edits, writes, ..
        } = decision;
        let written_at = writes.then_some(guard.revision);
        known.run.deliveries.clear();
        if writes {
            known.revision = Key::random().short();
            edits.set("revision", known.revision);
            edits.set_header(Some(&header), &known.run.header);
            batch.add(name, Some(guard), edits, known);
        }
        Decided {
            results,
            written_at,
        }
    }
}

pub(super) fn create<'a>(
    name: &RunName,
    job: &'a Job,
    (key, driver, marks, first_signal): (Key, Option<i64>, &Marks, Option<&Signal>),
    batch: &mut Batch<'a>,
    now: i64,
) -> Result<Known, Fault> {
    let changes = rules::begin(name, driver, marks, now, job.new_lease)?;
    let mut run = Run::new(changes.header.clone(), Liveness::Alive, 0);
    run.totals = Some(Totals {
        run_key: key,
        spent: Amounts::new(),
    });
    run.absorb(&changes);
    let (mut known, mut edits) = (Known::new(run), Edits::default());
    known.revision = Key::random().short();
    edits.set("flow", &*name.flow);
    edits.set("id", &*name.id);
    edits.set("key", key.to_string());
    edits.set("created", now);
    edits.set("revision", known.revision);
    edits.add_effects(changes.effects, &mut known);
    if let Some(send) = first_signal.cloned().map(Command::Send) {
        let sent = known.apply(name, &send, &send.needs(), now, job.new_lease)?;
        edits.add_effects(sent.effects, &mut known);
        known.run.deliveries.clear();
    }
    edits.set_header(None, &known.run.header);
    edits.add_rows(&job.rows, &mut known, now);
    batch.add(name, None, edits, &mut known);
    Ok(known)
}

/// The jobs of a run that exists, as they are decided one after another.
struct Decision<'a, 'b> {
    name: &'b RunName,
    known: &'b mut Known,
    edits: Edits<'a>,
    writes: bool,
}

impl<'a> Decision<'a, '_> {
    /// Gives `None` if the job must wait for the next turn.
    fn decide(&mut self, job: &'a Job, now: i64) -> Option<Result<Verdict, Fault>> {
        match &job.action {
            _ if self.edits.deletes => None,
            Action::Command(command) => self.command(job, command, now),
            Action::Create { .. } => Some(Err(refusals::exists(self.name))),
            Action::Delete if !self.writes => {
                let is_free = check_free(self.name, self.known.run.is_driven());
                (self.writes, self.edits.deletes) = (is_free.is_ok(), is_free.is_ok());
                Some(is_free.map(|()| Verdict::Done).map_err(Fault::from))
            }
            Action::Delete | Action::Purge(_) => None,
        }
    }

    fn command(
        &mut self,
        job: &'a Job,
        command: &Command,
        now: i64,
    ) -> Option<Result<Verdict, Fault>> {
        let (known, needs) = (&mut *self.known, command.needs());
        let is_save = matches!(command, Command::Write(..));
        if job.after_saves.is_some_and(|saves| saves != known.saves) {
            return Some(Ok(if is_save {
                Verdict::Lost
            } else {
                Verdict::Stale
            }));
        }
        if !known.covers(&needs) {
            return None;
        }
        if let Some((name, once)) = needs.delivery
            && !(known.run.deliveries).contains(&(name.to_owned(), once.to_owned()))
        {
            self.edits.assume_new(delivery_text(name, once));
        }
        let before = known.run.header.clone();
        let changes = match known.apply(self.name, command, &needs, now, job.new_lease) {
            Ok(changes) => changes,
            Err(refusal) => return Some(Err(refusal.into())),
        };
        let holds = !matches!(changes.verdict, Verdict::Stale | Verdict::Lost);
        // A repeated signal changes nothing, but is acknowledged only after a commit of its own,
        // since a standby may not have confirmed the first.
        let is_acknowledged = !matches!(
            command,
            Command::Abandon(_)
                | Command::NoteMisfit(_)
                | Command::NoteShutdown(_)
                | Command::Peek(_)
        );
        self.writes |= changes.header != before || (holds && is_acknowledged);
        self.edits.add_effects(changes.effects, known);
        if holds {
            self.edits.add_rows(&job.rows, known, now);
            known.is_held |= is_save || job.rows.driver.is_some();
        }
        if holds && is_save {
            known.saves += 1;
            self.edits.set("saves", known.saves);
        }
        known.is_held &= known.run.is_driven();
        Some(Ok(changes.verdict))
    }
}
