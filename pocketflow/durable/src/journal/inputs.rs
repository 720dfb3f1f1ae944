//! Fixing a step's inputs when it begins, so that no stop or edit gives begun work another key.

use std::collections::{HashMap, VecDeque};

use pocketflow_core::base::{Error, ErrorKind, Key, NodePath};
use pocketflow_core::runtime::hooks::{Inputs, SavingOption, WorkKind, WorkShape};
use pocketflow_json::KeyScheme;

use super::in_flight::Journal;
use super::item_keys::{Derivation, FirstKeys};
use crate::saved::{FixedInput, FixedInputs, PieceId, Stage};

/// Past this many bytes in all, inputs are saved as those that cannot be read back are.
const MAX_WHOLE_BYTES: usize = 64 << 20;

/// So much is kept of such an input, for a message to show.
const START_BYTES: usize = 512;
const SHOWN_CHARS: usize = 120;

/// What `prep` has given this time.
pub(super) struct Given<'a> {
    pub(super) journal: &'a Journal,
    pub(super) kind: WorkKind,
    pub(super) inputs: &'a mut dyn Inputs,
    pub(super) identities: Vec<Vec<u8>>,
}

/// The identities of the `inputs` of the node at `path`.
pub(super) fn identities(
    inputs: &dyn Inputs,
    kind: WorkKind,
    scheme: KeyScheme,
    path: &NodePath,
) -> Result<Vec<Vec<u8>>, Error> {
    let identity = |index| match (inputs.identity(index, scheme), kind.shape) {
        (Ok(identity), _) => Ok(identity),
        // A branch needs none, but without one it must count as changed by any edit.
        (Err(_), WorkShape::Branch) => Ok(format!("an input ({})", Key::random()).into_bytes()),
        (Err(cause), shape) => {
            let item = matches!(shape, WorkShape::Batch(_)).then_some(index);
            let path = path.clone().with_item(item);
            let summary = format!("`{path}` has an input that cannot be saved");
            Err(Error::of(ErrorKind::Store, summary).at(path).because(cause))
        }
    };
    (0..inputs.count()).map(identity).collect()
}

