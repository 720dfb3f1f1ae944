//! Whether a type reads stored JSON whole, or drops a field that another build has saved.
//!
//! The value is written again, and compared with what was stored. A field that is missing from the
//! copy may still have been read, as under an `alias`. So it counts as dropped only if the type
//! takes no notice when the field is given a value that nothing expects.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use serde::Serialize;
use serde_json::value::RawValue;

use crate::canonical::key_text;
use crate::json::{Decode, write};
use crate::tree::Tree;
use crate::tree_builder::tree_of;

const UNEXPECTED: &str = r#"[["pocketflow?"],{"pocketflow?":true}]"#;
const MARKER: &str = "pocketflow?";

/// Each trial reads the whole value. More missing keys than this are those of a map that its type
/// prunes on purpose.
const TRIALS_PER_OBJECT: usize = 16;
const TRIALS: usize = 128;

/// Reads `stored`, unless that would drop a field which is not `null`.
pub(crate) fn read_whole<T: Serialize>(stored: &[u8], decode: Decode<T>) -> Result<T, String> {
    let value = decode(stored)?;
    match dropped_fields(stored, &value, decode, 1).pop() {
        Some(field) => Err(format!(
            "reading it would drop the field `{}`; a renamed field needs `alias` or a migration, and a removed one a migration",
            field.path
        )),
        None => Ok(value),
    }
}

/// Puts a space before the value of each field that a type writes and then drops itself. A reader
/// passes over such a field, so that what a build has written always fits that build.
pub(crate) fn mark_own_drops<T: Serialize>(json: Vec<u8>, back: &T, decode: Decode<T>) -> Vec<u8> {
    let fields = dropped_fields(&json, back, decode, usize::MAX);
    let mut starts = Vec::from_iter(fields.iter().map(|field| field.start));
    starts.sort_unstable();
    let (mut marked, mut done) = (Vec::new(), 0);
    for start in starts {
        marked.extend_from_slice(&json[done..start]);
        marked.push(b' ');
        done = start;
    }
    marked.extend_from_slice(&json[done..]);
    marked
}

struct Dropped {
    path: String,
    /// Of its value, in the stored text.
    start: usize,
}

/// Up to `most` of the fields of `stored` that `value`, which was read from it, has dropped.
fn dropped_fields<T: Serialize>(
    stored: &[u8],
    value: &T,
    decode: Decode<T>,
    most: usize,
) -> Vec<Dropped> {
    // A value that cannot be written says nothing of what it has read.
    let copy = write(value).ok().filter(|copy| copy != stored);
    let Some((copy, stored)) = copy.and_then(|copy| {
        let copy = String::from_utf8(copy).ok()?;
        Some((copy, str::from_utf8(stored).ok()?))
    }) else {
        return Vec::new();
    };
    let is_ignored = |field: Range<usize>| {
        let trial = [&stored[..field.start], UNEXPECTED, &stored[field.end..]].concat();
        let copy = decode(trial.as_bytes()).and_then(|value| write(&value));
        copy.is_ok_and(|copy| !String::from_utf8_lossy(&copy).contains(MARKER))
    };
    let tree = std::cell::LazyCell::new(|| tree_of(value).ok());
    let mut search = Search {
        stored,
        is_ignored: &is_ignored,
        is_skipped: &|route, key| tree.as_ref().is_some_and(|tree| skips(tree, route, key)),
        route: Vec::new(),
        verdicts: HashMap::new(),
        shapes: RandomState::new(),
        found: Vec::new(),
        most,
    };
    search.compare(stored.trim(), &copy);
    search.found
}

/// A step into a list or an object.
enum Turn {
    Element(usize),
    Field(String),
}

/// Whether the struct at `route` has the field `key`, and only leaves it out for being empty.
fn skips(tree: &Tree, route: &[Turn], key: &str) -> bool {
    match (tree, route.split_first()) {
        (Tree::Object(object), None) => object.skipped.contains(&key),
        (Tree::Object(object), Some((Turn::Field(name), rest))) => {
            let mut entries = object.entries.iter();
            entries.any(|(own, value)| key_text(own) == *name && skips(value, rest, key))
        }
        (Tree::List(elements) | Tree::Set(elements), Some((Turn::Element(index), rest))) => {
            (elements.get(*index)).is_some_and(|element| skips(element, rest, key))
        }
        _ => false,
    }
}

struct Search<'a> {
    stored: &'a str,
    /// Whether the type takes no notice of this part of the stored text.
    is_ignored: &'a dyn Fn(Range<usize>) -> bool,
    is_skipped: &'a dyn Fn(&[Turn], &str) -> bool,
    /// The way through the copy to what is being compared.
    route: Vec<Turn>,
    /// Whether a key is dropped, by that key and those which its object has kept.
    verdicts: HashMap<(String, u64), bool>,
    shapes: RandomState,
    found: Vec<Dropped>,
    most: usize,
}

type Fields<'a> = BTreeMap<String, &'a RawValue>;

