//! The recordings of stored runs.

use std::sync::Arc;

use super::backend::{RunName, TapePart};
use super::stored_flow::StoredFlow;
use crate::base::{Action, Error, ErrorKind};
use crate::record::recording::{Recording, Sheet, Tape, read_goes};
use crate::runtime::NextRow;

impl<S: Send + 'static, A: Action> StoredFlow<S, A> {
    /// What gives the rows of the entries on `sheet`, after those that earlier drivers wrote.
    pub(super) async fn tape(
        &self,
        run: &RunName,
        sheet: Arc<Sheet>,
        is_new: bool,
    ) -> Result<NextRow, Error> {
        let tail = match is_new {
            true => Vec::new(),
            false => self.store.tape(run.clone(), TapePart::SinceRestart).await?,
        };
        let mut tape = Tape::new(sheet, &tail);
        Ok(Box::new(move || tape.next_row()))
    }

    pub(super) async fn recording(&self, run: RunName) -> Result<Recording, Error> {
        let rows = self.store.tape(run.clone(), TapePart::All).await?;
        let mut entries = read_goes(&rows).map_err(|cause| {
            run.error(ErrorKind::Store, "has a damaged recording")
                .because(cause)
        })?;
        self.renaming.update_entries(&mut entries)?;
        Ok(Recording::of(Some(self.definition.graph()), entries))
    }
}
