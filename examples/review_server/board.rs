//! The unfinished tasks as they stand now, and who is reading each. It is rebuilt from the store
//! at each start.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use tokio::sync::broadcast::{self, Receiver, Sender};

use crate::task::{Text, Update};

/// A reader that falls further behind than this many updates skips to the present.
const BACKLOG: usize = 256;
const PREVIEW_CHARACTERS: usize = 200;

#[derive(Default)]
pub struct Board(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    by_id: HashMap<String, Entry>,
    added: u64,
}

struct Entry {
    number: u64,
    preview: String,
    /// Never a token: those are added to the draft.
    current: Update,
    /// Made for the first reader, so that a task that nobody reads has no backlog.
    readers: Option<Sender<Update>>,
}

#[derive(Serialize)]
pub struct Row {
    task_id: String,
    status: &'static str,
    data: String,
}

impl Board {
    /// A task that is there already keeps its place.
    pub fn add(&self, id: &str, data: &str, current: Update) {
        let mut entries = self.lock();
        entries.added += 1;
        let entry = Entry {
            number: entries.added,
            preview: data.chars().take(PREVIEW_CHARACTERS).collect(),
            current,
            readers: None,
        };
        entries.by_id.entry(id.to_owned()).or_insert(entry);
    }

    /// Never waits for a reader. A task that is over is taken off the board.
    pub fn publish(&self, id: &str, update: Update) {
        let mut entries = self.lock();
        let Some(entry) = entries.by_id.get_mut(id) else {
            return;
        };
        entry
            .readers
            .take_if(|readers| readers.send(update.clone()).is_err());
        match (&mut entry.current, update) {
            (Update::Running(Text::Draft(draft)), Update::Running(Text::Token(token))) => {
                draft.push_str(&token);
            }
            (_, update) if update.leaves_the_queue() => drop(entries.by_id.remove(id)),
            (current, update) => *current = update,
        }
    }

    /// The present, and every update after it. One lock covers both, so no token is lost or doubled.
    pub fn subscribe(&self, id: &str) -> Option<(Update, Receiver<Update>)> {
        let mut entries = self.lock();
        let entry = entries.by_id.get_mut(id)?;
        let readers = entry
            .readers
            .get_or_insert_with(|| broadcast::channel(BACKLOG).0);
        Some((entry.current.clone(), readers.subscribe()))
    }

    /// The id of the question that a task is waiting on.
    pub fn question(&self, id: &str) -> Option<String> {
        match &self.lock().by_id.get(id)?.current {
            Update::WaitingForReview { question_id, .. } => Some(question_id.clone()),
            _ => None,
        }
    }

    /// Oldest first.
    pub fn rows(&self) -> Vec<Row> {
        let entries = self.lock();
        let mut sorted = Vec::from_iter(&entries.by_id);
        sorted.sort_by_key(|(_, entry)| entry.number);
        let row = |(id, entry): (&String, &Entry)| Row {
            task_id: id.clone(),
            status: entry.current.status(),
            data: entry.preview.clone(),
        };
        sorted.into_iter().map(row).collect()
    }

    fn lock(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
