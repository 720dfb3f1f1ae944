//! The plain values that every other module uses.

mod action;
mod drafts;
pub mod edge_data;
mod error;
mod event;
mod halt;
mod key;
pub mod label;
mod node_path;
mod path_text;
mod wait;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use self::action::{Action, Variants, decode_action, encode_action_data};
pub use self::drafts::{Drafts, Part, SavedChange};
pub use self::error::{
    Cause, DynError, Error, ErrorKind, Phase, SavedError, chain_text, kind_name, named_kind,
};
pub use self::event::{Ending, Event, EventKind};
pub use self::halt::{Halt, Suspension};
pub use self::key::Key;
pub use self::node_path::{NodePath, saved_names};
pub use self::path_text::PathText;
pub use self::wait::{Awaits, Due, Question, Wanted};

/// What a run has spent, or may spend, by name.
pub type Amounts = BTreeMap<String, u64>;

/// JSON text on one line. Unlike a `Value`, it holds integers of any size.
pub type Json = Arc<str>;

/// Locks `mutex` even after a panic, which is already on its way to the run's caller.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
