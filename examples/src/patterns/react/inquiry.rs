//! The state of the flow.

use std::fmt::{self, Display};

use crate::tools::Repeats;

/// A question, and the work on it.
#[derive(Default)]
pub struct Inquiry {
    /// What was asked.
    pub question: String,
    /// The iterations that ran a tool.
    pub steps: Vec<Step>,
    /// The model's answer.
    pub answer: Option<String>,
    pub(super) thought: String,
    /// The start of the folder's listing.
    pub(super) files: String,
    pub(super) repeats: Repeats,
    /// The model calls tools in its own way, or may yet prove to.
    pub(super) is_native: bool,
}

/// One finished iteration.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// The model's reasoning.
    pub thought: String,
    /// The tool and its arguments.
    pub action: String,
    /// The tool's output, or why it failed.
    pub observation: String,
}

impl Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            thought,
            action,
            observation,
        } = self;
        write!(
            formatter,
            "Thought: {thought}\nAction: {action}\nObservation: {observation}"
        )
    }
}

impl Inquiry {
    /// An inquiry that has not begun.
    pub fn new(question: impl Into<String>) -> Self {
        Self {
            question: question.into(),
            ..Self::default()
        }
    }

    /// A file that the thought names, and that no call has read or found a line in. A sum or an
    /// answer that came before it would be made up.
    pub(super) fn unread_file(&self) -> Option<&str> {
        let is_read = |file: &str| {
            let line = format!("{file}:");
            (self.steps.iter())
                .any(|step| step.action.contains(file) || step.observation.contains(&line))
        };
        // A name with no extension may be an ordinary word.
        let mut files = self.files.lines().filter(|file| file.contains('.'));
        files.find(|file| self.thought.contains(file) && !is_read(file))
    }

    /// The answer or, failing that, the steps so far.
    pub fn result(&self) -> String {
        let steps = || {
            self.steps
                .iter()
                .map(Step::to_string)
                .collect::<Vec<_>>()
                .join("\n")
        };
        self.answer.clone().unwrap_or_else(steps)
    }
}
