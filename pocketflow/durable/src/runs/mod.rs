//! Claiming a stored run, driving it, and storing how it came to rest.

mod admit;
mod cancel;
mod drive;
mod edit;
mod inbox;
mod migrations;
mod panic;
mod piece_changes;
mod renaming;
mod stored_flow;
mod story;
mod submissions;

pub(crate) use self::admit::{Admitted, Claimed, GivenAnswer, Intent, Request, Starter};
pub(crate) use self::cancel::cancel_found;
pub(crate) use self::drive::{Driven, DriverSettings};
pub(crate) use self::panic::catch_panic;
pub(crate) use self::stored_flow::StoredFlow;
pub(crate) use self::story::{Next, StoryReader};
pub(crate) use self::submissions::Submitter;
