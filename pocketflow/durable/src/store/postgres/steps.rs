//! Steps and the chunks of their states, which are numbered within their run.

use std::collections::HashMap;

use serde_json::Value;
use tokio_postgres::types::Type;

use super::client::{Client, Length};
use super::connection::PATIENCE;
use super::fields::Fields;
use super::job::NewStep;
use crate::saved::Step;
use crate::store::checksum::{checksum, verify};
use crate::store::chunks::{Known, MAX_DEPTH, Tree, numbers};
use crate::store::fault::Fault;
use crate::store::stage::{stage_from_text, stage_to_text};

/// Reading more chunks than this is long work.
const FEW_CHUNKS: usize = 8192;

/// A run's last step, which the next one shares chunks with.
pub(super) struct Tip {
    next_number: i64,
    next_chunk: i64,
    known: Known,
}

impl Tip {
    /// For a new run, whose first step will have this number.
    pub(super) fn at(next_number: i64) -> Self {
        Self {
            next_number,
            next_chunk: 1,
            known: Known::default(),
        }
    }

    pub(super) fn advance(&mut self, step: Step, version: u32) -> NewStep {
        let (stage, mut chunks) = (stage_to_text(&step.stage), Vec::new());
        let checksum = checksum(&[stage.as_bytes(), &step.state]);
        let compared = self.known.compare(step.state);
        let insert = |chunk: &[u8]| {
            chunks.push(chunk.to_vec());
            self.next_chunk += 1;
            Ok::<_, std::convert::Infallible>(self.next_chunk - 1)
        };
        let Ok((Tree { root, depth }, _)) = self.known.store(&compared, insert);
        self.next_number += 1;
        NewStep {
            number: self.next_number - 1,
            path: step.path,
            action: step.action,
            took: step.took.map(|took| took.as_micros() as i64),
            stage,
            version,
            root,
            depth,
            chunks,
            next_chunk: self.next_chunk,
            first_kept: step.first_kept,
            checksum,
        }
    }
}

impl Client {
    /// The step in the `fields` of a run, the version of its state, and the tip that it makes.
    /// It reads the chunks, unless all of them came `with_root`.
    pub(super) async fn step(
        &self,
        length: Length,
        fields: &Value,
        root: Vec<u8>,
        with_root: HashMap<i64, Vec<u8>>,
    ) -> Result<(Step, u32, Tip), Fault> {
        let (run, stage): (i64, _) = (fields["row"].number("run")?, fields.text("stage")?);
        let row = &fields["step"];
        let mut tip = Tip {
            next_number: row.number::<i64>("number")? + 1,
            next_chunk: row.number("next_chunk")?,
            known: Known::default(),
        };
        let (mut state, mut depth) = (root, row.number::<u32>("depth")?);
        if !with_root.is_empty() {
            let tree = Tree {
                root: state,
                depth: std::mem::take(&mut depth),
            };
            state = tip
                .known
                .load(tree, |number| Ok(with_root.get(&number).cloned()))?;
        }
        // Chunks never change, so each level of the tree may be read on its own.
        for _ in 0..depth.min(MAX_DEPTH) {
            let wanted: Vec<i64> = numbers(&state).collect();
            let sql =
                "SELECT number, bytes FROM pocketflow.chunks WHERE run = $1 AND number = ANY ($2)";
            let parameters = [(&run as _, Type::INT8), (&wanted as _, Type::INT8_ARRAY)];
            let length = if wanted.len() > FEW_CHUNKS {
                Length::Long
            } else {
                length
            };
            let rows = self.query(length, sql, &parameters, PATIENCE).await?;
            let chunks = rows
                .iter()
                .map(|row| Ok((row.try_get(0)?, row.try_get(1)?)));
            let chunks: HashMap<i64, &[u8]> = chunks.collect::<Result<_, Fault>>()?;
            let level = Tree {
                root: state,
                depth: 1,
            };
            state = tip.known.load(level, |number| {
                Ok(chunks.get(&number).map(|chunk| chunk.to_vec()))
            })?;
        }
        verify(
            row.number("checksum")?,
            &[stage.as_bytes(), &state],
            "a saved step",
        )?;
        let step = Step {
            path: fields.text("path")?.to_owned(),
            action: row.text("action")?.to_owned(),
            stage: stage_from_text(stage)?,
            state,
            first_kept: None,
            took: None,
        };
        Ok((step, row.number("version")?, tip))
    }
}
