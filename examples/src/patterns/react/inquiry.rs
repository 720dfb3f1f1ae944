//! The state of the flow.

use std::fmt::{self, Display};

use crate::tools::{Call, clip};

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
    pub(super) call: Option<Call>,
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

/// The room in a prompt for all the steps before the latest.
const EARLIER_BYTES: usize = 8000;

impl Inquiry {
    /// An inquiry that has not begun.
    pub fn new(question: impl Into<String>) -> Self {
        Self {
            question: question.into(),
            ..Self::default()
        }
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

    /// The question and the steps, with the earlier ones cut to share their room.
    pub(super) fn history(&self) -> String {
        let mut history = format!("Question: {}\n", self.question);
        if let Some((latest, earlier)) = self.steps.split_last() {
            for step in earlier {
                history += &clip(&step.to_string(), EARLIER_BYTES / earlier.len());
                history.push('\n');
            }
            history += &format!("{latest}\n");
        }
        history
    }

    pub(super) fn history_and_thought(&self) -> String {
        format!("{}Thought: {}", self.history(), self.thought)
    }
}
