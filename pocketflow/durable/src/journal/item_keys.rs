//! The keys that a step gives to its inputs when it first begins.
//!
//! The key of an item follows its input, and that of lone work its place. A run that an earlier
//! release began may have given out other keys already, and so goes on giving those.

use std::collections::{HashMap, HashSet, VecDeque};

use pocketflow_core::base::{Error, ErrorKind, Key};
use pocketflow_core::runtime::Scope;
use pocketflow_core::runtime::hooks::{Inputs, SavingOption, WorkKind, WorkShape};
use pocketflow_json::KeyScheme;

use super::in_flight::Journal;
use crate::saved::{FixedInputs, Piece, Stage};

pub(super) struct FirstKeys {
    pub(super) keys: Vec<Key>,
    /// Whether an earlier release has begun the step, and has not said how far it came.
    pub(super) were_begun: bool,
}

/// Derives keys from inputs. Equal inputs are still separate work, so it counts their repeats.
pub(super) struct Derivation {
    step: Key,
    repeats: HashMap<Key, u64>,
}

impl Derivation {
    pub(super) fn new(step: Key) -> Self {
        Self {
            step: step.derive(b"(checkpoint)", 0),
            repeats: HashMap::new(),
        }
    }

    /// The key of the next input with this `identity`, and how many equal ones came before it.
    pub(super) fn count(&mut self, identity: &[u8]) -> (Key, u64) {
        let input = self.step.derive(identity, 0);
        let repeats = self.repeats.entry(input);
        let repeat = *repeats.and_modify(|count| *count += 1).or_default();
        (input.derive(b"", repeat), repeat)
    }

    pub(super) fn next(&mut self, identity: &[u8]) -> Key {
        self.count(identity).0
    }

    pub(super) fn key(&self, identity: &[u8], repeat: u64) -> Key {
        self.step.derive(identity, 0).derive(b"", repeat)
    }
}

/// The step `at` some place, whose work belongs to `owner`.
pub(super) struct NewStep<'a> {
    pub(super) journal: &'a Journal,
    pub(super) owner: Key,
    pub(super) kind: WorkKind,
    pub(super) inputs: &'a dyn Inputs,
    pub(super) identities: &'a [Vec<u8>],
    pub(super) at: &'a Scope<'a>,
}

impl NewStep<'_> {
    pub(super) fn first_keys(&self) -> Result<FirstKeys, Error> {
        let (step, is_batch) = (
            self.at.key(),
            matches!(self.kind.shape, WorkShape::Batch(_)),
        );
        let by_number = |number: u32| step.derive(b"[]", number.into());
        let numbers = self.numbers(step);
        let were_begun = numbers.is_some();
        let keys = match numbers {
            Some(numbers) => numbers.into_iter().map(by_number).collect(),
            None if self.journal.key_scheme == KeyScheme::V3 && !is_batch => vec![step],
            None if self.journal.key_scheme == KeyScheme::V3 || self.at.progress.is_none() => {
                self.by_input(step)
            }
            None if self.had_checkpoint() => self.of_older_pieces(self.by_input(step))?,
            None if is_batch => (0..self.identities.len() as u32).map(by_number).collect(),
            None => vec![step],
        };
        Ok(FirstKeys { keys, were_begun })
    }

    fn by_input(&self, step: Key) -> Vec<Key> {
        let mut derivation = Derivation::new(step);
        (self.identities.iter().map(|input| derivation.next(input))).collect()
    }

    /// Earlier releases saved work only with `checkpoint`, which this build may have left out.
    fn had_checkpoint(&self) -> bool {
        let mut has_work = false;
        let step = self.at.key();
        (self.journal).read_pieces(self.owner, self.at.place.name(), |piece| {
            // A share saves no list for a branch, so it meets work of this release here too.
            let by_place =
                (piece.id.path.item()).map_or(step, |index| step.derive(b"[]", index as u64));
            has_work |= is_work(piece) && piece.id.key != by_place;
        });
        has_work || self.kind.saving == SavingOption::Checkpoint
    }

    /// Finds the pieces that were saved with no list of the step's inputs. A sub-flow has its own
    /// input, by which it is found even if its type has changed since.
    fn of_older_pieces(&self, mut keys: Vec<Key>) -> Result<Vec<Key>, Error> {
        let (journal, given) = (self.journal, HashSet::<Key>::from_iter(keys.clone()));
        let mut unclaimed = HashMap::<Key, VecDeque<usize>>::new();
        for (index, identity) in self.identities.iter().enumerate() {
            if !journal.has_piece(keys[index]) {
                let digest = FixedInputs::digest(identity);
                unclaimed.entry(digest).or_default().push_back(index);
            }
        }
        let mut strays = Vec::new();
        journal.read_pieces(self.owner, self.at.place.name(), |piece| {
            if is_work(piece) && !given.contains(&piece.id.key) {
                let reread = self.inputs.reread(&piece.input, journal.key_scheme);
                let digest = reread.map(|identity| FixedInputs::digest(&identity));
                match digest
                    .ok()
                    .and_then(|it| unclaimed.get_mut(&it)?.pop_front())
                {
                    Some(index) => keys[index] = piece.id.key,
                    None => strays.push(piece.id.clone()),
                }
            }
        });
        // An input with no work, where a piece has lost its input, may be that very input.
        let unclaimed = HashSet::<usize>::from_iter(unclaimed.into_values().flatten());
        strays.retain(|id| {
            let is_replaced = unclaimed.contains(&id.path.item().unwrap_or_default());
            journal.holds_answer(id.key) || (is_replaced && self.inputs.sees_key())
        });
        let Some(stray) = strays.first() else {
            return Ok(keys);
        };
        let path = &stray.path;
        let summary = format!(
            "`{path}` has saved work from an earlier release, but `prep` no longer gives its input; let that release finish the step"
        );
        Err(Error::of(ErrorKind::Incompatible, summary).at(path))
    }

    /// For a batch without `checkpoint`, earlier releases saved a hash of each input with the number
    /// that its key is derived from. They gave an input that had changed the number of its index.
    fn numbers(&self, step: Key) -> Option<Vec<u32>> {
        let saved = self
            .journal
            .read_piece(step.derive(b"(items)", 0), |piece| {
                let mut known = HashMap::<i64, VecDeque<u32>>::new();
                for entry in piece.data.chunks_exact(12) {
                    let hash = i64::from_le_bytes(*entry.first_chunk()?);
                    let number = u32::from_le_bytes(*entry.last_chunk()?);
                    known.entry(hash).or_default().push_back(number);
                }
                Some(known)
            });
        let mut known = saved?;
        let highest = known.values().flatten().max().map_or(0, |last| last + 1);
        let mut unused = highest.max(self.identities.len() as u32)..;
        let kept = Vec::from_iter((0..self.identities.len()).map(|index| {
            let identity = self.inputs.identity(index, KeyScheme::V2).ok()?;
            (known.get_mut(&FixedInputs::digest(&identity).short()))?.pop_front()
        }));
        let mut taken: HashSet<u32> = kept.iter().flatten().copied().collect();
        let number = |(index, kept): (u32, Option<u32>)| {
            kept.or_else(|| taken.insert(index).then_some(index))
                .or_else(|| unused.next())
        };
        (0..).zip(kept).map(number).collect()
    }
}

fn is_work(piece: &Piece) -> bool {
    !matches!(piece.stage, Stage::Items)
}
