//! Making one list of entries from what a stored run's drivers have written, one after the other.

use std::collections::{BTreeMap, HashMap};

use pocketflow_core::base::Key;
use pocketflow_recording::{Draft, Status};

use super::recording_rows::{EntryId, Reader, RecordingRow};

/// The entries in all of a run's `rows`, in order of beginning.
pub(crate) fn read_entries(rows: &[RecordingRow]) -> Result<Vec<Draft>, String> {
    Ok(entries_and_rows(rows)?
        .into_iter()
        .map(|(entry, _)| entry)
        .collect())
}

/// The same, each with the number of the row in which it begins.
pub(crate) fn entries_and_rows(rows: &[RecordingRow]) -> Result<Vec<(Draft, i64)>, String> {
    let (mut reader, mut drafts) = (Reader::default(), BTreeMap::<EntryId, (Draft, i64)>::new());
    for row in rows {
        let lines = reader
            .read(row)
            .map_err(|cause| format!("row {}: {cause}", row.number))?;
        for (id, draft) in lines {
            let (entry, _) = drafts
                .entry(id)
                .or_insert_with(|| (Draft::default(), row.number));
            entry.add(draft);
        }
    }
    drafts.retain(|_, (draft, _)| draft.is_shown());
    let last_driver = drafts.last_key_value().map(|((driver, _), _)| *driver);
    let mut entries = join_paused(drafts);
    let latest: HashMap<Option<Key>, i64> = {
        let mut by_driver = Vec::from_iter(
            entries
                .iter()
                .map(|(driver, entry, _)| (entry.unit, *driver)),
        );
        by_driver.sort_by_key(|(_, driver)| *driver);
        by_driver.into_iter().collect()
    };
    for (driver, entry, _) in &mut entries {
        if entry.call.is_some() && latest[&entry.unit] > *driver {
            entry.status = Some(Status::Superseded);
        } else if entry.took.is_none() && Some(*driver) != last_driver {
            entry.status = Some(Status::CutShort);
        }
    }
    Ok(entries
        .into_iter()
        .map(|(_, entry, row)| (entry, row))
        .collect())
}

/// When the first entry that begins in `row` began, since 1970. It needs no earlier row.
#[cfg(feature = "inspect")]
pub(crate) fn first_beginning(row: &RecordingRow) -> Option<f64> {
    let mut lines = row.lines.split(|&byte| byte == b'\n');
    lines.find_map(|line| {
        pocketflow_recording::Line::parse(line)
            .ok()?
            .field("began")
            .ok()?
    })
}

/// Makes one entry of work that paused and went on later. Gives each entry with its last driver and its first row.
fn join_paused(drafts: BTreeMap<EntryId, (Draft, i64)>) -> Vec<(i64, Draft, i64)> {
    let (mut entries, mut paused) = (Vec::<(i64, Draft, i64)>::new(), HashMap::new());
    for ((driver, _), (draft, row)) in drafts {
        let (key, is_paused) = (draft.key, draft.status == Some(Status::Paused));
        // Two calls are two entries, since both were paid for.
        let is_same_work = |at: &usize| entries[*at].1.call.is_none() || draft.input.is_none();
        let at = match paused.remove(&key).filter(is_same_work) {
            Some(at) => {
                join(&mut entries[at].1, draft);
                entries[at].0 = driver;
                at
            }
            None => {
                entries.push((driver, draft, row));
                entries.len() - 1
            }
        };
        paused.extend(is_paused.then_some((key, at)));
    }
    entries
}

fn join(first: &mut Draft, mut rest: Draft) {
    let since_first = rest
        .began
        .take()
        .unwrap_or_default()
        .saturating_sub(first.began.unwrap_or_default());
    first.status = None;
    if first.call.is_some() {
        // The call was saved and only recalled, so its own time and unit hold.
        (rest.took, rest.unit, rest.attempt) = (None, None, None);
    } else {
        first.took = None;
        rest.took = rest.took.map(|took| since_first + took);
    }
    for (name, amount) in first.spent.iter().flatten() {
        let total = rest
            .spent
            .get_or_insert_default()
            .entry(name.clone())
            .or_default();
        *total = total.saturating_add(*amount);
    }
    first.add(rest);
}
