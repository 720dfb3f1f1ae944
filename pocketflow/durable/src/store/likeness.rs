//! Telling ready runs apart by the row of their last step alone.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;

use serde_json::Value;

use super::stage::stage_from_text;
use crate::backend::Likeness;
use crate::saved::Stage;

/// A longer stage holds an edge's data, so the queue need not read more of one.
pub(super) const STAGE_LENGTH: usize = 256;

/// The row of a run's last step. Whatever is missing or damaged is empty.
pub(super) struct LastStep<'a> {
    pub(super) version: i64,
    pub(super) path: &'a str,
    pub(super) action: &'a str,
    pub(super) stage: &'a str,
    /// The state, if it is small enough to sit in the row.
    pub(super) state: &'a [u8],
}

impl LastStep<'_> {
    pub(super) fn likeness(&self) -> Likeness {
        let mut hasher = DefaultHasher::new();
        (self.version, self.path, self.action).hash(&mut hasher);
        // An edge's data differs from run to run.
        if let Ok(Stage::Before(_, None)) = stage_from_text(self.stage) {
            self.stage.hash(&mut hasher);
        }
        let position = hasher.finish();
        let state = serde_json::from_slice(self.state).unwrap_or_default();
        hash_shape(&state, &mut hasher);
        let shape = hasher.finish();
        Likeness { position, shape }
    }
}

fn hash_shape(value: &Value, hasher: &mut DefaultHasher) {
    discriminant(value).hash(hasher);
    match value {
        Value::Array(items) if !items.is_empty() => hash_shape(&items[0], hasher),
        Value::Object(fields) => {
            for (name, value) in fields {
                name.hash(hasher);
                hash_shape(value, hasher);
            }
        }
        _ => {}
    }
}
