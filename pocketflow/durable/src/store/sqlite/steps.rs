//! The rows of a run's saved steps, and of their states' chunks.

use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime};

use rusqlite::params;

use super::db::Db;
use super::runs::Row;
use crate::saved::{SavedStep, Step};
use crate::store::checksum::{checksum, verify};
use crate::store::chunks::{Compared, Known, Tree};
use crate::store::fault::Fault;
use crate::store::stage::{stage_from_text, stage_to_text};

/// Only a step whose number this divides names its run, and so is in the index `milestones`. Others
/// are found by going back from one. An index of them all would cost each commit another page.
const STEPS_PER_MILESTONE: i64 = 64;

/// A run's last step, which the next one links to and shares chunks with.
pub(super) struct Tip {
    row: Option<i64>,
    next_number: i64,
    known: Known,
}

impl Tip {
    /// For a new run, whose first step will have this number.
    pub(super) fn at(next_number: i64) -> Self {
        Self {
            row: None,
            next_number,
            known: Known::default(),
        }
    }

    pub(super) fn number(&self) -> u64 {
        (self.next_number - 1).cast_unsigned()
    }

    pub(super) fn chunks(&self) -> impl Iterator<Item = i64> {
        self.known.chunks()
    }

    /// Does all the work on the next step that needs no database. The last one must be stored.
    pub(super) fn prepare(&mut self, step: Step, version: u32) -> NewStep {
        let stage = stage_to_text(&step.stage);
        NewStep {
            previous: self.row,
            number: self.next_number,
            path: step.path,
            action: step.action,
            took: step.took.map(|took| took.as_micros() as i64),
            version,
            sum: checksum(&[stage.as_bytes(), &step.state]),
            stage,
            state: self.known.compare(step.state),
        }
    }
}

pub(super) struct NewStep {
    previous: Option<i64>,
    number: i64,
    path: String,
    action: String,
    took: Option<i64>,
    version: u32,
    stage: String,
    sum: i64,
    state: Compared,
}

/// A step's row without its state.
pub(super) struct Link {
    pub(super) row: i64,
    pub(super) step: SavedStep,
    pub(super) took: Option<Duration>,
}

impl Db {
    /// Adds a step, which becomes the `tip`, and gives its row. After a rollback it may be added again.
    /// There is no `run` yet for the steps that one begins with.
    pub(super) fn insert_step(
        &self,
        run: Option<i64>,
        tip: &mut Tip,
        step: &NewStep,
    ) -> Result<i64, Fault> {
        let mut insert = self
            .connection
            .prepare_cached("INSERT INTO chunks (bytes) VALUES (?)")?;
        let (Tree { root, depth }, added) = tip
            .known
            .store(&step.state, |chunk| insert.insert([chunk]))?;
        let time = self.clock.now() / 1000;
        let run = run.filter(|_| step.number % STEPS_PER_MILESTONE == 0);
        self.execute(
            "INSERT INTO steps (previous, number, path, action, time, stage, root, depth, first_chunk, chunk_count, checksum, version, took, milestone_of)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![step.previous, step.number, step.path, step.action, time, step.stage, root, depth, added.start, added.end - added.start, step.sum, step.version, step.took, run],
        )?;
        let row = self.connection.last_insert_rowid();
        (tip.row, tip.next_number) = (Some(row), step.number.saturating_add(1));
        Ok(row)
    }

    /// The step at `row`, the version of its state, and the tip that it makes.
    pub(super) fn step(&self, row: i64) -> Result<(Step, u32, Tip), Fault> {
        let sql = "SELECT number, path, action, stage, root, depth, checksum, version FROM steps WHERE step = ?";
        let (number, path, action, stage, root, depth, sum, version): (
            i64,
            _,
            _,
            String,
            _,
            _,
            _,
            _,
        ) = self.rows(sql, [row])?.pop().ok_or_else(missing_step)?;
        let mut tip = Tip {
            row: Some(row),
            next_number: number.saturating_add(1),
            known: Known::default(),
        };
        let state = tip
            .known
            .load(Tree { root, depth }, |number| self.chunk(number))?;
        verify(sum, &[stage.as_bytes(), &state], "a saved step")?;
        Ok((
            Step {
                path,
                action,
                stage: stage_from_text(&stage)?,
                state,
                first_kept: None,
                took: None,
            },
            version,
            tip,
        ))
    }

    fn chunk(&self, number: i64) -> Result<Option<Vec<u8>>, Fault> {
        let mut rows = self.rows("SELECT bytes FROM chunks WHERE chunk = ?", [number])?;
        Ok(rows.pop().map(|(bytes,)| bytes))
    }

    /// Those of a run's steps that have these `numbers`, oldest first.
    pub(super) fn links(
        &self,
        run: &Row,
        numbers: RangeInclusive<i64>,
    ) -> Result<Vec<Link>, Fault> {
        let sql = "SELECT step FROM steps INDEXED BY milestones WHERE milestone_of = ? AND number >= ? ORDER BY number LIMIT 1";
        let milestone = self.value(sql, (run.number, numbers.end()))?;
        let mut next = Some(milestone.unwrap_or(run.run.last_step));
        let sql = "SELECT previous, number, path, action, time, took FROM steps WHERE step = ?";
        let (mut links, mut later) = (Vec::new(), None);
        while let Some(row) = next {
            let (previous, number, path, action, time, took): (
                Option<i64>,
                i64,
                _,
                _,
                i64,
                Option<i64>,
            ) = self.rows(sql, [row])?.pop().ok_or_else(missing_step)?;
            if (later.replace(number)).is_some_and(|later| number.checked_add(1) != Some(later)) {
                return Err(missing_step());
            }
            if numbers.contains(&number) {
                let micros = |micros: i64| Duration::from_micros(micros.unsigned_abs());
                let step = SavedStep {
                    number: number.cast_unsigned(),
                    path,
                    action,
                    time: SystemTime::UNIX_EPOCH + micros(time),
                };
                let took = took.map(micros);
                links.push(Link { row, step, took });
            }
            next = previous.filter(|_| number > *numbers.start());
        }
        links.reverse();
        Ok(links)
    }
}

pub(super) fn missing_step() -> Fault {
    Fault::damaged("a saved step is missing")
}
