//! Making one list of entries from what a stored run's drivers have written, each in its own go.

use std::collections::{BTreeMap, HashMap};

use super::draft::{Draft, Status};
use super::tape::{EntryId, Reader};
use crate::base::Key;
use crate::record::entries::TapeRow;

/// The entries in all of a run's `rows`, in order of beginning.
pub(crate) fn read_goes(rows: &[TapeRow]) -> Result<Vec<Draft>, String> {
    let (mut reader, mut drafts) = (Reader::default(), BTreeMap::<EntryId, Draft>::new());
    for row in rows {
        let lines = reader
            .read(row)
            .map_err(|cause| format!("row {}: {cause}", row.number))?;
        lines
            .into_iter()
            .for_each(|(id, draft)| drafts.entry(id).or_default().add(draft));
    }
    drafts.retain(|_, draft| draft.is_shown());
    let last_go = drafts.last_key_value().map(|((go, _), _)| *go);
    let mut entries = join_paused(drafts);
    let latest: HashMap<Option<Key>, i64> = {
        let mut by_go = Vec::from_iter(entries.iter().map(|(go, entry)| (entry.unit, *go)));
        by_go.sort_by_key(|(_, go)| *go);
        by_go.into_iter().collect()
    };
    for (go, entry) in &mut entries {
        if entry.call.is_some() && latest[&entry.unit] > *go {
            entry.status = Some(Status::Superseded);
        } else if entry.took.is_none() && Some(*go) != last_go {
            entry.status = Some(Status::CutShort);
        }
    }
    Ok(entries.into_iter().map(|(_, entry)| entry).collect())
}

/// When the first entry that begins in `row` began, since 1970. It needs no earlier row.
#[cfg(feature = "__inspect")]
pub(crate) fn first_beginning(row: &TapeRow) -> Option<f64> {
    let mut lines = row.lines.split(|&byte| byte == b'\n');
    lines.find_map(|line| super::line::Line::parse(line).ok()?.field("began").ok()?)
}

/// Makes one entry of work that paused and went on later. Gives each entry with its last go.
fn join_paused(drafts: BTreeMap<EntryId, Draft>) -> Vec<(i64, Draft)> {
    let (mut entries, mut paused) = (Vec::<(i64, Draft)>::new(), HashMap::new());
    for ((go, _), draft) in drafts {
        let (key, is_paused) = (draft.key, draft.status == Some(Status::Paused));
        // Two calls are two entries, since both were paid for.
        let is_same_work = |at: &usize| entries[*at].1.call.is_none() || draft.input.is_none();
        let at = match paused.remove(&key).filter(is_same_work) {
            Some(at) => {
                join(&mut entries[at].1, draft);
                entries[at].0 = go;
                at
            }
            None => {
                entries.push((go, draft));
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
