//! Durable runs under stops, failed writes, killed processes and races.

mod audit;
mod batches;
mod claims;
mod drivers;
mod failed_writes;
mod faults;
mod jobs;
mod kills;
mod process;
mod races;
mod shipping;
mod stops;
mod trial;
#[cfg(unix)]
mod write_limit;
