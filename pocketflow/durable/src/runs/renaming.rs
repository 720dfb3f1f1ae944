//! Bringing the paths that a store gives up to date with a flow's renames.

use std::sync::Arc;

use pocketflow_core::base::{Error, ErrorKind, Key, NodePath, Question, saved_names};
use pocketflow_recording::Draft;

use crate::backend::SavedRun;
use crate::definition::{Keys, Named, Renames, StepInFlight};
use crate::rules::{RunName, Standing};
use crate::saved::{Position, RunInfo, SavedStep, Stage, Status, unpin};

/// The renames of a `Durable`. With none, it leaves everything as it is.
#[derive(Clone, Default)]
pub(crate) struct Renaming {
    given: Vec<(String, String)>,
    /// A fault is kept until the renames are used, since the next link of a chain may mend it.
    table: Option<Result<Arc<Renames>, String>>,
}

impl Renaming {
    pub(crate) fn add(&mut self, old: &str, new: &str, flow: Named<'_>) {
        self.given.push((old.to_owned(), new.to_owned()));
        self.table = Some(flow.renames(&self.given).map(Arc::new));
    }

    fn table(&self) -> Result<Option<&Arc<Renames>>, Error> {
        let table = self.table.as_ref().map(Result::as_ref).transpose();
        table.map_err(|fault| Error::of(ErrorKind::Incompatible, fault))
    }

    pub(crate) fn current_path(&self, stored: &NodePath) -> NodePath {
        let renames = self.table().ok().flatten();
        renames.map_or_else(|| stored.clone(), |renames| renames.current_path(stored))
    }

    pub(crate) fn old_paths(&self) -> impl Iterator<Item = NodePath> {
        self.given.iter().map(|(old, _)| NodePath::from_stored(old))
    }

    /// Whether the renames fit the flow.
    pub(crate) fn check(&self) -> Result<(), Error> {
        self.table().map(drop)
    }

    /// Makes the `keys` of a run follow the renames, but for those of its `steps` in flight.
    pub(crate) fn lead(&self, keys: &mut Keys, run_key: Key, steps: &[StepInFlight]) {
        keys.follow(self.table().ok().flatten().cloned(), run_key, steps);
    }

    /// The `position` of a new run, as it is saved.
    pub(crate) fn pinned(&self, position: Position) -> Position {
        match self.table() {
            Ok(Some(renames)) => renames.pinned(&NodePath::default(), &position),
            _ => position,
        }
    }

    /// Also gives the steps in flight whose keys this build would derive otherwise.
    pub(crate) fn update_run(
        &self,
        run: &RunName,
        saved: &mut SavedRun,
    ) -> Result<Vec<StepInFlight>, Error> {
        let (mut moved, none) = (Vec::new(), Renames::default());
        let is_pinned = |stage: &Stage| matches!(stage, Stage::Before(at, _) if at.iter().any(|(name, _)| unpin(name).1.is_some()));
        let has_pins = (saved.pieces.iter().map(|piece| &piece.stage))
            .chain([&saved.stage])
            .any(is_pinned);
        let renames = match self.table()? {
            Some(renames) => renames,
            None if has_pins => &none,
            None => return Ok(moved),
        };
        let mut update_stage = |stage: &mut Stage, holder: &NodePath, piece| {
            match stage {
                Stage::Before(position, _) if !position.is_empty() => {
                    moved.extend(steps_in_flight(renames, holder, position, piece));
                    *position =
                        current_position(renames, holder, &names(position)).ok_or_else(|| {
                            let what =
                                "stands at a fan-out whose branches are now in different flows";
                            let path = path_of(holder, &names(position));
                            run.error(ErrorKind::Incompatible, what).at(path)
                        })?;
                }
                Stage::Failed { path, message, .. } => update_failure(renames, path, message),
                _ => {}
            }
            Ok::<_, Error>(())
        };
        update_stage(&mut saved.stage, &NodePath::default(), None)?;
        for piece in &mut saved.pieces {
            update_stage(&mut piece.stage, &piece.id.path, Some(piece.id.key))?;
            piece.id.path = renames.current_path(&piece.id.path);
        }
        for gate in &mut saved.gates {
            gate.path = renames.current_path(&gate.path);
        }
        if let Standing::Failed(failure) = &mut saved.standing {
            update_failure(renames, &mut failure.path, &mut failure.message);
        }
        for tries in &mut saved.tries {
            if let Err(failure) = &mut tries.next {
                update_failure(renames, &mut failure.path, &mut failure.message);
            }
        }
        Ok(moved)
    }

    pub(crate) fn update_history(&self, steps: &mut [SavedStep]) -> Result<(), Error> {
        if let Some(renames) = self.table()? {
            for step in steps {
                update_text(renames, &mut step.path);
            }
        }
        Ok(())
    }

