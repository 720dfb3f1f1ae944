//! The limits on a run's signals, tags and group. `docs/waiting.md` and `docs/production.md` give them.

use pocketflow_core::base::{Error, ErrorKind};

use super::command::Signal;
use super::run::{RunName, Tags};

pub(crate) const MAX_QUEUED_SIGNALS: usize = 10_000;
const MAX_SIGNAL_BYTES: usize = 1 << 20;
const MAX_ONCE_KEY_BYTES: usize = 1024;
pub(crate) const MAX_TAGS: usize = 64;
const MAX_TAG_KEY_BYTES: usize = 256;
const MAX_TAG_VALUE_BYTES: usize = 1024;
const MAX_GROUP_BYTES: usize = 256;

fn check(run: &RunName, amount: usize, limit: usize, what: &str) -> Result<(), Error> {
    match amount <= limit {
        true => Ok(()),
        false => Err(run.error(
            ErrorKind::Store,
            format!("cannot have {amount} {what}; the limit is {limit}"),
        )),
    }
}

pub(crate) fn check_signal(run: &RunName, signal: &Signal) -> Result<(), Error> {
    let key = signal.once.as_deref().unwrap_or_default();
    check(
        run,
        signal.value.len(),
        MAX_SIGNAL_BYTES,
        "bytes in a signal",
    )?;
    check(run, key.len(), MAX_ONCE_KEY_BYTES, "bytes in a `once` key")
}

pub(crate) fn check_queued_signals(run: &RunName, count: usize) -> Result<(), Error> {
    check(run, count, MAX_QUEUED_SIGNALS, "queued signals")
}

/// Whether a run that `had` some tags may be given `tags` too.
pub(crate) fn check_tags(run: &RunName, tags: &Tags, had: &Tags) -> Result<(), Error> {
    let new = tags.keys().filter(|key| !had.contains_key(*key));
    check_tag_count(run, had.len() + new.count())?;
    tags.iter().try_for_each(|(key, value)| {
        check(run, key.len(), MAX_TAG_KEY_BYTES, "bytes in a tag's key")?;
        check(
            run,
            value.len(),
            MAX_TAG_VALUE_BYTES,
            "bytes in a tag's value",
        )
    })
}

pub(crate) fn check_tag_count(run: &RunName, count: usize) -> Result<(), Error> {
    check(run, count, MAX_TAGS, "tags")
}

pub(crate) fn check_group(run: &RunName, group: Option<&str>) -> Result<(), Error> {
    let length = group.map_or(0, str::len);
    check(run, length, MAX_GROUP_BYTES, "bytes in its group's name")
}
