//! Beginning the work of a step, and finding what is saved of it for each input.

use std::collections::HashSet;
use std::sync::Arc;

use pocketflow_core::base::{Halt, Key, SavedChange, SavedError, Suspension};
use pocketflow_core::runtime::hooks::{
    Begun, Inputs, Note, OpenCheckpoint, SavingOption, StepCheckpoints, WorkEnd, WorkKind,
    WorkShape,
};
use pocketflow_core::runtime::{SavedPlace, Scope};
use pocketflow_json::KeyScheme;

use super::in_flight::Journal;
use super::inputs::{Given, identities};
use super::item_keys::{Derivation, NewStep};
use super::progress::{Progress, owner_at};
use super::share::Candidate;
use super::sought_input::find_input;
use crate::saved::{FixedInputs, PieceId, Stage, Writer};

struct Checkpoints {
    journal: Arc<Journal>,
    /// The key of the run, or of the sub-flow's piece, whose step this is.
    owner: Key,
    kind: WorkKind,
    /// If not, the inputs only keep their keys.
    is_saved: bool,
    /// The index of the first input in the lists below. A share that seeks one input lists no other.
    first: usize,
    keys: Vec<Key>,
    /// Of the states that sub-flows begin with.
    identities: Vec<Vec<u8>>,
    /// For a share, how many equal inputs come before each.
    repeats: Vec<u64>,
}

/// Does what [`Hooks::begin_work`](pocketflow_core::runtime::hooks::Hooks::begin_work) describes.
pub(super) fn begin_work(
    journal: Arc<Journal>,
    kind: WorkKind,
    inputs: &mut dyn Inputs,
    at: &Scope<'_>,
) -> Result<Option<Begun>, Halt> {
    let is_saved = at.progress.is_some() && kind.saving != SavingOption::Repeatable;
    let keeps_keys = || matches!(kind.shape, WorkShape::Batch(_)) && inputs.sees_key();
    if !is_saved && !keeps_keys() && journal.edit.is_none() {
        return Ok(None);
    }
    let (step, owner, path) = (at.key(), owner_at(&journal, at), at.place.node_path());
    let share = journal.share.as_ref();
    if let Some(sought) = share
        .filter(|_| is_saved)
        .and_then(|share| share.sought_piece(owner))
    {
        let first =
            find_input(&sought, &journal, kind, inputs, at)?.ok_or(Suspension::Delegated)?;
        let identity = kind
            .has_steps
            .then(|| inputs.identity(first, journal.key_scheme));
        let checkpoints = Box::new(Checkpoints {
            journal: Arc::clone(&journal),
            owner,
            kind,
            is_saved,
            first,
            keys: vec![sought.key],
            identities: Vec::from_iter(identity.map(Result::unwrap_or_default)),
            repeats: vec![sought.repeat],
        });
        let saving = None;
        return Ok(Some(Begun {
            checkpoints,
            saving,
        }));
    }
    let identities = identities(inputs, kind, journal.key_scheme, &path)?;
    let mut given = Given {
        journal: &journal,
        kind,
        inputs,
        identities,
    };
    if let Some(edit) = &journal.edit {
        edit.compare(&path, &given.identities, |id, fixed| {
            given.fix_again(id, fixed)
        })?;
        return Err(Suspension::Delegated.into());
    }
    let first_keys = |given: &Given<'_>| {
        let new = NewStep {
            journal: &journal,
            owner,
            kind,
            inputs: given.inputs,
            identities: &given.identities,
            at,
        };
        new.first_keys()
    };

    // Where steps are not saved, what came before this one is done anew too, and may give other inputs.
    let (keys, saving) = if at.progress.is_none() || !fixes_inputs(&journal, kind, step) {
        (first_keys(&given)?.keys, None)
    } else {
        let key = FixedInputs::key(step);
        let (id, saved) = (
            PieceId { key, owner, path },
            journal.read_piece(key, FixedInputs::of),
        );
        let fixed = match &saved {
            Some(saved) => given.resume(&id, saved.clone())?,
            None => given.fix(first_keys(&given)?),
        };
        let is_news = match &saved {
            // The order shows only which tries may have begun, which matters only for their keys.
            Some(saved) if share.is_some() || kind.has_steps || !given.inputs.sees_key() => {
                !has_same_keys(saved, &fixed)
            }
            Some(saved) => *saved != fixed,
            None => !fixed.inputs.is_empty(),
        };
        let mut saving = is_news.then(|| journal.save_piece(fixed.to_piece(id)));
        // A share's writes are stored only once it has stopped. Its saved work goes to others anyway.
        if let Some(share) = share.filter(|_| is_news && !is_saved) {
            share.hold_back_until_stored();
            return Err(Suspension::Delegated.into());
        }
        // Writes keep their order, and a saved sub-flow waits for one of its own. A branch's key
        // follows its place. So only other work that can see its key has to wait for this one.
        let waits = kind.shape != WorkShape::Branch && !(kind.has_steps && is_saved);
        if let Some(saving) = saving.take_if(|_| !(waits && given.inputs.sees_key()))
            && share.is_none()
        {
            journal.check_with_next_write(saving);
        }
        (fixed.inputs.iter().map(|input| input.key).collect(), saving)
    };

    let mut derivation = Derivation::new(step);
    let shared = given.identities.iter().filter(|_| share.is_some());
    let repeats = shared.map(|input| derivation.count(input).1).collect();
    let identities = match kind.has_steps {
        true => given.identities,
        false => Vec::new(),
    };
    let checkpoints = Box::new(Checkpoints {
        journal: Arc::clone(&journal),
        owner,
        kind,
        is_saved,
        first: 0,
        keys,
        identities,
        repeats,
    });
    Ok(Some(Begun {
        checkpoints,
        saving,
    }))
}

