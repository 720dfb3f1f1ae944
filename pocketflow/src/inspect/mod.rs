//! The private seam of `pocketflow-inspect`: stores and recordings, without the user's types.

mod acts;
mod entry;
mod handle;
mod runs;
mod steps;
mod tape;

pub use self::entry::{Entry, contents};
pub use self::handle::Inspector;
pub use self::runs::{Details, Filter, STATUSES};
pub use self::steps::Step;
