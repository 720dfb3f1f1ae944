//! A task: what is saved of it, and what its readers are told.

use std::time::UNIX_EPOCH;

use pocketflow::{RunInfo, Status};
use serde::{Deserialize, Serialize};

/// The state of a run.
#[derive(Default, Serialize, Deserialize)]
pub struct Task {
    /// The submitted text.
    pub data: String,
    /// The latest draft, which is the result once it is approved.
    pub draft: String,
    pub rejections: u32,
    /// Whether the draft ends at the token limit, rather than where the model meant it to.
    #[serde(default)]
    pub cut_short: bool,
}

/// Names a state of a task, so that an act can say which one the person saw.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Version(String);

impl Version {
    pub fn of(run: &RunInfo) -> Self {
        let steps = run.steps;
        match run.status {
            Status::Running | Status::Ready => Self::working(steps),
            // A task can stop many times at one step, so the time tells those apart.
            _ => {
                let time = run.updated.duration_since(UNIX_EPOCH).unwrap_or_default();
                Self(format!("{steps}-{:x}", time.as_nanos()))
            }
        }
    }

    /// Queued, drafting and retrying are one state: whoever cancels one means the others too.
    pub fn working(steps: u64) -> Self {
        Self(steps.to_string())
    }
}

/// One event of a task's stream.
#[derive(PartialEq, Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub update: Update,
    pub version: Version,
}

#[derive(PartialEq, Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Update {
    Pending,
    Running(Text),
    /// A try has failed, for the reason in `retrying`, and another will follow.
    #[serde(rename = "running")]
    Retrying {
        #[serde(flatten)]
        text: Text,
        retrying: String,
    },
    WaitingForReview {
        output_to_review: String,
        question_id: String,
        cut_short: bool,
    },
    ProcessingFeedback,
    Completed {
        final_result: String,
    },
    Failed {
        error: String,
        /// The last whole one, if any.
        draft: String,
    },
    Cancelled,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Text {
    /// The whole text so far, which replaces what the reader has.
    Draft(String),
    /// The next piece.
    Token(String),
}

impl Text {
    pub fn blank() -> Self {
        Self::Draft(String::new())
    }
}

impl Update {
    /// What the store says of a task.
    pub fn of(status: Status, task: &Task) -> Self {
        let draft = task.draft.clone();
        match status {
            // The flow has one gate, so a paused run has one question.
            Status::Paused { mut questions, .. } => Self::WaitingForReview {
                output_to_review: draft,
                question_id: questions.remove(0).id,
                cut_short: task.cut_short,
            },
            Status::Finished => Self::Completed {
                final_result: draft,
            },
            Status::Failed { message, .. } => Self::Failed {
                error: message,
                draft,
            },
            Status::Cancelled => Self::Cancelled,
            Status::Running => Self::Running(Text::blank()),
            _ => Self::Pending,
        }
    }

    pub fn is_last(&self) -> bool {
        matches!(
            self,
            Self::Completed { .. } | Self::Failed { .. } | Self::Cancelled
        )
    }
}
