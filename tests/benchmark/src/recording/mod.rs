//! What recording costs a durable run, and how replay, reuse and a recorded chat scale.

mod calls;
mod chat;
mod overhead;
mod playback;

use anyhow::Result;

pub use self::overhead::{CALLS_FLAG, run_one};
use crate::report::Row;

pub fn measure() -> Result<Vec<Row>> {
    let mut rows = overhead::measure()?;
    rows.extend(playback::measure()?);
    rows.push(chat::measure()?);
    Ok(rows)
}
