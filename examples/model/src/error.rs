//! What can go wrong with the model.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use indicatif::HumanBytes;

/// A failure to get or run the model. Each message is complete, cause included.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The name can mean no model.
    #[error("the model {0:?} is neither a folder nor an owner/name on the Hugging Face hub")]
    UnknownName(String),
    /// The model is not in the cache, and could not be downloaded.
    #[error("cannot download the model {model}: {cause}")]
    Download {
        /// The model's name on the hub.
        model: String,
        /// What went wrong.
        cause: String,
    },
    /// One of the model's files is missing, damaged, or for another kind of model.
    #[error("cannot load the model from {}: {cause}", path.display())]
    Load {
        /// The file at fault.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// The prompt and the longest reply do not fit in the model's context together.
    #[error("the prompt has {size}, but the model has room for {room} tokens beside its reply")]
    PromptTooLong {
        /// How long the prompt is.
        size: PromptSize,
        /// How many tokens the prompt may have.
        room: usize,
    },
    /// A chunk of the size asked for cannot hold even one character of the text.
    #[error("the character {character:?} does not fit in a chunk of {max_tokens} tokens")]
    ChunkTooSmall {
        /// The character that needs more tokens.
        character: char,
        /// The size asked for.
        max_tokens: usize,
    },
    /// The labels or the schema allow no reply, or cannot be enforced.
    #[error("cannot keep the model to the format: {0}")]
    Format(String),
    /// A [`Chat`](super::Chat) that calls a server got no reply.
    #[error("{message}")]
    Server {
        /// What went wrong.
        message: String,
        /// Whether to try again.
        retry: pocketflow::Retry,
    },
    /// The computation itself failed.
    #[error("the model failed: {0}")]
    Compute(String),
}

/// The length of a prompt that is too long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PromptSize {
    /// Its exact number of tokens.
    Tokens(usize),
    /// Its number of bytes, when there are so many that counting tokens would only waste time.
    Bytes(usize),
}

impl Display for PromptSize {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Tokens(tokens) => write!(formatter, "{tokens} tokens"),
            Self::Bytes(bytes) => write!(formatter, "{} of text", HumanBytes(bytes as u64)),
        }
    }
}

impl Error {
    pub(crate) fn load(path: &Path, cause: impl Display) -> Self {
        Self::Load {
            path: path.to_owned(),
            cause: cause.to_string(),
        }
    }

    pub(super) fn format(cause: impl Display) -> Self {
        Self::Format(cause.to_string())
    }

    pub(crate) fn compute(cause: impl Display) -> Self {
        Self::Compute(cause.to_string())
    }
}
