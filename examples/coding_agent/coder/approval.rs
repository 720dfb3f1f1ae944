//! What the gates ask, how it is shown, and what counts as a yes.

use pocketflow_examples::tools::clip;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Request {
    /// Such as "Run this command".
    pub question: String,
    /// The whole command or diff.
    pub body: String,
}

impl Request {
    /// The body, behind a margin that it cannot leave.
    pub fn shown(&self) -> String {
        self.body
            .split('\n')
            .map(|line| format!("  | {}\n", visible(line)))
            .collect()
    }

    /// It gives the size, since padding could push the body's start off the screen.
    pub fn prompt(&self) -> String {
        let lines = self.body.split('\n').count();
        let plural = if lines == 1 { "" } else { "s" };
        format!(
            "{} ({lines} line{plural}, {} bytes)? [y/N, or say what to do instead] ",
            visible(&self.question),
            self.body.len()
        )
    }
}

/// Spells out control characters, and also those that take no room or pass for a space.
fn visible(line: &str) -> String {
    let mut shown = String::new();
    for character in line.chars() {
        match character {
            '\t' | '\\' | '\'' | '"' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    shown
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Yes,
    /// With what the model is told.
    No(String),
}

impl Answer {
    /// A line that the end of input cut short is no answer.
    pub fn read(line: &str) -> Option<Self> {
        let line = line.strip_suffix('\n')?.trim();
        Some(match line.to_lowercase().as_str() {
            "y" | "yes" => Self::Yes,
            "" | "n" | "no" => Self::No("the user refused this".into()),
            _ => Self::No(format!(
                "the user refused this, and said: {}",
                clip(line, 600)
            )),
        })
    }
}
