//! Recordings for `pocketflow`: what each try, item and wait of a run did. Use it through that crate.
//!
//! A `Recorder` fills a recording and a `Playback` answers from one. Both are hooks of a run.

mod comparison;
mod difference;
mod draft;
mod entry;
mod entry_log;
mod file;
mod graph;
mod interruptions;
mod line;
mod node_name;
mod playback;
mod recorder;
mod recording;
mod unfinished;
mod unused_calls;

pub use self::comparison::Comparison;
pub use self::difference::Difference;
pub use self::draft::{Call, Draft, Ended, Status};
pub use self::entry::Entry;
pub use self::entry_log::EntryLog;
pub use self::graph::graph;
pub use self::line::{Line, LineWriter};
pub use self::recorder::Recorder;
pub use self::recording::Recording;
