//! What users hold: `Durable`, and the builders that its methods give.

mod delivery;
mod drive;
mod durable;
mod find;
mod follow;
mod intervention;
mod limit;
mod operate;

pub use self::delivery::Delivery;
pub use self::drive::Drive;
pub use self::durable::{Durable, IntoDurable};
pub use self::find::Find;
pub use self::follow::Follow;
pub use self::intervention::Intervention;
pub use self::limit::Limit;
