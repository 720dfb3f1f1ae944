//! Noting on a run that a worker cannot take its last edit.

use std::time::Duration;

use pocketflow_core::base::SavedError;
use serde_json::json;
use tokio_postgres::types::Type;

use super::client::{Client, Length};
use super::fields::escaped;
use super::runs::IS_NAMED;
use crate::backend::RunName;
use crate::saved::Step;
use crate::store::failure::failure_details;
use crate::store::fault::Fault;

impl Client {
    /// A repeat does no harm, so this needs no lane and no receipt.
    pub(super) async fn refuse_edit(
        &self,
        run: &RunName,
        refusal: &SavedError,
    ) -> Result<(), Fault> {
        // `|| ''` keeps the planner off the index of statuses.
        let sql = format!(
            "UPDATE pocketflow.runs r SET message = $1::jsonb->>2, failure = $1::jsonb->>3
             WHERE {IS_NAMED} AND status || '' = 'ready' AND driver IS NULL
                 AND (SELECT path FROM pocketflow.steps WHERE run = r.run AND number = r.last_step) = $1::jsonb->>4"
        );
        let details = failure_details(refusal);
        let texts = json!([*run.flow, *run.id, refusal.message, details, Step::EDIT]);
        let texts = escaped(texts).to_string();
        let parameters = [(&texts as _, Type::TEXT)];
        let done = self.query(Length::Long, &sql, &parameters, Duration::ZERO);
        done.await.map(drop)
    }
}
