//! The store as a file: what it refuses, how it grows, how it is shared, and that old files open.

mod changed_types;
mod damage;
mod due_pages;
mod files;
mod format_1;
mod format_2;
mod format_2_runs;
mod full_disk;
mod growth;
#[cfg(unix)]
mod lost_files;
mod memory;
mod migration;
#[cfg(unix)]
mod migration_kills;
mod pieces;
mod shared_commits;
mod stalls;
