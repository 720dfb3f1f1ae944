//! Starting a run, driving it and ending it.

mod answerer;
mod blocking;
mod builder;
mod driver;
mod options;
mod stop;
#[cfg(feature = "__stored")]
mod stored;
mod stream;

pub use self::builder::Run;
pub use self::stream::RunStream;
#[cfg(feature = "__durable")]
pub(crate) use self::{blocking::block_on, options::builder_methods};
#[cfg(feature = "__stored")]
pub(crate) use self::{driver::Driver, options::Options, stored::Ending};
