//! The private seam of `pocketflow-inspect`: stores and recordings, without the user's types.

mod acts;
mod entry;
mod handle;
mod recording;
mod runs;
mod steps;

pub use self::entry::{Entry, contents};
pub use self::handle::Inspector;
pub use self::runs::{Details, Filter, STATUSES};
pub use self::steps::Step;
