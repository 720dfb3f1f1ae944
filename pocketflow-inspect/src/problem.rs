//! Why a request was not carried out, and what to do next.

use pocketflow::{Error, ErrorKind};

pub struct Problem {
    pub status: u16,
    pub message: String,
    pub advice: &'static str,
}

impl Problem {
    pub fn new(status: u16, message: impl Into<String>, advice: &'static str) -> Self {
        let message = message.into();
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
            ErrorKind::BadAnswer => (400, "Put text in double quotes, as in \"approve\"."),
            ErrorKind::Busy => (409, "Try again once it has come to rest."),
            ErrorKind::NotAsked => (409, "The run has moved on. Look at how it stands now."),
            _ => (
                500,
                "Check that the store is in place and can be reached. If it is damaged, restore a backup.",
            ),
        };
        Self::new(status, error.to_string(), advice)
    }
}
