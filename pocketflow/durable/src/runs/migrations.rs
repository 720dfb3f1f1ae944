//! Rewriting the states that older builds of a flow have saved.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use pocketflow_core::base::{Error, ErrorKind};
use serde_json::Value;

use crate::backend::Versioned;
use crate::rules::RunName;

type Rewrite = Arc<dyn Fn(&mut Value) + Send + Sync>;

/// Each rewrite, by the version that it brings a state to.
#[derive(Clone, Default)]
pub(crate) struct Migrations(BTreeMap<u32, Rewrite>);

impl Migrations {
    #[track_caller]
    pub(crate) fn add(&mut self, version: u32, rewrite: Rewrite) {
        assert!(
            version >= 2,
            "a flow starts at version 1, so its first migration is `migrate(2, …)`"
        );
        let earlier = self.0.insert(version, rewrite);
        assert!(earlier.is_none(), "`migrate({version}, …)` is given twice");
    }

    /// The version of the states that this build saves.
    pub(crate) fn version(&self) -> u32 {
        self.0.last_key_value().map_or(1, |(version, _)| *version)
    }

    /// The JSON of `state` in this build's version.
    pub(crate) fn apply<'a>(
        &self,
        state: &'a Versioned,
        run: &RunName,
    ) -> Result<Cow<'a, [u8]>, Error> {
        let (stored, own) = (state.version, self.version());
        if stored == own {
            return Ok(Cow::Borrowed(&state.bytes));
        }
        if stored > own {
            let what = format!(
                "has a state of version {stored}, and this build reads up to version {own}"
            );
            return Err(run.error(ErrorKind::Incompatible, what));
        }
        let mut json: Value = serde_json::from_slice(&state.bytes).map_err(|cause| {
            let what = "has a state that cannot be migrated";
            run.error(ErrorKind::Incompatible, what).because(cause)
        })?;
        let rewrites = self.0.range(stored + 1..);
        rewrites.for_each(|(_, rewrite)| rewrite(&mut json));
        Ok(Cow::Owned(json.to_string().into_bytes()))
    }
}
