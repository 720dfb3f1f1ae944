//! The plain values that every other layer uses.

mod action;
#[cfg(feature = "__durable")]
pub(crate) mod cuts;
#[doc(hidden)]
pub(crate) mod edge_data;
#[doc(hidden)]
pub(crate) mod encoding;
mod error;
mod error_kind;
mod event;
#[doc(hidden)]
mod key;
#[doc(hidden)]
pub(crate) mod label;
mod lock;
#[doc(hidden)]
mod node_path;
#[cfg(feature = "__durable")]
mod panic;
mod path_text;
mod question;

pub use self::action::{Action, Variants};
pub(crate) use self::action::{decode_action, encode_action_data};
pub use self::error::{Cause, Error, Phase};
pub(crate) use self::error::{DynError, chain_text};
pub use self::error_kind::ErrorKind;
pub use self::error_kind::{kind_name, named_kind};
pub use self::event::{Event, EventKind};
pub use self::key::Key;
pub(crate) use self::lock::lock;
pub use self::node_path::NodePath;
#[cfg(feature = "__durable")]
pub(crate) use self::panic::catch_panic;
pub(crate) use self::path_text::PathText;
pub use self::question::Question;
