//! What two recorded runs did differently.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::fmt;

use pocketflow_core::base::Json;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::difference::Difference;
use crate::draft::{Draft, Status, paths_around};
use crate::interruptions::is_signal_edge;

/// How many changed outputs it displays.
const SHOWN_OUTPUTS: usize = 10;

/// What a new run did otherwise than an old one, from [`compare`](crate::Recording::compare).
///
/// It displays as a few lines. It serialises as an object with `is_same`, `parting` (null, or its `path`
/// and what the `old` and the `new` run did there), `outputs` (each with `path`, `old` and `new`)
/// and `spent` (for each name, `old` and `new`).
#[derive(Clone, Debug)]
pub struct Comparison {
    parting: Option<Change<String>>,
    outputs: Vec<Change<Value>>,
    spent: BTreeMap<String, [u64; 2]>,
}

#[derive(Clone, Debug)]
struct Change<T> {
    path: String,
    old: T,
    new: T,
}

impl Comparison {
    pub(crate) fn of(old: Vec<Draft>, new: Vec<Draft>) -> Self {
        let mut spent = BTreeMap::<_, [u64; 2]>::new();
        for (side, entries) in [&old, &new].into_iter().enumerate() {
            let amounts = entries
                .iter()
                .filter(|entry| counts(entry))
                .flat_map(|it| &it.spent);
            for (name, amount) in amounts.flatten() {
                let total = &mut spent.entry(name.clone()).or_default()[side];
                *total = total.saturating_add(*amount);
            }
        }
        let (old, new) = (last_tries(&old), last_tries(&new));
        Self {
            parting: parting(&old, &new),
            outputs: changed_outputs(&old, &new),
            spent,
        }
    }

    /// Whether both runs took the same way, had the same outputs and spent the same.
    pub fn is_same(&self) -> bool {
        let spent_the_same = self.spent.values().all(|[old, new]| old == new);
        self.parting.is_none() && self.outputs.is_empty() && spent_the_same
    }

    /// The path of the first step or item that only one run took, or that ended otherwise in the two.
    pub fn parts_at(&self) -> Option<&str> {
        Some(&self.parting.as_ref()?.path)
    }

    /// The paths of the calls and waits that both runs made, and whose outputs differ.
    pub fn changed_outputs(&self) -> Vec<&str> {
        self.outputs.iter().map(|it| it.path.as_str()).collect()
    }

    /// What the old run and the new one spent of `name`.
    pub fn spent(&self, name: impl AsRef<str>) -> (u64, u64) {
        (self.spent.get(name.as_ref()).copied().unwrap_or_default()).into()
    }
}

fn counts(entry: &Draft) -> bool {
    entry.status != Some(Status::Superseded)
}

/// The last entry of each step and item. It leaves out the runs `within` a `record` node's call,
/// since a replay has none of those.
fn last_tries(entries: &[Draft]) -> Vec<&Draft> {
    let calls = entries
        .iter()
        .filter(|it| it.input.is_some() && !is_signal_edge(it));
    let calls = HashSet::<&str>::from_iter(calls.map(Draft::path));
    let mut seen = HashSet::new();
    let mut last = Vec::from_iter(entries.iter().rev().filter(|entry| {
        counts(entry)
            && !paths_around(entry.path()).any(|outer| calls.contains(outer))
            && seen.insert((entry.path(), entry.visit))
    }));
    last.reverse();
    last
}

/// Pairs each of `old` with the first of `new` that has the same `key`, and leaves the others in both.
fn pair_off<'a, K: Eq + std::hash::Hash>(
    old: &mut Vec<&'a Draft>,
    new: &mut Vec<&'a Draft>,
    key: impl Fn(&'a Draft) -> K,
) -> Vec<(&'a Draft, &'a Draft)> {
    let mut places = HashMap::<_, VecDeque<_>>::new();
    for (place, entry) in new.iter().enumerate() {
        places.entry(key(entry)).or_default().push_back(place);
    }
    let (mut pairs, mut paired) = (Vec::new(), HashSet::new());
    old.retain(|entry| {
        let place = places.get_mut(&key(entry)).and_then(VecDeque::pop_front);
        pairs.extend(place.map(|place| (*entry, new[place])));
        paired.extend(place);
        place.is_none()
    });
    let mut places = 0..;
    new.retain(|_| places.next().is_some_and(|place| !paired.contains(&place)));
    pairs
}

