//! A task: what is saved of it, and what its readers are told.

use serde::{Deserialize, Serialize};

/// The state of a run.
#[derive(Default, Serialize, Deserialize)]
pub struct Task {
    /// The submitted text.
    pub data: String,
    /// The latest draft, which is the result once it is approved.
    pub draft: String,
    pub rejections: u32,
}

/// One event of a task's stream.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Update {
    Pending,
    Running(Text),
    WaitingForReview {
        output_to_review: String,
        question_id: String,
    },
    ProcessingFeedback,
    Completed {
        final_result: String,
    },
    Failed {
        error: String,
    },
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Text {
    /// The whole text so far, which replaces what the reader has.
    Draft(String),
    /// The next piece.
    Token(String),
}

impl Update {
    pub fn blank_draft() -> Self {
        Self::Running(Text::Draft(String::new()))
    }

    pub fn status(&self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Running(_) => "running",
            Self::WaitingForReview { .. } => "waiting_for_review",
            Self::ProcessingFeedback => "processing_feedback",
            Self::Completed { .. } => "completed",
            Self::Failed { .. } => "failed",
        }
    }

    pub fn is_last(&self) -> bool {
        matches!(self, Self::Completed { .. } | Self::Failed { .. })
    }
}