impl Given<'_> {
    /// Fixes them, for a step that has not begun before.
    pub(super) fn fix(&self, FirstKeys { keys, were_begun }: FirstKeys) -> FixedInputs {
        self.with_keys(keys.into_iter().map(|key| (key, were_begun)))
    }

    /// What a step that began with the `saved` inputs goes on with, in the order of the inputs that
    /// it then has.
    pub(super) fn resume(
        &mut self,
        id: &PieceId,
        saved: FixedInputs,
    ) -> Result<FixedInputs, Error> {
        let pairing = self.pair(&saved, |input| input.digest);
        let mut order = match self.kind.shape {
            // Its `post` takes only what is saved with its result.
            WorkShape::Branch if saved.inputs.len() == 1 => vec![0],
            _ if pairing.left_over.is_empty() && pairing.of_given.iter().all(Option::is_some) => {
                pairing.of_given.into_iter().flatten().collect()
            }
            _ => match self.read_back(&saved) {
                Ok(()) => Vec::from_iter(0..saved.inputs.len()),
                Err(cause) if self.inputs.sees_key() => {
                    let (path, difference) = (&id.path, self.difference(&saved, &pairing));
                    let summary = format!(
                        "`{path}` has begun, but now {difference}; its work can see a key, and what it began with cannot be read back"
                    );
                    return Err(Error::of(ErrorKind::Incompatible, summary)
                        .at(path)
                        .because(cause));
                }
                Err(_) => return self.fix_again(id, &saved),
            },
        };
        let is_as_it_was = order.is_sorted() && saved.concurrency == self.concurrency();
        let begun = (!is_as_it_was && !self.kind.has_steps).then(|| self.begun(&saved));
        let mut inputs = Vec::from_iter(saved.inputs.into_iter().map(Some));
        let reordered = order.drain(..).filter_map(|index| {
            let mut input = inputs[index].take()?;
            input.was_begun |= begun.as_ref().is_some_and(|begun| begun[index]);
            Some(input)
        });
        Ok(FixedInputs {
            inputs: reordered.collect(),
            concurrency: self.concurrency(),
            is_whole: saved.is_whole,
        })
    }

    /// Fixes them in place of the `saved` ones. Those that are among both keep their work and keys.
    pub(super) fn fix_again(
        &self,
        id: &PieceId,
        saved: &FixedInputs,
    ) -> Result<FixedInputs, Error> {
        let digest_now = |input: &FixedInput| {
            let reread = (saved.is_whole).then(|| self.inputs.reread(&input.json, self.scheme()));
            (reread.and_then(Result::ok)).map_or(input.digest, |now| FixedInputs::digest(&now))
        };
        let (mut pairing, begun) = (self.pair(saved, digest_now), self.begun(saved));
        pairing.left_over.retain(|&index| begun[index]);
        if let Some(&index) = pairing.left_over.first()
            && self.inputs.sees_key()
        {
            let item = matches!(self.kind.shape, WorkShape::Batch(_)).then_some(index);
            let (path, difference) = (
                id.path.clone().with_item(item),
                self.difference(saved, &pairing),
            );
            let summary = format!(
                "the edit is refused, since `{path}` has begun and can see its key: {difference}; fork the run to do that work again"
            );
            return Err(Error::of(ErrorKind::Incompatible, summary).at(path));
        }
        // A new input may equal one that is kept, so its key is derived from what no other's was.
        let mut derivation = Derivation::new(Key::random());
        let key = |(paired, identity): (&Option<usize>, &Vec<u8>)| match *paired {
            Some(index) => (saved.inputs[index].key, begun[index]),
            None => (derivation.next(identity), false),
        };
        Ok(self.with_keys(pairing.of_given.iter().zip(&self.identities).map(key)))
    }

    fn scheme(&self) -> KeyScheme {
        self.journal.key_scheme
    }

    fn concurrency(&self) -> u32 {
        match self.kind.shape {
            WorkShape::Batch(concurrency) => concurrency.try_into().unwrap_or(u32::MAX),
            WorkShape::Single | WorkShape::Branch => 1,
        }
    }

    fn with_keys(&self, keys: impl Iterator<Item = (Key, bool)>) -> FixedInputs {
        let is_whole = self.can_be_read_back();
        let kept_bytes = if is_whole { usize::MAX } else { START_BYTES };
        let input = |((key, was_begun), identity): (_, &Vec<u8>)| FixedInput {
            key,
            digest: FixedInputs::digest(identity),
            was_begun,
            json: identity[..identity.len().min(kept_bytes)].to_vec(),
        };
        FixedInputs {
            inputs: keys.zip(&self.identities).map(input).collect(),
            concurrency: self.concurrency(),
            is_whole,
        }
    }

    /// Only a null inside a `Some`, which an identity marks with a space, reads back as another value.
    fn can_be_read_back(&self) -> bool {
        let all = self.identities.iter();
        let has_mark = |identity: &&Vec<u8>| identity.windows(5).any(|part| part == b" null");
        let reread = |identity: &Vec<u8>| self.inputs.reread(identity, self.scheme());
        all.clone().map(Vec::len).sum::<usize>() <= MAX_WHOLE_BYTES
            && all.clone().take(1).all(|first| reread(first).is_ok())
            && (all.filter(has_mark)).all(|marked| reread(marked).as_ref() == Ok(marked))
    }

    fn read_back(&mut self, saved: &FixedInputs) -> Result<(), String> {
        if !saved.is_whole {
            return Err(
                "the inputs borrow, are not `Deserialize`, or are too large to keep".into(),
            );
        }
        let all = Vec::from_iter(saved.inputs.iter().map(|input| &input.json[..]));
        self.inputs.replace(&all)?;
        self.identities = all.into_iter().map(<[u8]>::to_vec).collect();
        Ok(())
    }

    /// Whether the work on each of the `saved` inputs may have begun. An `exec` saves nothing until
    /// it ends, but items begin in order, and only so many are in flight.
    fn begun(&self, saved: &FixedInputs) -> Vec<bool> {
        let mut in_flight = 0..saved.concurrency;
        let has_begun = |input: &FixedInput| match self.journal.stage_of(input.key) {
            _ if self.kind.saving == SavingOption::Repeatable => true,
            Some(Stage::Before(..) | Stage::Done(..) | Stage::Failed { .. }) => true,
            _ => (!self.kind.has_steps && in_flight.next().is_some()) || input.was_begun,
        };
        saved.inputs.iter().map(has_begun).collect()
    }

    fn pair(&self, saved: &FixedInputs, digest: impl Fn(&FixedInput) -> Key) -> Pairing {
        let mut unpaired = HashMap::<Key, VecDeque<usize>>::new();
        for (index, input) in saved.inputs.iter().enumerate() {
            unpaired.entry(digest(input)).or_default().push_back(index);
        }
        let pair = |identity: &Vec<u8>| {
            unpaired
                .get_mut(&FixedInputs::digest(identity))?
                .pop_front()
        };
        let of_given = self.identities.iter().map(pair).collect();
        let mut left_over = Vec::from_iter(unpaired.into_values().flatten());
        left_over.sort_unstable();
        Pairing {
            of_given,
            left_over,
        }
    }

    /// The first input that is gone, and the first that is new, from a little before they part.
    fn difference(&self, saved: &FixedInputs, pairing: &Pairing) -> String {
        let gone = (pairing.left_over.first()).map(|&index| &saved.inputs[index].json[..]);
        let mut given = pairing.of_given.iter().zip(&self.identities);
        let new = given.find_map(|(paired, identity)| paired.is_none().then_some(&identity[..]));
        let shared = gone.zip(new).map_or(0, |(gone, new)| {
            gone.iter().zip(new).take_while(|(a, b)| a == b).count()
        });
        let from = shared.saturating_sub(SHOWN_CHARS / 2);
        let show = |json: &[u8]| {
            let start = if from > 0 { "…" } else { "" };
            let text = String::from_utf8_lossy(&json[from..]);
            format!("{start}{text:.SHOWN_CHARS$}")
        };
        match (gone.map(show), new.map(show)) {
            (Some(gone), Some(new)) => format!("`prep` gives {new} in place of {gone}"),
            (Some(gone), None) => format!("`prep` no longer gives {gone}"),
            (None, new) => format!("`prep` also gives {}", new.unwrap_or_default()),
        }
    }
}

/// Which of the saved inputs, by their indices, are among the given ones.
struct Pairing {
    of_given: Vec<Option<usize>>,
    left_over: Vec<usize>,
}
