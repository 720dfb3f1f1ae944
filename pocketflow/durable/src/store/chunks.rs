//! Storing each state as what has changed since the one before.
//!
//! A state is cut into chunks at places that its content picks, so an insertion moves no other
//! cut. Only chunks that the previous state lacked are written. The list of chunk numbers is then
//! stored in the same way, and so on, until a list is short enough to sit in the step's row.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use pocketflow_json::MAX_BYTES;

use super::fault::Fault;
use crate::saved::cuts::Cuts;

const MAX_ROOT_BYTES: usize = 128;

/// Going through all chunks this many times costs less than making a table of them.
const FEW_SEARCHES: usize = 16;

/// Chunks of a state are about 320 bytes long. Those of a list are shorter, as each change in the
/// state rewrites one of them.
const STATE_CUTS: Cuts = Cuts {
    min: 64,
    bits: 8,
    max: 2048,
};
const LIST_CUTS: Cuts = Cuts {
    min: 48,
    bits: 5,
    max: 256,
};

/// What a step's row holds of its state.
pub(super) struct Tree {
    pub(super) root: Vec<u8>,
    /// How many times `root` must be expanded, as a list of chunks, to give the state.
    pub(super) depth: u32,
}

/// A run's latest state, and then each list above it.
#[derive(Default)]
pub(super) struct Known(Vec<Level>);

/// Bytes and the chunks that they are cut into.
#[derive(Clone, Default)]
struct Level {
    bytes: Arc<Vec<u8>>,
    chunks: Vec<Chunk>,
}

#[derive(Clone)]
struct Chunk {
    place: Range<usize>,
    fingerprint: u64,
    /// It is `None` until the chunk is stored.
    number: Option<i64>,
}

/// A state that has been compared with the one before. That needs no database, so runs do it on
/// their own threads and leave the store's to its statements.
pub(super) struct Compared {
    state: Level,
    earlier_lists: Vec<Level>,
}

impl Known {
    pub(super) fn compare(&mut self, state: Vec<u8>) -> Compared {
        let mut earlier = std::mem::take(&mut self.0).into_iter();
        Compared {
            state: earlier.next().unwrap_or_default().next(state, STATE_CUTS),
            earlier_lists: earlier.collect(),
        }
    }

    /// Stores a state, and gives its tree and the numbers of the chunks that were new.
    /// `insert` stores a chunk, and gives its number, which is one more than the last.
    pub(super) fn store<E>(
        &mut self,
        compared: &Compared,
        mut insert: impl FnMut(&[u8]) -> Result<i64, E>,
    ) -> Result<(Tree, Range<i64>), E> {
        let (mut level, mut earlier) = (compared.state.clone(), compared.earlier_lists.iter());
        let (mut levels, mut added) = (Vec::new(), None::<Range<i64>>);
        while !level.chunks.is_empty() {
            let (mut list, mut new) = (Vec::new(), HashMap::<u64, (&[u8], i64)>::new());
            for chunk in &mut level.chunks {
                let bytes = &level.bytes[chunk.place.clone()];
                let repeated = || new.get(&chunk.fingerprint).filter(|first| first.0 == bytes);
                let number = match chunk.number.or_else(|| Some(repeated()?.1)) {
                    Some(number) => number,
                    None => {
                        let number = insert(bytes)?;
                        added.get_or_insert(number..number).end = number + 1;
                        new.insert(chunk.fingerprint, (bytes, number));
                        number
                    }
                };
                chunk.number = Some(number);
                push_number(&mut list, number);
            }
            levels.push(level);
            level = earlier
                .next()
                .unwrap_or(&Level::default())
                .next(list, LIST_CUTS);
        }
        let (root, depth) = (level.bytes.to_vec(), levels.len() as u32);
        self.0 = levels;
        Ok((Tree { root, depth }, added.unwrap_or_default()))
    }

    /// The numbers of all the chunks that the state needs, at every level.
    #[cfg(feature = "sqlite")]
    pub(super) fn chunks(&self) -> impl Iterator<Item = i64> {
        let chunks = self.0.iter().flat_map(|level| &level.chunks);
        chunks.filter_map(|chunk| chunk.number)
    }

