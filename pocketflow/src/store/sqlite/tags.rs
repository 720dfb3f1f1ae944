//! The rows of a run's tags.

use super::db::Db;
use crate::durable::backend::{RunName, Tags};
use crate::durable::limits;
use crate::store::fault::Fault;

impl Db {
    pub(super) fn put_tags(&self, name: &RunName, run: i64, tags: &Tags) -> Result<(), Fault> {
        if tags.is_empty() {
            return Ok(());
        }
        for (key, value) in tags {
            let sql = "REPLACE INTO tags (run, flow, key, value) VALUES (?, ?, ?, ?)";
            self.execute(sql, (run, &*name.flow, key, value))?;
        }
        let count: Option<u32> = self.value("SELECT count(*) FROM tags WHERE run = ?", [run])?;
        Ok(limits::check_tag_count(
            name,
            count.unwrap_or_default() as usize,
        )?)
    }

    pub(super) fn tags(&self, run: i64) -> Result<Tags, Fault> {
        let tags: Vec<(_, _)> = self.rows("SELECT key, value FROM tags WHERE run = ?", [run])?;
        Ok(tags.into_iter().collect())
    }

    pub(super) fn has_tag(&self, run: i64, (key, value): &(String, String)) -> Result<bool, Fault> {
        let sql = "SELECT 1 FROM tags WHERE run = ? AND key = ? AND value = ?";
        self.exists(sql, (run, key, value))
    }
}
