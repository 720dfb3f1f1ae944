//! What an edit of the state does to the inputs of the step in flight.
//!
//! To find out, the step's `prep` is run on the state before the edit and on that after it, and the
//! run is halted before any work.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use pocketflow_core::base::{Error, Key, NodePath, lock};
use serde_json::Value;

use crate::saved::{FixedInput, FixedInputs, Piece, PieceId};

pub(crate) struct Edit {
    /// By the path of the step, or of each branch that has begun.
    fixed: HashMap<NodePath, (PieceId, FixedInputs)>,
    passes: Mutex<Passes>,
}

#[derive(Default)]
struct Passes {
    is_state_edited: bool,
    /// The identities that `prep` has given before the edit.
    before: HashMap<NodePath, Vec<Vec<u8>>>,
    to_save: Vec<Piece>,
}

impl Edit {
    /// `pieces` have the inputs that the run's own step has fixed.
    pub(crate) fn of<'a>(pieces: impl Iterator<Item = &'a Piece>) -> Self {
        let entry = |piece: &Piece| {
            Some((
                piece.id.path.clone(),
                (piece.id.clone(), FixedInputs::of(piece)?),
            ))
        };
        Self {
            fixed: pieces.filter_map(entry).collect(),
            passes: Mutex::default(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.fixed.is_empty()
    }

    pub(super) fn has_branch(&self, name: &str) -> bool {
        self.fixed.keys().any(|path| path.node() == name)
    }

    /// Call this between the two passes.
    pub(crate) fn note_state_edited(&self) {
        lock(&self.passes).is_state_edited = true;
    }

    /// The inputs that the edit has changed.
    pub(crate) fn take_pieces(&self) -> Vec<Piece> {
        std::mem::take(&mut lock(&self.passes).to_save)
    }

    /// Takes the `identities` that `prep` has given in this pass.
    pub(super) fn compare(
        &self,
        path: &NodePath,
        identities: &[Vec<u8>],
        fix_again: impl FnOnce(&PieceId, &FixedInputs) -> Result<FixedInputs, Error>,
    ) -> Result<(), Error> {
        let passes = &mut *lock(&self.passes);
        let Some((id, fixed)) = self.fixed.get(path) else {
            return Ok(());
        };
        if !passes.is_state_edited {
            passes.before.insert(path.clone(), identities.to_vec());
            return Ok(());
        }
        let before = passes.before.get(path);
        if before.is_none_or(|before| is_changed(fixed, before, identities)) {
            (passes.to_save).push(fix_again(id, fixed)?.to_piece(id.clone()));
        }
        Ok(())
    }
}

/// Inputs that hold the time differ at every call of `prep`, which is no doing of the edit's.
fn is_changed(fixed: &FixedInputs, before: &[Vec<u8>], after: &[Vec<u8>]) -> bool {
    fn sorted(identities: &[Vec<u8>]) -> Vec<&Vec<u8>> {
        let mut sorted = Vec::from_iter(identities);
        sorted.sort_unstable();
        sorted
    }
    if sorted(before) == sorted(after) {
        return false;
    }
    let digests = HashSet::<Key>::from_iter(fixed.inputs.iter().map(|input| input.digest));
    let is_steady = |identity: &Vec<u8>| digests.contains(&FixedInputs::digest(identity));
    let parse = |json: &[u8]| serde_json::from_slice::<Value>(json).ok();
    let only_drifts = |((fixed, before), after): ((&FixedInput, &Vec<u8>), &Vec<u8>)| {
        let values = parse(&fixed.json).zip(parse(before)).zip(parse(after));
        values.is_some_and(|((fixed, before), after)| differs_only_where(&fixed, &before, &after))
    };
    before.len() != after.len()
        || before.len() != fixed.inputs.len()
        || before.iter().any(is_steady)
        || !fixed.inputs.iter().zip(before).zip(after).all(only_drifts)
}

/// Whether `after` differs from `before` only where that already differs from `fixed`.
fn differs_only_where(fixed: &Value, before: &Value, after: &Value) -> bool {
    match (before, after) {
        (Value::Object(before), Value::Object(after)) if before.keys().eq(after.keys()) => {
            let is_so = |(key, before): (&String, _)| match fixed.get(key) {
                Some(fixed) => differs_only_where(fixed, before, &after[key]),
                None => *before == after[key],
            };
            before.iter().all(is_so)
        }
        (Value::Array(before), Value::Array(after)) if before.len() == after.len() => {
            (0..before.len()).all(|at| differs_only_where(&fixed[at], &before[at], &after[at]))
        }
        _ => before == after || before != fixed,
    }
}
