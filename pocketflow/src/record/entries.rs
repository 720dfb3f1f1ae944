//! The three things that a run saves: steps, pieces and gates.

use std::cmp::Ordering;

use serde_json::Value;

use super::stage::Stage;
use crate::base::{Key, NodePath, Question};

/// A finished step of the run's own flow.
pub(crate) struct Step {
    pub(crate) path: String,
    pub(crate) action: String,
    pub(crate) stage: Stage,
    pub(crate) state: Vec<u8>,
}

/// The work of a `checkpoint` node on one input.
#[derive(Clone)]
pub struct Piece {
    pub id: PieceId,
    pub stage: Stage,
    /// The output of `exec`, or the state of a sub-flow.
    pub data: Vec<u8>,
    /// The state that a sub-flow began with. It is saved once, before the first step.
    pub input: Vec<u8>,
}

/// Which piece is meant, and where it belongs.
#[derive(Clone)]
pub struct PieceId {
    pub key: Key,
    /// The key of the run, or of the sub-flow's piece, whose step this is part of.
    pub owner: Key,
    pub path: NodePath,
}

impl Piece {
    /// Whether this is a sub-flow that has begun, but has finished no step.
    pub(crate) fn has_only_input(&self) -> bool {
        matches!(&self.stage, Stage::Before(position) if position.is_empty())
    }
}

/// One visit of a gate.
#[derive(Clone, PartialEq)]
pub struct Gate {
    pub key: Key,
    /// The key of the run, or of the sub-flow's piece, whose step this is part of.
    pub owner: Key,
    pub path: NodePath,
    pub question_id: String,
    /// What the gate's `prep` returned.
    pub asked: Value,
    /// The answer, as JSON text.
    pub answer: Option<String>,
}

impl Gate {
    /// The question as users see it.
    pub fn question(&self) -> Question {
        self.clone().into_question()
    }

    pub(crate) fn into_question(self) -> Question {
        Question {
            id: self.question_id,
            path: self.path.to_string(),
            value: self.asked,
        }
    }

    /// The questions of those `gates` that have no answer, in the order of their items.
    pub(crate) fn open_questions(mut gates: Vec<Self>) -> Vec<Question> {
        gates.retain(|gate| gate.answer.is_none());
        gates.sort_by(Self::by_item);
        gates.into_iter().map(Self::into_question).collect()
    }

    /// Orders gates by their items, whichever item happened to ask first.
    pub(crate) fn by_item(&self, other: &Self) -> Ordering {
        self.path.items().cmp(other.path.items())
    }
}
