//! The private seam of `pocketflow-inspect`: stores and recordings, without the user's types.

mod acts;
mod entry;
mod fleet;
mod handle;
mod output;
mod recording;
mod runs;
mod search;
mod steps;

pub use self::acts::{Act, seen};
pub use self::entry::{Entry, contents};
pub use self::handle::Inspector;
pub use self::output::Output;
pub use self::recording::Mark;
pub use self::runs::{Details, Trouble};
pub use self::search::{Cursor, Filter, Page, STATUSES};
pub use self::steps::Step;
