//! Recordings: what each try, item and wait of a run did.

#[cfg(feature = "__durable")]
pub(crate) mod delta;
mod draft;
mod entry;
mod file;
#[cfg(feature = "__durable")]
mod goes;
mod handle;
mod line;
mod sheet;
#[cfg(feature = "__durable")]
mod tape;

pub(crate) use self::draft::{Call, Draft, Ended, Json, Status};
pub use self::entry::Entry;
#[cfg(feature = "__inspect")]
pub(crate) use self::goes::first_beginning;
#[cfg(feature = "__durable")]
pub(crate) use self::goes::read_goes;
pub use self::handle::Recording;
pub(crate) use self::sheet::Sheet;
#[cfg(feature = "__durable")]
pub(crate) use self::tape::Tape;
