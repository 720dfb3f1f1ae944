//! The store as a file: what it refuses, how it grows, and that old files still open.

mod changed_types;
mod files;
mod format_1;
mod growth;
mod migration;
