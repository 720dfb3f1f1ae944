//! What recording costs a durable run, and how a recorded chat scales.

mod calls;
mod chat;
mod overhead;

use anyhow::Result;

pub use self::overhead::{CALLS_FLAG, run_one};
use crate::report::Row;

pub fn measure() -> Result<Vec<Row>> {
    let mut rows = overhead::measure()?;
    rows.push(chat::measure()?);
    Ok(rows)
}
