//! How a call to a model fails, and whether to try it again.

use std::time::Duration;

use pocketflow::Retry;

use crate::model;

/// The longest pause that a server can ask for.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// A failed call. Each message is complete, cause included, and none holds the API key.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The embedded model could not be loaded or run.
    #[error(transparent)]
    Embedded(#[from] model::Error),
    /// The `LLM_*` variables are half set or malformed.
    #[error("{0}")]
    Settings(String),
    /// The server answered with an error.
    #[error("the model's server answered {status}: {message}{}", hint(*status))]
    Status {
        /// The HTTP status.
        status: u16,
        /// What the server said.
        message: String,
        /// The pause that it asked for.
        retry_after: Option<Duration>,
    },
    /// The server could not be reached, or its reply broke off or was garbled.
    #[error("the model's server failed: {0}")]
    Broken(String),
    /// The server sent nothing for this long.
    #[error("the model's server sent nothing for {0:?}; if it is only slow, raise LLM_TIMEOUT")]
    Stalled(Duration),
    /// The model, or a filter in front of it, declined to answer.
    #[error("the model refused: {0}")]
    Refused(String),
    /// The reply does not have the shape that was asked for.
    #[error("the model's reply does not fit: {reason}")]
    Invalid {
        /// What the model wrote.
        reply: String,
        /// What is wrong with it.
        reason: String,
    },
    /// A label or JSON was cut off, so none of it is used; or the limit came before any answer.
    #[error("the model's reply was cut off at {max_tokens} tokens; raise --max-tokens")]
    CutOff {
        /// The limit that it reached.
        max_tokens: usize,
    },
}

impl Error {
    /// The error for a `reply` that does not fit.
    pub fn invalid(reply: impl ToString, reason: impl ToString) -> Self {
        Self::Invalid {
            reply: reply.to_string(),
            reason: reason.to_string(),
        }
    }
}

fn hint(status: u16) -> &'static str {
    match status {
        401 | 403 => " (check LLM_API_KEY)",
        404 => " (check LLM_MODEL, and LLM_BASE_URL, which often ends in /v1)",
        _ => "",
    }
}

/// The policy for `#[node(retry = llm::retry)]`.
///
/// A busy or broken server is tried again after the pause that it asks for, up to a minute, or
/// else after the node's own `wait`. A reply that does not fit is asked for again at once.
pub fn retry(error: &Error) -> Retry {
    match error {
        Error::Status {
            status: 408 | 409 | 429 | 500 | 502..,
            retry_after,
            ..
        } => retry_after.map_or(Retry::Backoff, |pause| {
            Retry::After(pause.min(LONGEST_PAUSE))
        }),
        Error::Broken(_) | Error::Stalled(_) => Retry::Backoff,
        Error::Embedded(_) | Error::Settings(_) | Error::Status { .. } | Error::Refused(_) => {
            Retry::Never
        }
        Error::Invalid { .. } | Error::CutOff { .. } => Retry::After(Duration::ZERO),
    }
}
