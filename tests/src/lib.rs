//! What the tests share.

#[cfg(doctest)]
mod manual;
#[cfg(feature = "postgres")]
pub mod postgres;
mod random;
mod recorder;
mod stores;
mod transcript;

pub use random::Random;
pub use recorder::Recorder;
pub use stores::{Disk, in_memory, open_store, uses_postgres};
pub use transcript::transcript;
