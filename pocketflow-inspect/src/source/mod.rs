//! What the inspector shows: a store, or the file of a recording.

mod file;
mod interface;
mod matching;
mod opening;
mod store;

pub use self::interface::{RunName, Source, Step, end};
pub use self::opening::open;
pub use self::store::describe;
