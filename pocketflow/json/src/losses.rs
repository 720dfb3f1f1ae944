//! Compares a value with what it read back as, for entries that were lost by accident.
//!
//! A type may skip, redact or tidy its data on purpose, so most differences are no fault. Two are:
//! keys that JSON writes alike, and a field that an `untagged` enum drops by picking another variant.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};

use crate::canonical::{canonical, key_text};
use crate::tree::{Object, Tree};

/// Reads JSON as the type of the value.
type Reader<'a> = &'a dyn Fn(&[u8]) -> Result<(), String>;

pub(crate) fn refuse_losses(written: &Tree, back: &Tree, reader: Reader<'_>) -> Result<(), String> {
    let mut comparison = Comparison {
        root: written,
        reader,
        route: Vec::new(),
        keys: Vec::new(),
        left_out_on_purpose: HashSet::new(),
    };
    comparison
        .compare(written, back)
        .map_err(|loss| match &comparison.keys[..] {
            [] => loss,
            keys => format!("{loss} (in the field `{}`)", keys.join(".")),
        })
}

struct Comparison<'a> {
    root: &'a Tree,
    reader: Reader<'a>,
    /// The index of each element or entry on the way from the root to what is being compared.
    route: Vec<usize>,
    /// The keys on that way.
    keys: Vec<Cow<'a, str>>,
    /// The structs and fields that have been judged, since each judgement reads the whole value.
    left_out_on_purpose: HashSet<(&'static str, String)>,
}

/// The values of an object by key, each with the index of its entry.
type ByKey<'a> = BTreeMap<Cow<'a, str>, Vec<(usize, &'a Tree)>>;

impl<'a> Comparison<'a> {
    fn compare(&mut self, written: &'a Tree, back: &'a Tree) -> Result<(), String> {
        match (written, back) {
            _ if written == back => Ok(()),
            (Tree::Object(written), Tree::Object(back)) => self.compare_objects(written, back),
            (Tree::List(written) | Tree::Set(written), Tree::List(back) | Tree::Set(back)) => {
                changed_pairs(written, back)
                    .try_for_each(|(index, back)| self.descend(index, &written[index], back))
            }
            _ => Ok(()),
        }
    }

    fn descend(&mut self, index: usize, written: &'a Tree, back: &'a Tree) -> Result<(), String> {
        self.route.push(index);
        self.compare(written, back)?;
        self.route.pop();
        Ok(())
    }

    fn compare_objects(&mut self, written: &'a Object, back: &'a Object) -> Result<(), String> {
        let (before, after) = (by_key(written), by_key(back));
        for (key, values) in &before {
            match (&values[..], after.get(key).map(Vec::as_slice)) {
                ([_, _, ..], Some(kept)) if kept.len() < values.len() => {
                    return Err(format!(
                        "two keys of a map are both {key:?} in JSON, so an entry would be lost; \
                         save a list of pairs instead"
                    ));
                }
                (&[(index, value)], Some(&[(_, kept)])) => {
                    self.keys.push(key.clone());
                    self.descend(index, value, kept)?;
                    self.keys.pop();
                }
                (&[(_, value)], None)
                    if is_missed(value, &before, &after) && self.is_accident(key, back) =>
                {
                    return Err(format!(
                        "`{key}` would be lost, because an `untagged` enum reads back as a variant \
                         without it; give the enum a tag, or `deny_unknown_fields`"
                    ));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Whether `back` lacks `key` because it is another variant than the one that was written.
    fn is_accident(&mut self, key: &str, back: &Object) -> bool {
        // A map does not say what it leaves out, so it may have been pruned on purpose.
        back.struct_name.is_some_and(|name| {
            !back.skipped.contains(&key)
                && self.left_out_on_purpose.insert((name, key.to_owned()))
                && self.is_read_by_shape()
        })
    }

    /// Whether the object at `route` is read as whichever variant fits. With `true` in its place,
    /// an `untagged` enum takes that too or names itself, where a struct asks for an object.
    fn is_read_by_shape(&self) -> bool {
        let mut root = self.root.clone();
        let place = self
            .route
            .iter()
            .fold(&mut root, |tree, &index| match tree {
                Tree::List(elements) | Tree::Set(elements) => &mut elements[index],
                Tree::Object(object) => &mut object.entries[index].1,
                leaf => leaf,
            });
        *place = Tree::Bool(true);
        let refusal = (self.reader)(canonical(&root).as_bytes()).err();
        refusal.is_none_or(|refusal| refusal.contains("untagged enum"))
    }
}

fn by_key(object: &Object) -> ByKey<'_> {
    let mut by_key = ByKey::new();
    for (index, (key, value)) in object.entries.iter().enumerate() {
        by_key
            .entry(key_text(key))
            .or_default()
            .push((index, value));
    }
    by_key
}

/// Whether data is gone with `value`, whose key is in `before` but not in `after`.
fn is_missed(value: &Tree, before: &ByKey<'_>, after: &ByKey<'_>) -> bool {
    let json = canonical(value);
    let explains = |key, kept: &Tree| match before.get(key) {
        // An `alias` has moved the value to another key.
        None => canonical(kept) == json,
        // The two objects are different items, of a list that was sorted as it was read.
        Some(values) => values[0]
            .1
            .as_str()
            .zip(kept.as_str())
            .is_some_and(|(a, b)| a != b),
    };
    !matches!(&*json, "null" | "[]" | "{}")
        && !after.iter().any(|(key, kept)| explains(key, kept[0].1))
}

/// The index of each element that did not come back as it was, with what it became. A list may
/// come back in another order. If it has another length, nothing says which element is which.
fn changed_pairs<'a>(
    written: &[Tree],
    back: &'a [Tree],
) -> impl Iterator<Item = (usize, &'a Tree)> + use<'a> {
    let mut unmatched = HashMap::<_, Vec<_>>::new();
    let mut changed = Vec::new();
    if written.len() == back.len() {
        let differing = || (0..back.len()).filter(|&index| written[index] != back[index]);
        for index in differing() {
            unmatched
                .entry(canonical(&back[index]))
                .or_default()
                .push(index);
        }
        changed.extend(differing().filter(|&index| {
            unmatched
                .get_mut(&canonical(&written[index]))
                .and_then(Vec::pop)
                .is_none()
        }));
    }
    let mut became: Vec<_> = unmatched.into_values().flatten().collect();
    became.sort_unstable();
    changed
        .into_iter()
        .zip(became.into_iter().map(|index| &back[index]))
}
