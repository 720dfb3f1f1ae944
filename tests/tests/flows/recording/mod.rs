//! Recording plain runs, and replaying and reusing them.

mod comparing;
mod entries;
mod files;
mod fixtures;
mod format_1;
mod live;
mod random_flows;
mod replay;
mod reuse;
mod unfinished;
