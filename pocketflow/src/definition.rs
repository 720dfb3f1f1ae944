//! A flow as a store needs it: what runs it, what encodes its state, and what fits it.

use std::fmt::Display;

use serde_json::Value;

use crate::action::Action;
use crate::boxed::BoxNode;
use crate::encoding::Codec;
use crate::error::{Error, ErrorKind};
use crate::fit::Place;
use crate::journal::{Gate, Piece, Stage};
use crate::node::Node;
use crate::outline::{Outline, Outliner, Work, gone};

pub(crate) struct Definition<S, A> {
    pub(crate) flow: BoxNode<S, A>,
    pub(crate) codec: Codec<S>,
    outline: Outline,
}

impl<S: Send + 'static, A: Action> Definition<S, A> {
    pub(crate) fn new(flow: BoxNode<S, A>, codec: Codec<S>) -> Self {
        let outline = Outliner::default().of(flow.__name(), &flow);
        Self {
            flow,
            codec,
            outline,
        }
    }

    pub(crate) fn top(&self) -> Place<'_> {
        Place {
            name: self.flow.__name(),
            outline: &self.outline,
        }
    }

    /// Whether the gate at `path` can read `answer`.
    pub(crate) fn check_answer(&self, path: &str, answer: &Value) -> Result<(), Error> {
        let Some(decodes) = self.top().find(path)?.and_then(Place::gate) else {
            return Ok(());
        };
        decodes(answer.to_string().as_bytes()).map_err(|cause| unreadable_answer(path, cause))
    }

    /// Whether this flow has every node that a stored run stands at, and reads what they saved.
    pub(crate) fn check_fit(
        &self,
        stage: &Stage,
        pieces: &[Piece],
        gates: &[Gate],
    ) -> Result<(), Error> {
        let top = self.top();
        match stage {
            Stage::Before(position) => top.check_position(position, top.name)?,
            Stage::Done(label) => drop(action::<A>(label)?),
            Stage::Failed { .. } => {}
        }
        for Gate { question, .. } in gates {
            if top
                .find(&question.path)?
                .is_some_and(|node| node.gate().is_none())
            {
                return Err(gone(Default::default(), &question.path));
            }
        }
        for piece @ Piece {
            path,
            stage,
            data,
            input,
            ..
        } in pieces
        {
            let Some(node) = top.find(path)? else {
                continue;
            };
            let incompatible =
                |what| Error::of(ErrorKind::Incompatible, format!("`{path}` {what}")).at(path);
            let decodes = node.saved_work(path)?;
            if let (Stage::Done(label), Some(Work::SubFlow { labels, .. })) = (stage, node.work())
                && !labels.contains(&label.as_str())
            {
                return Err(incompatible("has saved an action that its sub-flow lacks")
                    .because(format!("{label:?}")));
            }
            match (stage, node.sub_flow()) {
                (Stage::Failed { .. }, None) => continue,
                (Stage::Before(_), None) => {
                    return Err(incompatible("has a saved sub-flow, but no `flow`"));
                }
                (Stage::Before(position), Some(sub_flow)) => {
                    sub_flow.check_position(position, path)?
                }
                _ => {}
            }
            let saved = if piece.has_only_input() { input } else { data };
            decodes(saved)
                .map_err(|cause| incompatible("cannot read its saved work").because(cause))?;
        }
        Ok(())
    }
}

pub(crate) fn unreadable_answer(path: &str, cause: String) -> Error {
    Error::of(
        ErrorKind::BadAnswer,
        format!("`{path}` cannot read the answer"),
    )
    .at(path)
    .because(cause)
}

/// Encodes the state that `run` starts with.
pub fn encode_state<S>(codec: &Codec<S>, state: &S, run: &impl Display) -> Result<Vec<u8>, Error> {
    (codec.encode)(state).map_err(|cause| {
        Error::of(
            ErrorKind::Store,
            format!("the state of {run} cannot be saved"),
        )
        .because(cause)
    })
}

pub fn decode_state<S>(codec: &Codec<S>, bytes: &[u8], run: &impl Display) -> Result<S, Error> {
    (codec.decode)(bytes).map_err(|cause| {
        let summary = format!("the stored state of {run} does not fit its type");
        Error::of(ErrorKind::Incompatible, summary).because(cause)
    })
}

/// The action that a stored run ended with.
pub fn action<A: Action>(label: &str) -> Result<A, Error> {
    A::from_label(label).ok_or_else(|| {
        Error::of(
            ErrorKind::Incompatible,
            format!("the stored run ended with {label:?}, but this flow has no such action"),
        )
    })
}
