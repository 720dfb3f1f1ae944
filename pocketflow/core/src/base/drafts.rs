//! The paths whose output may yet be discarded.

use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};

/// Some of a run's work, by its path.
#[derive(Clone, Copy)]
pub enum Part<'a> {
    /// The work at this path, and all inside it.
    At(&'a str),
    /// Only the work inside it.
    Inside(&'a str),
}

impl Part<'_> {
    pub const ALL: Self = Self::At("");
}

/// What a stored run's driver learns about the work that is saved apart from its step.
#[derive(Clone, Copy)]
pub enum SavedChange<'a> {
    /// This driver has saved the work at this path.
    Saved(&'a str),
    /// An earlier driver has, and it may have emitted then. Anything held for it is a repeat.
    SavedEarlier(&'a str),
    /// Work begins at this path, in place of any that was saved there.
    DoneAgain(&'a str),
    /// An `Err` or `Signal` edge leaves this flow's step, so that no `post` gets its saved work.
    LostInside(&'a str),
}

/// A draft is what a path has emitted since its last `Finished`. `T` is one piece of output.
pub struct Drafts<T>(BTreeMap<String, Draft<T>>);

enum Draft<T> {
    Open,
    /// The work is saved, so its output must outlive any stop, and cannot be discarded to make room
    /// for a repeat. Its `prep` and `post` may run again, so what they emit is `held` until the step
    /// has finished.
    Saved {
        has_output: bool,
        held: Vec<T>,
    },
}

impl<T> Draft<T> {
    fn saved(has_output: bool) -> Self {
        let held = Vec::new();
        Self::Saved { has_output, held }
    }

    fn has_output(&self) -> bool {
        !matches!(
            self,
            Self::Saved {
                has_output: false,
                ..
            }
        )
    }

    fn into_held(self) -> Vec<T> {
        match self {
            Self::Open => Vec::new(),
            Self::Saved { held, .. } => held,
        }
    }
}

impl<T> Default for Drafts<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Drafts<T> {
    /// Notes that `path` emits. If that may not be told yet, it gives the place to hold it in.
    pub fn note_output(&mut self, path: &str) -> Option<&mut Vec<T>> {
        if !self.0.contains_key(path) {
            self.0.insert(path.to_owned(), Draft::Open);
        }
        match self.0.get_mut(path)? {
            Draft::Saved { held, .. } => Some(held),
            Draft::Open => None,
        }
    }

    /// Notes a `change` in what is saved. Gives the paths to discard, and then the output to tell.
    pub fn apply(&mut self, change: SavedChange<'_>) -> (Vec<String>, Vec<T>) {
        match change {
            SavedChange::Saved(path) => {
                let has_output = self.finish(path).is_some();
                // An item has no `post` that could still emit.
                if has_output || !path.ends_with(']') {
                    self.0.insert(path.to_owned(), Draft::saved(has_output));
                }
            }
            SavedChange::SavedEarlier(path) => {
                self.0.insert(path.to_owned(), Draft::saved(true));
            }
            SavedChange::DoneAgain(path) => {
                if let Some(draft @ Draft::Saved { .. }) = self.0.get_mut(path) {
                    let held = std::mem::replace(draft, Draft::Open).into_held();
                    if held.is_empty() {
                        self.0.remove(path);
                    }
                    return (vec![path.to_owned()], held);
                }
            }
            SavedChange::LostInside(flow) => {
                let mut lost = self.take(Part::Inside(flow), |_| true);
                lost.retain(|(_, draft)| draft.has_output());
                return (lost.into_iter().map(|(path, _)| path).collect(), Vec::new());
            }
        }
        Default::default()
    }

    /// Notes that the step at `path` has finished. If anything in it has emitted, it gives the
    /// output that was held, to be told now.
    #[inline]
    pub fn finish(&mut self, path: &str) -> Option<Vec<T>> {
        if self.0.is_empty() {
            return None;
        }
        let drafts = self.take(Part::At(path), |_| true);
        let has_output = drafts.iter().any(|(_, draft)| draft.has_output());
        let own = drafts.into_iter().find(|(at, _)| at == path);
        let held = own.map_or(Vec::new(), |(_, draft)| draft.into_held());
        (has_output || !held.is_empty()).then_some(held)
    }

    /// Gives the paths whose output no longer counts, now that this `part` of the work is dropped.
    pub fn discard(&mut self, part: Part<'_>) -> Vec<String> {
        let open = self.take(part, |draft| matches!(draft, Draft::Open));
        open.into_iter().map(|(path, _)| path).collect()
    }

    /// The paths that would be discarded if the run died now.
    pub fn open(&self) -> impl Iterator<Item = &str> {
        let open = (self.0.iter()).filter(|(_, draft)| matches!(draft, Draft::Open));
        open.map(|(path, _)| path.as_str())
    }

    fn take(&mut self, part: Part<'_>, wants: fn(&Draft<T>) -> bool) -> Vec<(String, Draft<T>)> {
        let (Part::At(outer) | Part::Inside(outer)) = part;
        let is_in_part = |rest: &str| match rest.is_empty() {
            true => matches!(part, Part::At(_)),
            false => outer.is_empty() || rest.starts_with(['/', '[']),
        };
        let later = self.0.range::<str, _>((Included(outer), Unbounded));
        let paths: Vec<String> = (later.take_while(|(path, _)| path.starts_with(outer)))
            .filter(|(path, draft)| is_in_part(&path[outer.len()..]) && wants(draft))
            .map(|(path, _)| path.clone())
            .collect();
        Vec::from_iter(paths.iter().filter_map(|path| self.0.remove_entry(path)))
    }
}