fn parting(old: &[&Draft], new: &[&Draft]) -> Option<Change<String>> {
    let (mut old, mut new) = (old.to_vec(), new.to_vec());
    pair_off(&mut old, &mut new, |it| (it.path(), it.visit, &it.action));
    pair_off(&mut old, &mut new, |it| (it.step(), &it.action));
    let first = *old.first().or(new.first())?;
    // A step that holds others begins before them, but its ending follows from theirs.
    let is_inside = |inner: &&&Draft| paths_around(inner.path()).any(|outer| outer == first.path());
    let has_no_end = |side: &[&Draft]| {
        side.iter()
            .any(|it| it.step() == first.step() && it.action.is_none())
    };
    let inner =
        (old.iter().chain(&new).find(is_inside)).filter(|_| has_no_end(&old) || has_no_end(&new));
    let first = inner.copied().unwrap_or(first);
    let did = |side: &[&Draft]| match side.iter().find(|it| it.step() == first.step()) {
        None => "did not come here".to_owned(),
        Some(entry) => match (&entry.action, &entry.error) {
            (Some(action), _) => format!("took {action:?}"),
            (None, Some(error)) => format!("failed ({error})"),
            (None, None) if entry.path().ends_with(']') => "had this item".to_owned(),
            (None, None) => "stopped".to_owned(),
        },
    };
    Some(Change {
        path: first.path().to_owned(),
        old: did(&old),
        new: did(&new),
    })
}

fn changed_outputs<'a>(old: &[&'a Draft], new: &[&'a Draft]) -> Vec<Change<Value>> {
    let calls =
        |side: &[&'a Draft]| Vec::from_iter(side.iter().copied().filter(|it| it.call.is_some()));
    let (mut old, mut new) = (calls(old), calls(new));
    pair_off(&mut old, &mut new, |it| (it.step(), &it.input, &it.output));
    let mut pairs = pair_off(&mut old, &mut new, |it| (it.step(), &it.input));
    pairs.extend(pair_off(&mut old, &mut new, |it| (it.path(), it.visit)));
    pairs.sort_by_key(|(_, new)| new.began);
    let value = |output: &Option<Json>| {
        (output
            .as_deref()
            .and_then(|json| serde_json::from_str(json).ok()))
        .unwrap_or_default()
    };
    let change = |(old, new): (&Draft, &Draft)| Change {
        path: new.path().to_owned(),
        old: value(&old.output),
        new: value(&new.output),
    };
    let changes = pairs.into_iter().map(change);
    changes
        .filter(|it: &Change<Value>| it.old != it.new)
        .collect()
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::from_iter(self.is_same().then(|| "The runs are the same.".to_owned()));
        if let Some(Change { path, old, new }) = &self.parting {
            lines.push(format!(
                "The runs part at `{path}`: the old one {old}, and the new one {new}."
            ));
        }
        for Change { path, old, new } in self.outputs.iter().take(SHOWN_OUTPUTS) {
            let Difference { place, now, then } = Difference::of("output", new, old);
            lines.push(format!("At `{path}`, `{place}` was {then}, and is {now}."));
        }
        if let Some(more @ 1..) = self.outputs.len().checked_sub(SHOWN_OUTPUTS) {
            lines.push(format!("{more} more outputs differ."));
        }
        for (name, [old, new]) in self.spent.iter().filter(|(_, [old, new])| old != new) {
            let change = i128::from(*new) - i128::from(*old);
            lines.push(format!("Spent {new} {name}, against {old} ({change:+})."));
        }
        f.write_str(&lines.join("\n"))
    }
}

impl<T: Serialize> Change<T> {
    fn to_json(&self) -> Value {
        json!({ "path": self.path, "old": self.old, "new": self.new })
    }
}

impl Serialize for Comparison {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let spent = (self.spent.iter())
            .map(|(name, [old, new])| (name.clone(), json!({ "old": old, "new": new })));
        let fields = json!({
            "is_same": self.is_same(),
            "parting": self.parting.as_ref().map(Change::to_json),
            "outputs": Value::from_iter(self.outputs.iter().map(Change::to_json)),
            "spent": Value::from_iter(spent),
        });
        fields.serialize(serializer)
    }
}
