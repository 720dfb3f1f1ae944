//! `Follow`, the stream of what a stored run has told and goes on to tell.

use std::collections::VecDeque;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::{FutureExt, Stream, TryFutureExt};
use pocketflow_core::base::{Action, Error, Event};

use super::durable::Durable;
use crate::backend::{Backend, Reply, StoryPage};
use crate::runs::{Next, StoryReader};

impl<S: Send + 'static, A: Action> Durable<S, A> {
    /// What the run has told, and then what it tells, whichever process drives it.
    ///
    /// It gives `Output`, `Discarded`, `Retrying`, `Asked`, `Failed`, `Ended`, and `Finished` for each
    /// step of the history, in order and each once. It stays open through pauses, and ends after the
    /// run has finished, failed or been cancelled. A run that does not exist gives `NotFound`.
    pub fn follow(&self, id: impl AsRef<str>) -> Follow {
        Follow {
            store: Arc::clone(&self.0.store),
            reader: StoryReader::new(self.0.run_name(id)),
            events: VecDeque::new(),
            next: Ok(Next::Read),
            reading: None,
        }
    }
}

/// The events of a stored run, from [`follow`](Durable::follow). It ends after any error.
///
/// It reads from the store only as it is polled, so a slow reader holds up nobody.
#[must_use = "a stream does nothing unless it is polled"]
pub struct Follow {
    store: Arc<dyn Backend>,
    reader: StoryReader,
    events: VecDeque<Event>,
    /// What comes after those `events`.
    next: Result<Next, Error>,
    reading: Option<Reply<StoryPage>>,
}

impl Follow {
    /// Goes on after the event with this [`cursor`](Event::cursor). An empty one is the start.
    ///
    /// The stream gives `NotAsked` if the text is no cursor, is from another run, or is older than
    /// the steps that the run has kept.
    pub fn after(mut self, cursor: impl AsRef<str>) -> Self {
        self.next = self.reader.go_to(cursor.as_ref()).map(|()| Next::Read);
        (self.events, self.reading) = (VecDeque::new(), None);
        self
    }

    /// Reads the next page, once the story no longer has any such `revision`.
    fn read(&self, revision: Option<i64>) -> Reply<StoryPage> {
        let (store, run) = (Arc::clone(&self.store), self.reader.run.clone());
        let (after_step, from_row) = self.reader.wants();
        match revision {
            None => store.story(run, after_step, from_row),
            Some(revision) => {
                let changed = store.until_story_changes(run.clone(), revision);
                Box::pin(changed.and_then(move |()| store.story(run, after_step, from_row)))
            }
        }
    }
}

impl Stream for Follow {
    type Item = Result<Event, Error>;

    fn poll_next(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = &mut *self;
        loop {
            if let Some(event) = this.events.pop_front() {
                return Poll::Ready(Some(Ok(event)));
            }
            if let Some(reading) = &mut this.reading {
                let page = ready!(reading.poll_unpin(task));
                this.reading = None;
                this.next = page.and_then(|page| this.reader.read(&page, &mut this.events));
                continue;
            }
            this.reading = Some(match std::mem::replace(&mut this.next, Ok(Next::End)) {
                Ok(Next::Read) => this.read(None),
                Ok(Next::Wait(revision)) => this.read(Some(revision)),
                Ok(Next::End) => return Poll::Ready(None),
                Err(error) => return Poll::Ready(Some(Err(error))),
            });
        }
    }
}

impl fmt::Debug for Follow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Follow")
            .field("id", &self.reader.run.id)
            .finish_non_exhaustive()
    }
}
