//! Why a request was not carried out, and what to do next.

use pocketflow::{Error, ErrorKind};

/// A message may quote a value of any size.
const MAX_MESSAGE_BYTES: usize = 1_000;

/// Leaves out the middle of a long message. Its end often says what was expected.
pub fn shortened(message: &str) -> String {
    if message.len() <= MAX_MESSAGE_BYTES {
        return message.to_owned();
    }
    let start = message.floor_char_boundary(MAX_MESSAGE_BYTES * 2 / 3);
    let end = message.ceil_char_boundary(message.len() - MAX_MESSAGE_BYTES / 4);
    format!(
        "{} … [{} bytes left out] … {}",
        &message[..start],
        end - start,
        &message[end..]
    )
}

pub struct Problem {
    pub status: u16,
    pub message: String,
    pub advice: &'static str,
}

impl Problem {
    pub fn new(status: u16, message: impl Into<String>, advice: &'static str) -> Self {
        let message = shortened(&message.into());
        Self {
            status,
            message,
            advice,
        }
    }

    /// The page itself never sends such a request, so its address has been edited.
    pub fn malformed(message: impl Into<String>) -> Self {
        Self::new(
            400,
            message,
            "Check the address, or go back to the list of runs.",
        )
    }

    pub fn missing(message: impl Into<String>) -> Self {
        let advice = "It may have been deleted. Check the address, or go back to the list of runs.";
        Self::new(404, message, advice)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let (status, advice) = match error.kind() {
            ErrorKind::NotFound => return Self::missing(error.to_string()),
            ErrorKind::AlreadyExists => (409, "Choose another id."),
            ErrorKind::BadAnswer => (400, "Mend it, and send it again."),
            ErrorKind::Busy => (409, "Try again once it has come to rest."),
            ErrorKind::NotAsked => (409, "The run has moved on. Look at how it stands now."),
            // A store that fails gives a cause. A limit that is passed has none.
            ErrorKind::Store if error.source().is_none() => (400, "Nothing was saved."),
            _ => (
                500,
                "Check that the store is in place and can be reached. If it is damaged, restore a backup.",
            ),
        };
        Self::new(status, error.to_string(), advice)
    }
}
