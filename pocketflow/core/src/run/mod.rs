//! Starting a run, driving it and ending it.

mod builder;
mod driver;
mod options;
mod stop;
mod stream;

pub use self::builder::Run;
pub use self::driver::{Driver, block_on};
pub use self::options::{AsRecording, Options};
pub use self::stream::RunStream;
