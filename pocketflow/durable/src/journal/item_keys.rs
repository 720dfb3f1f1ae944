//! Keeping each item's key when a batch without `checkpoint` runs again.
//!
//! An item's key is derived from a number, at first its index. But `prep` may give the items in
//! another order after a resume, as one that walks a `HashMap` does. So before the items start, a
//! stored run saves which input has which number.

use std::collections::{HashMap, HashSet, VecDeque};

use pocketflow_core::base::Key;
use pocketflow_core::runtime::Scope;
use pocketflow_core::runtime::hooks::Saving;

use super::in_flight::Journal;
use super::progress::owner_at;
use crate::saved::{Piece, PieceId, Stage, Writer};

/// A hash of an input, and the number of its key.
type Entry = (u64, u32);

const ENTRY_BYTES: usize = 12;

/// The number of each item's key, once that is saved.
pub(super) fn number_items(
    journal: &Journal,
    identities: impl Iterator<Item = Option<Vec<u8>>>,
    batch: &Scope<'_>,
) -> Saving<Vec<u32>> {
    let hash = |identity: Vec<u8>| Key::default().derive(&identity, 0).short().cast_unsigned();
    let inputs = Vec::from_iter(identities.map(|identity| identity.map(hash)));
    let key = batch.key().derive(b"(items)", 0);
    let saved = (journal.take_piece(key)).map_or(Vec::new(), |piece| piece.data);
    let (numbers, entries) = assign(&inputs, decode(&saved));
    let piece = Piece {
        id: PieceId {
            key,
            owner: owner_at(journal, batch),
            path: batch.place.node_path(),
        },
        stage: Stage::Items,
        data: encode(&entries),
        input: Vec::new(),
    };
    let saving = (piece.data != saved).then(|| journal.save_piece(piece.clone()));
    // A run `within` a node comes here again when that node is retried.
    journal.keep_piece(piece);
    Box::pin(async move {
        if let Some(saving) = saving {
            saving.await?;
        }
        Ok(numbers)
    })
}

/// Gives each input its number, and the entries to save in place of `saved`.
fn assign(inputs: &[Option<u64>], saved: Vec<Entry>) -> (Vec<u32>, Vec<Entry>) {
    let mut known: HashMap<u64, VecDeque<u32>> = HashMap::new();
    for &(input, number) in &saved {
        known.entry(input).or_default().push_back(number);
    }
    let kept: Vec<Option<u32>> = inputs
        .iter()
        .map(|input| known.get_mut(&(*input)?)?.pop_front())
        .collect();
    let mut taken: HashSet<u32> = kept.iter().flatten().copied().collect();

    // An input that is new may be an old one with a new timestamp, so it takes its index if it can.
    let highest = saved.iter().map(|entry| entry.1 + 1).max().unwrap_or(0);
    let mut unused = highest.max(inputs.len() as u32)..;
    let mut number = |(index, kept): (u32, Option<u32>)| {
        kept.or_else(|| taken.insert(index).then_some(index))
            .or_else(|| unused.next())
    };
    let numbers: Vec<u32> = (0..).zip(kept).filter_map(&mut number).collect();

    // An input that is missing keeps its entry while its number is free, since it may come back.
    let mut entries = saved;
    entries.retain(|entry| !taken.contains(&entry.1));
    entries.extend(
        inputs
            .iter()
            .zip(&numbers)
            .filter_map(|(input, number)| Some(((*input)?, *number))),
    );
    entries.sort_by_key(|entry| entry.1);
    (numbers, entries)
}

fn encode(entries: &[Entry]) -> Vec<u8> {
    let bytes =
        |(input, number): &Entry| input.to_le_bytes().into_iter().chain(number.to_le_bytes());
    entries.iter().flat_map(bytes).collect()
}

fn decode(bytes: &[u8]) -> Vec<Entry> {
    let entry = |bytes: &[u8]| {
        let input = u64::from_le_bytes(*bytes.first_chunk()?);
        Some((input, u32::from_le_bytes(*bytes.last_chunk()?)))
    };
    bytes.chunks_exact(ENTRY_BYTES).filter_map(entry).collect()
}