/// Whether the step with this key saves its inputs. A share spares its engine that for a branch, whose
/// key follows its place, and for work that an older run did without.
fn fixes_inputs(journal: &Journal, kind: WorkKind, step: Key) -> bool {
    match journal.share {
        None => true,
        Some(_) if kind.shape == WorkShape::Branch => false,
        Some(_) => {
            journal.key_scheme == KeyScheme::V3
                || kind.saving == SavingOption::Default
                || journal.has_inputs(|| step)
        }
    }
}

fn has_same_keys(saved: &FixedInputs, fixed: &FixedInputs) -> bool {
    let keys = |all: &FixedInputs| HashSet::<Key>::from_iter(all.inputs.iter().map(|it| it.key));
    keys(saved) == keys(fixed)
}

impl StepCheckpoints for Checkpoints {
    fn open(&self, index: usize, at: &Scope<'_>) -> Result<OpenCheckpoint, Halt> {
        let listed = (index.checked_sub(self.first)).filter(|index| *index < self.keys.len());
        let index = listed.ok_or(Suspension::Delegated)?;
        let (journal, key) = (&self.journal, self.keys[index]);
        if !self.is_saved {
            return Ok(OpenCheckpoint {
                place: SavedPlace::new(key, &at.place),
                progress: None,
                saved: None,
            });
        }
        (journal.release.check_not_due()).inspect_err(|_| at.note(Note::Skipped))?;
        let (owner, path) = (self.owner, at.place.node_path());
        if let Some(share) = &journal.share {
            let piece = Candidate {
                key,
                repeat: self.repeats[index],
                saved: (journal.stage_of(key)).filter(|stage| self.accepts(stage)),
            };
            if !share.runs_piece(owner, &path, piece) {
                return Err(Suspension::Delegated.into());
            }
        }
        if let Some(mut gate) = journal.parked_at(key) {
            gate.path.move_inside(path);
            journal.gates.wait_at(gate);
            at.note(Note::Skipped);
            return Err(Suspension::Waiting.into());
        }
        Ok(self.recall(PieceId { key, owner, path }, index, at))
    }
}

impl Checkpoints {
    fn recall(&self, id: PieceId, index: usize, at: &Scope<'_>) -> OpenCheckpoint {
        let piece = (self.journal.take_piece(id.key)).filter(|piece| self.accepts(&piece.stage));
        match piece.as_ref().map(|piece| &piece.stage) {
            // Lone work may have the key of its step, which a recording must tell from it.
            None | Some(Stage::Before(..)) if id.key == at.key() => {
                at.note(Note::SavedAs(id.key.derive(b"(work)", 0)));
            }
            None | Some(Stage::Before(..)) => at.note(Note::SavedAs(id.key)),
            Some(_) if id.path.item().is_some() => at.note(Note::Skipped),
            Some(_) => at.note(Note::Recalled),
        }
        let input =
            (piece.is_none() && self.kind.has_steps).then(|| self.identities[index].clone());
        let mut from = (Vec::new(), None);
        let saved = piece.and_then(|piece| {
            let has_data = !piece.has_only_input();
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
            has_data.then_some((piece.data, end))
        });
        let place = SavedPlace::new(id.key, &at.place);
        let monitor = Arc::clone(at.monitor.expect("a stored run has options"));
        if self.journal.began_with_pieces() {
            let path = at.place.path();
            let change = match saved {
                Some((_, Some(_))) => SavedChange::SavedEarlier(path.as_str()),
                _ => SavedChange::DoneAgain(path.as_str()),
            };
            self.journal.note_saved_change(change, &monitor);
        }
        let progress = Progress::new(Arc::clone(&self.journal), monitor, Some(id), from);
        OpenCheckpoint {
            place,
            progress: Some(Arc::new(progress.beginning_with(input))),
            saved,
        }
    }

    /// Whether saved work counts. A failure does not once the node has lost its `keep_going`.
    fn accepts(&self, stage: &Stage) -> bool {
        self.kind.keeps_failures || !matches!(stage, Stage::Failed { .. })
    }
}
