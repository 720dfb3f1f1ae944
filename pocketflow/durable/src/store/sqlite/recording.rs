//! The rows of a run's recording, and the graph of its flow.

use super::db::Db;
use super::signals::LAST_STEP;
use crate::backend::{Claim, RecordingPart};
use crate::rules::RunName;
use crate::saved::RecordingRow;
use crate::store::fault::Fault;

impl Db {
    pub(super) fn put_recording_row(&self, run: i64, row: &RecordingRow) -> Result<(), Fault> {
        let sql = format!(
            "INSERT INTO tape (run, number, restarts, lines, step) VALUES (?1, ?2, ?3, ?4, {LAST_STEP} + 1)"
        );
        self.execute(&sql, (run, row.number, row.restarts, &row.lines))
            .map(drop)
    }

    pub(super) fn recording_rows(
        &self,
        name: &RunName,
        part: RecordingPart,
    ) -> Result<Vec<RecordingRow>, Fault> {
        let sql = "SELECT number, restarts, lines FROM tape WHERE run = ?1 AND number >= ifnull((
                       SELECT number FROM tape WHERE ?2 AND run = ?1 AND restarts ORDER BY number DESC LIMIT 1), 0)
                   ORDER BY number";
        self.map_rows(
            sql,
            (self.run(name)?.number, part == RecordingPart::SinceRestart),
            |row| {
                let (number, restarts, lines) = row.try_into()?;
                Ok(RecordingRow {
                    number,
                    restarts,
                    lines,
                })
            },
        )
    }

    pub(super) fn put_graph(&self, name: &RunName, claim: &Claim) -> Result<(), Fault> {
        let sql = "INSERT INTO flows (flow, graph) VALUES (?, ?)
                   ON CONFLICT DO UPDATE SET graph = excluded.graph WHERE graph <> excluded.graph";
        let put = |graph: &str| self.execute(sql, (&*name.flow, graph)).map(drop);
        claim.graph.as_deref().map_or(Ok(()), put)
    }
}
