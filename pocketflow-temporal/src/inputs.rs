//! The inputs that a step began with, as a record holds them.

use pocketflow::__private::remote::{FixedInput, FixedInputs, PieceId};
use serde::{Deserialize, Serialize};

use crate::message::Id;

/// Inputs that take more than this together are kept only to be recognised.
const MAX_WHOLE_BYTES: usize = 1_000_000;

/// So much of the inputs is then kept, for a message to show.
const SHOWN_BYTES: usize = 512;
const SHOWN_BYTES_IN_ALL: usize = 10_000;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Inputs {
    /// What the library finds them by.
    pub(crate) key: Id,
    /// The path of their node.
    pub(crate) node: String,
    /// Whether each has all of its JSON, so that it can be read back.
    is_whole: bool,
    /// The key of each one's piece, its digest, and its JSON.
    items: Vec<(Id, Id, String)>,
}

impl Inputs {
    pub(crate) fn new((id, fixed): (PieceId, FixedInputs)) -> Self {
        let bytes: usize = fixed.inputs.iter().map(|input| input.json.len()).sum();
        let item = |input: FixedInput| {
            let json = String::from_utf8_lossy(&input.json).into_owned();
            (input.key.into(), input.digest.into(), json)
        };
        let mut inputs = Self {
            key: id.key.into(),
            node: id.path.to_string(),
            is_whole: fixed.is_whole,
            items: fixed.inputs.into_iter().map(item).collect(),
        };
        if !inputs.is_whole || bytes > MAX_WHOLE_BYTES {
            inputs.shrink();
        }
        inputs
    }

    /// Gives up reading them back. They keep their keys.
    pub(crate) fn shrink(&mut self) {
        let shown = (SHOWN_BYTES_IN_ALL / self.items.len().max(1)).min(SHOWN_BYTES);
        for (_, _, json) in &mut self.items {
            self.is_whole &= json.len() <= shown;
            json.truncate(json.floor_char_boundary(shown));
        }
    }

    pub(crate) fn to_remote(&self) -> FixedInputs {
        let input = |(key, digest, json): &(Id, Id, String)| FixedInput {
            key: (*key).into(),
            digest: (*digest).into(),
            json: json.as_bytes().into(),
            // Only an edit asks what has begun, and Temporal has none.
            was_begun: false,
        };
        FixedInputs {
            inputs: self.items.iter().map(input).collect(),
            is_whole: self.is_whole,
            ..FixedInputs::default()
        }
    }
}
