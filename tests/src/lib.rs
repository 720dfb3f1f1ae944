//! What the tests share.

#[cfg(doctest)]
mod manual;
mod random;
mod recorder;

pub use random::Random;
pub use recorder::Recorder;