    /// Reads a state back, and learns its chunks. It may be called for one level at a time.
    pub(super) fn load(
        &mut self,
        tree: Tree,
        fetch: impl Fn(i64) -> Result<Option<Vec<u8>>, Fault>,
    ) -> Result<Vec<u8>, Fault> {
        let mut bytes = tree.root;
        for _ in 0..tree.depth.min(MAX_DEPTH) {
            let (mut whole, mut chunks) = (Vec::new(), Vec::new());
            for number in numbers(&bytes) {
                let chunk =
                    fetch(number)?.ok_or_else(|| Fault::damaged("a part of a state is missing"))?;
                chunks.push(Chunk {
                    place: whole.len()..whole.len() + chunk.len(),
                    fingerprint: fingerprint(&chunk),
                    number: Some(number),
                });
                whole.extend_from_slice(&chunk);
                if whole.len() > MAX_BYTES {
                    return Err(Fault::damaged("a state is longer than any that is saved"));
                }
            }
            bytes.clone_from(&whole);
            self.0.insert(
                0,
                Level {
                    bytes: Arc::new(whole),
                    chunks,
                },
            );
        }
        Ok(bytes)
    }
}

impl Level {
    /// Cuts the `bytes` that take this level's place, unless they fit in a row.
    ///
    /// A chunk that is found again is most often followed by the same one as before. So most of a
    /// state is only compared, which is many times quicker than cutting it.
    fn next(&self, bytes: Vec<u8>, cuts: Cuts) -> Self {
        let (mut chunks, mut at) = (Vec::with_capacity(self.chunks.len() + 1), 0);
        let (mut expected, mut by_fingerprint) = (0, None::<HashMap<u64, usize>>);
        let mut searches = 0;
        while bytes.len() > MAX_ROOT_BYTES && at < bytes.len() {
            let rest = &bytes[at..];
            let comes_next = |index: &usize| {
                let old = &self.bytes[self.chunks[*index].place.clone()];
                !old.is_empty() && rest.starts_with(old)
            };
            // The last chunk ended only because the bytes did, so it is cut afresh.
            let follows = Some(expected).filter(|index| index + 1 < self.chunks.len());
            let (length, fingerprint, found) = match follows.filter(comes_next) {
                Some(index) => (
                    self.chunks[index].place.len(),
                    self.chunks[index].fingerprint,
                    Some(index),
                ),
                None => {
                    let cut = cuts.split(rest).next().unwrap_or(rest);
                    let all = || {
                        self.chunks
                            .iter()
                            .map(|chunk| chunk.fingerprint)
                            .zip(0..)
                            .collect()
                    };
                    let print = fingerprint(cut);
                    searches += 1;
                    let found = match searches {
                        ..=FEW_SEARCHES => {
                            self.chunks.iter().rposition(|it| it.fingerprint == print)
                        }
                        _ => by_fingerprint.get_or_insert_with(all).get(&print).copied(),
                    };
                    let is_whole = |index: &usize| self.chunks[*index].place.len() == cut.len();
                    (cut.len(), print, found.filter(is_whole).filter(comes_next))
                }
            };
            expected = found.map_or(expected, |index| index + 1);
            let number = found.and_then(|index| self.chunks[index].number);
            chunks.push(Chunk {
                place: at..at + length,
                fingerprint,
                number,
            });
            at += length;
        }
        let bytes = Arc::new(bytes);
        Self { bytes, chunks }
    }
}

/// A quick hash. Chunks are compared too, so a clash only makes one be stored again.
fn fingerprint(chunk: &[u8]) -> u64 {
    let (words, rest) = chunk.as_chunks();
    let words = words.iter().map(|word| u64::from_le_bytes(*word));
    words
        .chain(rest.iter().map(|&byte| byte.into()))
        .fold(chunk.len() as u64, |hash, word| {
            (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        })
}

/// Far deeper than the largest state needs. It bounds the work on a damaged row.
pub(super) const MAX_DEPTH: u32 = 32;

/// Unsigned LEB128: seven bits a byte, lowest first, with the top bit set on all but the last.
fn push_number(list: &mut Vec<u8>, mut number: i64) {
    while number >= 0x80 {
        list.push(number as u8 | 0x80);
        number >>= 7;
    }
    list.push(number as u8);
}

pub(super) fn numbers(list: &[u8]) -> impl Iterator<Item = i64> {
    list.split_inclusive(|byte| byte & 0x80 == 0).map(|bytes| {
        bytes
            .iter()
            .rev()
            .fold(0, |number, byte| number << 7 | i64::from(byte & 0x7f))
    })
}
