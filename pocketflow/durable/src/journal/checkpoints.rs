//! Finding the saved work of each input of one step. A piece's key follows its input.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex};

use pocketflow_core::base::{Error, ErrorKind, Halt, Key, SavedError, Suspension, lock};
use pocketflow_core::runtime::Scope;
use pocketflow_core::runtime::hooks::{Note, Reread, Saving, WorkEnd, WorkKind};

use super::in_flight::Journal;
use super::share::Candidate;
use crate::saved::{Piece, PieceId, Position, SavedData, Stage, Writer};

pub(super) struct Checkpoints {
    journal: Arc<Journal>,
    /// The key of the run, or of the sub-flow's piece, whose step this is.
    owner: Key,
    /// What the keys of all its pieces are derived from.
    step: Key,
    node: &'static str,
    kind: WorkKind,
    given: Mutex<GivenKeys>,
}

#[derive(Default)]
struct GivenKeys {
    /// How often each input has come up, since equal inputs are still separate work.
    repeats: HashMap<Key, u64>,
    /// The keys of sub-flows that were saved when their input serialised otherwise, by that input.
    /// They are looked for when an input first has no piece.
    former: Option<HashMap<Key, VecDeque<Key>>>,
}

/// The piece of one input, and how far it has come.
pub(super) struct Found {
    pub(super) id: PieceId,
    pub(super) from: (Position, SavedData),
    pub(super) saved: Option<(Vec<u8>, Option<WorkEnd>)>,
    /// A write that its first step must wait for.
    pub(super) saving: Option<Saving>,
}

impl Checkpoints {
    pub(super) fn new(journal: Arc<Journal>, owner: Key, step: &Scope<'_>, kind: WorkKind) -> Self {
        Self {
            journal,
            owner,
            step: step.key().derive(b"(checkpoint)", 0),
            node: step.place.name(),
            kind,
            given: Mutex::default(),
        }
    }

    /// The piece of the next input that has this `identity`, unless it has to wait.
    pub(super) fn find(
        &self,
        identity: Result<Vec<u8>, String>,
        reread: Reread<'_>,
        at: &Scope<'_>,
    ) -> Result<Found, Halt> {
        let journal = &self.journal;
        (journal.release.check_not_due()).inspect_err(|_| at.note(Note::Skipped))?;
        let input = identity.map_err(|cause| {
            let what = "has an input that cannot be saved";
            at.place.error(ErrorKind::Store, what).because(cause)
        })?;
        let mut piece = self.next(&mut lock(&self.given), &input, reread);
        let (owner, path) = (self.owner, at.place.node_path());
        let key = match &journal.share {
            None => piece.key,
            Some(share) => {
                piece.saved = (journal.stage_of(piece.key)).filter(|stage| self.accepts(stage));
                (share.runs_piece(owner, &path, piece)).ok_or(Suspension::Delegated)?
            }
        };
        if let Some(mut gate) = journal.parked_at(key) {
            gate.path.move_inside(path);
            journal.gates.wait_at(gate);
            at.note(Note::Skipped);
            return Err(Suspension::Waiting.into());
        }
        Ok(self.recall(PieceId { key, owner, path }, input, at))
    }

    fn recall(&self, id: PieceId, input: Vec<u8>, at: &Scope<'_>) -> Found {
        let saved = (self.journal.take_piece(id.key)).filter(|piece| self.accepts(&piece.stage));
        match saved.as_ref().map(|piece| &piece.stage) {
            None | Some(Stage::Before(..)) => at.note(Note::SavedAs(id.key)),
            Some(_) if id.path.item().is_some() => at.note(Note::Skipped),
            Some(_) => {}
        }
        // By its saved input, a later build with a changed type finds a sub-flow again.
        let saving = (saved.is_none() && self.kind.has_steps).then(|| {
            self.journal.save_piece(Piece {
                id: id.clone(),
                stage: Stage::Before(Vec::new(), None),
                data: Vec::new(),
                input,
            })
        });
        let mut from = (Vec::new(), None);
        let saved = saved.filter(|piece| !piece.has_only_input()).map(|piece| {
            let end = match piece.stage {
                Stage::Before(position, carried) => {
                    from = (position, carried);
                    None
                }
                Stage::Done(label, held) => Some(WorkEnd::Done(label, held)),
                Stage::Failed {
                    kind,
                    path,
                    message,
                    attempts,
                } => Some(WorkEnd::Failed(SavedError {
                    kind,
                    path,
                    message,
                    attempts,
                })),
                Stage::Items => None,
            };
            (piece.data, end)
        });
        Found {
            id,
            from,
            saved,
            saving,
        }
    }

    /// Whether saved work counts. A failure does not once the node has lost its `keep_going`.
    fn accepts(&self, stage: &Stage) -> bool {
        self.kind.keeps_failures || !matches!(stage, Stage::Failed { .. })
    }

    /// The key of the next input that has this `identity`.
    fn next(&self, given: &mut GivenKeys, identity: &[u8], reread: Reread<'_>) -> Candidate {
        let input = self.step.derive(identity, 0);
        let repeats = given.repeats.entry(input);
        let repeat = *repeats.and_modify(|count| *count += 1).or_default();
        let mut key = input.derive(b"", repeat);
        if !self.journal.has_piece(key) {
            let former = given.former.get_or_insert_with(|| self.former_keys(reread));
            key = (former.get_mut(&input).and_then(VecDeque::pop_front)).unwrap_or(key);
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
    fn former_keys(&self, reread: Reread<'_>) -> HashMap<Key, VecDeque<Key>> {
        let mut keys = HashMap::<_, VecDeque<_>>::new();
        self.journal.read_pieces(self.owner, self.node, |piece| {
            if let Some(identity) = reread(&piece.input).filter(|now| *now != piece.input) {
                let input = self.step.derive(&identity, 0);
                keys.entry(input).or_default().push_back(piece.id.key);
            }
        });
        keys
    }

    /// Refuses a piece that holds an answer, but is the piece of none of the `count` inputs.
    pub(super) fn check_answers(
        &self,
        count: usize,
        identity: &mut dyn FnMut(usize) -> Option<Vec<u8>>,
        reread: Reread<'_>,
    ) -> Result<(), Error> {
        if self.journal.share.is_some() {
            return Ok(());
        }
        // Most often the input is where it was, and the others need not be looked at.
        let mut is_in_place = |id: &PieceId| {
            let index = Some(id.path.item().unwrap_or(0)).filter(|index| *index < count);
            let input = index.and_then(&mut *identity);
            input.is_some_and(|input| self.step.derive(&input, 0).derive(b"", 0) == id.key)
        };
        let answered = self.journal.answered_pieces(self.owner, self.node);
        let moved = Vec::from_iter(answered.filter(|id| !is_in_place(id)));
        if moved.is_empty() {
            return Ok(());
        }
        let mut given = GivenKeys::default();
        let keys: HashSet<Key> = ((0..count).filter_map(identity))
            .map(|input| self.next(&mut given, &input, reread).key)
            .collect();
        let unclaimed = moved.into_iter().filter(|id| !keys.contains(&id.key));
        unclaimed.map(|id| &id.path).min().map_or(Ok(()), |path| {
            let summary = format!(
                "`{path}` has an answer, but `prep` no longer gives the input that asked for it; `prep` must give the same input each time, so keep ids and times in the state"
            );
            Err(Error::of(ErrorKind::Incompatible, summary).at(path))
        })
    }
}
