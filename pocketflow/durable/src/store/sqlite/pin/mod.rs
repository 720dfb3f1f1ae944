//! Locks that show other processes that a store is open, and that cannot be lost by accident.
//!
//! SQLite's own are POSIX locks, which a process loses when it closes any handle on the file, as
//! `fs::read` does. The next process would believe that it was alone, and reset the log's index as
//! it opens and remove the log as it closes.

mod file_id;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
mod linux;
#[cfg(not(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
mod other;

pub(super) use self::file_id::{FileId, file_id};
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
pub(super) use self::linux::Pin;
#[cfg(not(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
pub(super) use self::other::Pin;
