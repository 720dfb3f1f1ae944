//! The versions of the stored format.

use pocketflow::__private::remote::KeyScheme;
use pocketflow::{Error, ErrorKind};
use serde::{Deserialize, Serialize};

use crate::fault::error;

/// A format covers the JSON of records and tasks, how keys are derived, and the order in which
/// tasks are handed out, because Temporal replays that order. A run keeps its format for life.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Format(u32);

impl Format {
    const FIRST: Self = Self(1);

    /// The format of new runs.
    pub(crate) const LATEST: Self = Self(3);

    pub(crate) fn number(self) -> u32 {
        self.0
    }

    /// Refuses a format that this build does not know.
    pub(crate) fn check_known(self) -> Result<(), Error> {
        let (format, first, latest) = (self.0, Self::FIRST.0, Self::LATEST.0);
        if (first..=latest).contains(&format) {
            return Ok(());
        }
        let message = format!(
            "the stored run has format {format}, and this build reads formats {first} to {latest}"
        );
        Err(error(ErrorKind::Incompatible, message))
    }

    /// Whether an endless loop fails. Earlier runs were started with no such limit.
    pub(crate) fn limits_loops(self) -> bool {
        self.0 >= 3
    }

    /// Whether every step saves its inputs, and the position of a first step is saved before its work.
    pub(crate) fn fixes_steps(self) -> bool {
        self.0 >= 3
    }

    pub(crate) fn key_scheme(self) -> KeyScheme {
        match self.0 {
            1 => KeyScheme::V1,
            2 => KeyScheme::V2,
            _ => KeyScheme::V3,
        }
    }
}
