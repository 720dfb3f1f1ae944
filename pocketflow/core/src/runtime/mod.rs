//! What surrounds a step while it runs: its place, and the run's observers, limits and hooks.

mod audience;
pub mod boundary;
mod call;
mod context;
pub mod hooks;
mod ledger;
mod loop_guard;
mod monitor;
mod place;
mod scope;
mod strands;
pub mod trace;
mod yield_counter;

pub use self::context::{NodeContext, context, end_call};
pub use self::monitor::{Answerer, Monitor, MonitorSettings};
pub use self::place::{Origin, Place, Role, SavedPlace};
pub use self::scope::Scope;
pub(crate) use self::scope::last_poll;
pub use self::strands::LONG_PAUSE;
pub(crate) use self::yield_counter::YieldCounter;