    pub(crate) fn update_entries(&self, entries: &mut [Draft]) -> Result<(), Error> {
        if let Some(renames) = self.table()? {
            for path in entries.iter_mut().filter_map(|entry| entry.path.as_mut()) {
                update_text(renames, path);
            }
        }
        Ok(())
    }

    pub(crate) fn update_status(&self, status: &mut Status) -> Result<(), Error> {
        match (self.table()?, status) {
            (Some(renames), Status::Paused { questions, .. }) => {
                update_questions(renames, questions);
            }
            (Some(renames), Status::Failed { message }) => update_message(renames, message),
            _ => {}
        }
        Ok(())
    }

    pub(crate) fn update_info(&self, info: &mut RunInfo) -> Result<(), Error> {
        if let Some(renames) = self.table()? {
            update_text(renames, &mut info.node);
            update_questions(renames, &mut info.questions);
            let answers = info.inbox.iter_mut().filter(|message| message.is_answer);
            answers.for_each(|answer| update_text(renames, &mut answer.name));
        }
        self.update_status(&mut info.status)
    }
}

/// A saved position without the names that are pinned to it.
fn names(saved: &Position) -> Position {
    let plain = |(name, visit): &(String, u64)| (unpin(name).0.to_owned(), *visit);
    saved.iter().map(plain).collect()
}

pub(super) fn path_of(holder: &NodePath, position: &Position) -> NodePath {
    let names = position.iter().map(|(name, _)| name.as_str());
    names.fold(holder.clone(), NodePath::with_name)
}

/// The current path of a step, which may be a fan-out. One whose branches have parted has none.
fn current_step(renames: &Renames, stored: &NodePath) -> Option<NodePath> {
    if !stored.node().starts_with('[') {
        return Some(renames.current_path(stored));
    }
    let current = |name| renames.current_path(&stored.parent().with_name(name));
    let branches: Vec<NodePath> = saved_names(stored.node()).map(current).collect();
    let flow = branches.first()?.parent();
    let names: Vec<&str> = branches.iter().map(NodePath::node).collect();
    let is_whole = branches.iter().all(|branch| branch.parent() == flow);
    is_whole.then(|| flow.with_name(&format!("[{}]", names.join(", "))))
}

/// Visits stay at their depths. Those of the flows that a moved node has not left are then right,
/// and any number will do for the others, since the run has not been in them on this visit.
fn current_position(renames: &Renames, holder: &NodePath, stored: &Position) -> Option<Position> {
    let path = current_step(renames, &path_of(holder, stored))?;
    let outside = renames.current_path(holder).names().count();
    let names = path.names().skip(outside).map(str::to_owned);
    let visits = stored.iter().map(|(_, visit)| *visit);
    Some(names.zip(visits.cycle()).collect())
}

/// The step at `saved`, or each of its branches, if this build may give it another key.
fn steps_in_flight(
    renames: &Renames,
    holder: &NodePath,
    saved: &Position,
    piece: Option<Key>,
) -> Vec<StepInFlight> {
    let (stored, count) = (names(saved), saved.len());
    let with_pins = |mut position: Position| {
        for ((name, _), (pinned, _)) in position.iter_mut().zip(saved) {
            (unpin(pinned).1.iter()).for_each(|&key_name| key_name.clone_into(name));
        }
        position
    };
    let pinned = with_pins(stored.clone());
    let unpinned = with_pins(renames.key_position(holder, &stored));
    let step = |branch: usize| {
        let of_branch = |position: &Position| {
            let (mut position, names) = (position.clone(), &position[count - 1].0);
            position[count - 1].0 = saved_names(names).nth(branch)?.to_owned();
            Some(position)
        };
        let current = current_position(renames, holder, &of_branch(&stored)?)?;
        Some(StepInFlight {
            piece,
            pinned: of_branch(&pinned)?,
            unpinned: of_branch(&unpinned)?,
            current: renames.key_position(holder, &current),
        })
    };
    let steps = (0..saved_names(&stored[count - 1].0).count()).filter_map(step);
    (steps.filter(|step| step.pinned != step.current || step.unpinned != step.current)).collect()
}

fn update_text(renames: &Renames, path: &mut String) {
    let stored = NodePath::from_stored(path);
    if let Some(current) = current_step(renames, &stored).filter(|current| *current != stored) {
        *path = current.to_string();
    }
}

fn update_questions(renames: &Renames, questions: &mut [Question]) {
    for question in questions {
        update_text(renames, &mut question.path);
    }
}

fn update_failure(renames: &Renames, path: &mut String, message: &mut String) {
    update_text(renames, path);
    update_message(renames, message);
}

/// A failure is saved as text, and the first thing that it quotes is its path.
fn update_message(renames: &Renames, message: &mut String) {
    let mut parts: Vec<String> = message.splitn(3, '`').map(str::to_owned).collect();
    if let [_, path, _] = &mut parts[..] {
        update_text(renames, path);
        *message = parts.join("`");
    }
}
