//! The worker: it takes `Ready` runs from the store, and drives each in a task of its own.

mod backlog;
mod builder;
mod dispatcher;
mod fetched;
mod misfits;
mod slots;
mod task;
mod turns;

pub use self::builder::DurableWorker;
