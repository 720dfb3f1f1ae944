//! The keys of one step's pieces, which follow their inputs.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Mutex;

use super::saved_work::Reread;
use crate::base::{Key, NodePath, lock};
use crate::record::PieceId;
use crate::runtime::{Candidate, Progress, Scope};

pub(super) struct PieceKeys {
    /// What they are all derived from.
    step: Key,
    node: &'static str,
    /// How often each input has come up, since equal inputs are still separate work.
    repeats: Mutex<HashMap<Key, u64>>,
    /// The keys of sub-flows that were saved when their input serialised otherwise, by that input.
    /// They are looked for when an input first has no piece.
    former: Mutex<Option<HashMap<Key, VecDeque<Key>>>>,
}

impl PieceKeys {
    pub(super) fn new(step: &Scope<'_>) -> Self {
        Self {
            step: step.key().derive(b"(checkpoint)", 0),
            node: step.place.name(),
            repeats: Mutex::default(),
            former: Mutex::default(),
        }
    }

    /// The piece of the next input that has this `identity`.
    pub(super) fn next(&self, identity: &[u8], work: &impl Reread, owner: &Progress) -> Candidate {
        let input = self.step.derive(identity, 0);
        let repeat = *lock(&self.repeats)
            .entry(input)
            .and_modify(|count| *count += 1)
            .or_default();
        let mut key = input.derive(b"", repeat);
        if !owner.journal().has_piece(key) {
            let mut former = lock(&self.former);
            let former = former.get_or_insert_with(|| self.former_keys(work, owner));
            key = former
                .get_mut(&input)
                .and_then(VecDeque::pop_front)
                .unwrap_or(key);
        }
        Candidate {
            key,
            input,
            repeat,
            saved: None,
        }
    }

    /// A sub-flow's state type may have changed, as by a new field with a default. Reading a saved
    /// input with today's type keeps its work, and its key.
    fn former_keys(&self, work: &impl Reread, owner: &Progress) -> HashMap<Key, VecDeque<Key>> {
        let (journal, mut keys) = (owner.journal(), HashMap::<_, VecDeque<_>>::new());
        journal.read_pieces(owner.key(), self.node, |piece| {
            let identity = work.identity_now(&piece.input, journal.key_scheme);
            if let Some(identity) = identity.filter(|identity| *identity != piece.input) {
                let input = self.step.derive(&identity, 0);
                keys.entry(input).or_default().push_back(piece.id.key);
            }
        });
        keys
    }

    /// The path of a piece that holds an answer, but is the piece of none of `inputs`.
    pub(super) fn unclaimed_answer<In>(
        &self,
        inputs: &mut [In],
        identity: impl Fn(&mut In) -> Option<Vec<u8>>,
        work: &impl Reread,
        step: &Scope<'_>,
    ) -> Option<NodePath> {
        let owner = step.progress?;
        // Most often the input is where it was, and the others need not be looked at.
        let mut is_in_place = |id: &PieceId| {
            let input = inputs
                .get_mut(id.path.item().unwrap_or(0))
                .and_then(&identity);
            input.is_some_and(|input| self.step.derive(&input, 0).derive(b"", 0) == id.key)
        };
        let answered = owner.journal().answered_pieces(owner.key(), self.node);
        let moved: Vec<&PieceId> = answered.filter(|id| !is_in_place(id)).collect();
        moved.first()?;
        let trial = Self::new(step);
        let identities = inputs.iter_mut().filter_map(identity);
        let keys: HashSet<Key> = identities
            .map(|input| trial.next(&input, work, owner).key)
            .collect();
        let unclaimed = moved.into_iter().filter(|id| !keys.contains(&id.key));
        unclaimed.map(|id| id.path.clone()).min()
    }
}
