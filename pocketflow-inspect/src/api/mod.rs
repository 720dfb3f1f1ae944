//! The requests that the page makes. Each gives a part that stays small however large the store is.

mod acts;
mod comparison;
mod fleet;
mod lanes;
mod routes;
mod runs;
mod step;
mod summary;
mod tally;
mod timeline;
mod values;

pub use self::routes::Api;
