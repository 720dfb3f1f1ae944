//! Storing each state as what has changed since the one before.
//!
//! A state is cut into chunks at places that its content picks, so an insertion moves no other
//! cut. Only chunks that the previous state lacked are written. The list of chunk numbers is then
//! stored in the same way, and so on, until a list is short enough to sit in the step's row.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use super::fault::Fault;
use crate::base::cuts::Cuts;
use crate::base::encoding::MAX_BYTES;

const MAX_ROOT_BYTES: usize = 128;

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

/// The chunks of a run's latest state, by content.
#[derive(Default)]
pub(super) struct Known(HashMap<Box<[u8]>, i64>);

/// A state that has been compared with the one before. That needs no database, so runs do it on
/// their own threads and leave the store's to its statements.
pub(super) struct Compared {
    state: Vec<u8>,
    parts: Vec<Part>,
    /// The earlier chunks that have not come up again.
    previous: Known,
}

/// A chunk's length, and its number if it is stored.
type Part = (usize, Option<i64>);

impl Known {
    pub(super) fn compare(&mut self, state: Vec<u8>) -> Compared {
        let mut previous = std::mem::replace(self, Self(HashMap::with_capacity(self.0.len())));
        let parts = self.find(&mut previous, &state, STATE_CUTS);
        Compared {
            state,
            parts,
            previous,
        }
    }

    /// Cuts `bytes`, unless they fit in a row.
    fn find(&mut self, previous: &mut Self, bytes: &[u8], cuts: Cuts) -> Vec<Part> {
        if bytes.len() <= MAX_ROOT_BYTES {
            return Vec::new();
        }
        let mut number = |chunk: &[u8]| match previous.0.remove_entry(chunk) {
            Some((chunk, number)) => Some(*self.0.entry(chunk).or_insert(number)),
            None => self.0.get(chunk).copied(),
        };
        cuts.split(bytes)
            .map(|chunk| (chunk.len(), number(chunk)))
            .collect()
    }

    /// Stores a state, and gives its tree and the numbers of the chunks that were new.
    /// `insert` stores a chunk, and gives its number, which is one more than the last.
    pub(super) fn store<E>(
        &mut self,
        compared: Compared,
        mut insert: impl FnMut(&[u8]) -> Result<i64, E>,
    ) -> Result<(Tree, Range<i64>), E> {
        let Compared {
            state,
            mut parts,
            mut previous,
        } = compared;
        let mut added: Option<Range<i64>> = None;
        let mut tree = Tree {
            root: state,
            depth: 0,
        };
        while !parts.is_empty() {
            let (mut list, mut rest) = (Vec::new(), &tree.root[..]);
            for (length, number) in parts {
                let chunk;
                (chunk, rest) = rest.split_at(length);
                let number = match number {
                    Some(number) => number,
                    None => match self.0.entry(chunk.into()) {
                        Entry::Occupied(repeated) => *repeated.get(),
                        Entry::Vacant(new) => {
                            let number = insert(chunk)?;
                            added.get_or_insert(number..number).end = number + 1;
                            *new.insert(number)
                        }
                    },
                };
                push_number(&mut list, number);
            }
            parts = self.find(&mut previous, &list, LIST_CUTS);
            tree = Tree {
                root: list,
                depth: tree.depth + 1,
            };
        }
        Ok((tree, added.unwrap_or_default()))
    }

    /// Reads a state back, and learns its chunks.
    pub(super) fn load(
        &mut self,
        tree: Tree,
        fetch: impl Fn(i64) -> Result<Option<Vec<u8>>, Fault>,
    ) -> Result<Vec<u8>, Fault> {
        let mut bytes = tree.root;
        for _ in 0..tree.depth.min(MAX_DEPTH) {
            let mut expanded = Vec::new();
            for number in numbers(&bytes) {
                let chunk =
                    fetch(number)?.ok_or_else(|| Fault::damaged("a part of a state is missing"))?;
                expanded.extend_from_slice(&chunk);
                if expanded.len() > MAX_BYTES {
                    return Err(Fault::damaged("a state is longer than any that is saved"));
                }
                self.0.insert(chunk.into(), number);
            }
            bytes = expanded;
        }
        Ok(bytes)
    }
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