impl Search<'_> {
    fn compare(&mut self, stored: &str, copy: &str) {
        if stored == copy || self.found.len() >= self.most {
            return;
        }
        if let Some((stored, copy)) = both::<Fields<'_>>('{', stored, copy) {
            self.compare_objects(&stored, &copy);
        } else if let Some((stored, copy)) = both::<Vec<&RawValue>>('[', stored, copy) {
            self.compare_lists(&stored, &copy);
        }
    }

    fn descend(&mut self, turn: Turn, stored: &RawValue, copy: &RawValue) {
        self.route.push(turn);
        self.compare(stored.get(), copy.get());
        self.route.pop();
    }

    /// A set comes back in another order, so only the elements that have changed are paired.
    fn compare_lists(&mut self, stored: &[&RawValue], copy: &[&RawValue]) {
        fn texts<'a>(list: &[&'a RawValue]) -> HashSet<&'a str> {
            list.iter().map(|element| element.get()).collect()
        }
        let (before, after) = (texts(stored), texts(copy));
        let changed = stored.iter().filter(|it| !after.contains(it.get()));
        let became = (copy.iter().enumerate()).filter(|(_, it)| !before.contains(it.get()));
        for (stored, (index, copy)) in changed.zip(became) {
            self.descend(Turn::Element(index), stored, copy);
        }
    }

    fn compare_objects(&mut self, stored: &Fields<'_>, copy: &Fields<'_>) {
        let mut trials = 0..TRIALS_PER_OBJECT;
        for (key, value) in stored {
            let known = self.found.len();
            if let Some(kept) = copy.get(key) {
                self.descend(Turn::Field(key.clone()), value, kept);
                // A field that is written but never read comes back with other contents.
                if self.found.len() > known && self.is_never_read(key, value, copy) {
                    self.found.truncate(known);
                }
            } else if value.get() == "null" || self.is_marked(value) || trials.next().is_none() {
                continue;
            } else if self.is_dropped(key, value, copy) {
                self.found.push(Dropped {
                    path: self.path_to(key),
                    start: self.span(value).start,
                });
            } else {
                self.compare_under_alias(value, stored, copy);
            }
        }
    }

    /// Looks inside a `value` that was read, under whichever new key suits it best.
    fn compare_under_alias(&mut self, value: &RawValue, stored: &Fields<'_>, copy: &Fields<'_>) {
        let (known, mut fewest) = (self.found.len(), None::<Vec<Dropped>>);
        let is_alike = |other: &RawValue| other.get().bytes().next() == value.get().bytes().next();
        let gained = copy.iter().filter(|(key, _)| !stored.contains_key(*key));
        let alike = gained.filter(|(_, other)| is_alike(other));
        for (key, other) in alike.take(TRIALS_PER_OBJECT) {
            self.descend(Turn::Field(key.clone()), value, other);
            let dropped = self.found.split_off(known);
            fewest = (fewest.into_iter().chain([dropped])).min_by_key(Vec::len);
        }
        self.found.extend(fewest.into_iter().flatten());
    }

    fn is_dropped(&mut self, key: &str, value: &RawValue, kept: &Fields<'_>) -> bool {
        self.judge(key, kept, |this| {
            !(this.is_skipped)(&this.route, key) && (this.is_ignored)(this.span(value))
        })
    }

    fn is_never_read(&mut self, key: &str, value: &RawValue, kept: &Fields<'_>) -> bool {
        self.judge(key, kept, |this| (this.is_ignored)(this.span(value)))
    }

    /// Objects with the same keys are taken to have the same type, and so share one `trial`.
    fn judge(&mut self, key: &str, kept: &Fields<'_>, trial: impl Fn(&Self) -> bool) -> bool {
        let keys = Vec::from_iter(kept.keys().take(TRIALS));
        let shape = (key.to_owned(), self.shapes.hash_one(keys));
        if !self.verdicts.contains_key(&shape) && self.verdicts.len() < TRIALS {
            let verdict = trial(self);
            self.verdicts.insert(shape.clone(), verdict);
        }
        self.verdicts.get(&shape) == Some(&true)
    }

    fn span(&self, value: &RawValue) -> Range<usize> {
        let start = value.get().as_ptr().addr() - self.stored.as_ptr().addr();
        start..start + value.get().len()
    }

    fn is_marked(&self, value: &RawValue) -> bool {
        self.stored[..self.span(value).start].ends_with(' ')
    }

    fn path_to(&self, key: &str) -> String {
        let mut path = String::new();
        for turn in &self.route {
            match turn {
                Turn::Element(index) => path += &format!("[{index}]"),
                Turn::Field(name) => path += &format!(".{name}"),
            }
        }
        format!("{path}.{key}").trim_start_matches('.').to_owned()
    }
}

/// The parts of two values, if both begin with this bracket.
fn both<'a, T: serde::Deserialize<'a>>(bracket: char, a: &'a str, b: &'a str) -> Option<(T, T)> {
    let parts = |json: &'a str| serde_json::from_str(json).ok();
    (a.starts_with(bracket) && b.starts_with(bracket)).then(|| parts(a).zip(parts(b)))?
}
