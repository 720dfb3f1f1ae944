//! Notices a model that sends a useless call again.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// The calls that would give nothing new, and how often the model has repeated one since it last wrote a new one.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Repeats {
    #[serde(rename = "failed")]
    useless: BTreeSet<String>,
    in_a_row: u32,
}

impl Repeats {
    /// What the model is told if it repeats a call that failed.
    pub const WARNING: &str =
        "you have already made this very call, and it failed; try something else";

    /// Keeps a call that has failed, or whose result the model has.
    pub fn add(&mut self, call: String) {
        self.useless.insert(call);
    }

    /// Whether `call` has been added, and so should not run. Ask once for each call.
    pub fn catches(&mut self, call: &str) -> bool {
        let is_repeat = self.useless.contains(call);
        self.in_a_row = if is_repeat { self.in_a_row + 1 } else { 0 };
        is_repeat
    }

    /// For `on_try`: after a repeat the model samples, since its likeliest reply is the same again.
    pub fn attempt(&self) -> u32 {
        self.in_a_row + 1
    }

    /// Whether the model has repeated itself even after it was told.
    pub fn is_stuck(&self) -> bool {
        self.in_a_row > 1
    }
}
