//! Finding the input of the one piece that a share is to go on with.

use pocketflow_core::base::{Error, ErrorKind, Key};
use pocketflow_core::runtime::Scope;
use pocketflow_core::runtime::hooks::{Inputs, WorkKind, WorkShape};

use super::in_flight::Journal;
use super::inputs::{Given, identities};
use super::item_keys::{Derivation, NewStep};
use super::progress::owner_at;
use super::share::Sought;
use crate::saved::{FixedInputs, PieceId};

/// Its index among the `inputs`, which become the saved ones if `prep` no longer gives it. `None`
/// means that it is lost, and that the step may go on with other inputs, since it sees no key.
pub(super) fn find_input(
    sought: &Sought<'_>,
    journal: &Journal,
    kind: WorkKind,
    inputs: &mut dyn Inputs,
    at: &Scope<'_>,
) -> Result<Option<usize>, Error> {
    if kind.shape == WorkShape::Branch {
        return Ok(Some(0));
    }
    let fixed = sought.inputs.and_then(|fixed| {
        let index = (fixed.inputs.iter()).position(|input| input.key == sought.key)?;
        Some((fixed, index))
    });
    let derivation = Derivation::new(at.key());
    let is_sought = |identity: &[u8]| match fixed {
        Some((fixed, index)) => FixedInputs::digest(identity) == fixed.inputs[index].digest,
        None => derivation.key(identity, sought.repeat) == sought.key,
    };
    // Most often it is where it was, and no other input needs to be serialised.
    let (scheme, count) = (journal.key_scheme, inputs.count());
    let mut indices = (sought.index..count).chain(0..sought.index.min(count));
    let found = indices.find(|&index| {
        inputs
            .identity(index, scheme)
            .is_ok_and(|it| is_sought(&it))
    });
    if found.is_some() {
        return Ok(found);
    }

    let (owner, path) = (owner_at(journal, at), at.place.node_path());
    let identities = identities(inputs, kind, scheme, &path)?;
    let keys: Vec<Key> = match fixed {
        Some((fixed, _)) => {
            let mut given = Given {
                journal,
                kind,
                inputs,
                identities,
            };
            let (key, path) = (FixedInputs::key(at.key()), path.clone());
            let resumed = given.resume(&PieceId { key, owner, path }, fixed.clone())?;
            resumed.inputs.iter().map(|input| input.key).collect()
        }
        None => {
            let (inputs, identities) = (&*inputs, &identities[..]);
            NewStep {
                journal,
                owner,
                kind,
                inputs,
                identities,
                at,
            }
            .first_keys()?
            .keys
        }
    };
    match keys.iter().position(|key| *key == sought.key) {
        None if inputs.sees_key() => {
            let summary = format!(
                "`{path}` has begun under an earlier release, and its work can see a key, but `prep` no longer gives its input"
            );
            Err(Error::of(ErrorKind::Incompatible, summary).at(path))
        }
        found => Ok(found),
    }
}
