//! How a call to a model fails, and whether to try it again.

use pocketflow::Retry;

use crate::model;

/// A failed call. Each message is complete, cause included.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The embedded model could not be loaded or run.
    #[error(transparent)]
    Embedded(#[from] model::Error),
    /// The reply does not have the shape that was asked for.
    #[error("the model's reply does not fit: {reason}")]
    Invalid {
        /// What the model wrote.
        reply: String,
        /// What is wrong with it.
        reason: String,
    },
    /// A label or JSON was cut off, so none of it is used.
    #[error("the model's reply was cut off at {max_tokens} tokens; raise --max-tokens")]
    CutOff {
        /// The limit that it reached.
        max_tokens: usize,
    },
}

/// The policy for `#[node(retry = llm::retry)]`.
pub fn retry(error: &Error) -> Retry {
    match error {
        Error::Embedded(_) => Retry::Never,
        Error::Invalid { .. } | Error::CutOff { .. } => Retry::After(std::time::Duration::ZERO),
    }
}
