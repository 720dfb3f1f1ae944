//! A task's updates as server-sent events. The text comes from `follow`, and the status from the store.

use std::time::Duration;

use axum::response::sse::Event;
use futures_util::{Stream, StreamExt, stream};
use pocketflow::{EventKind, Follow};
use serde::Serialize;

use crate::desk::{Desk, Present};
use crate::failure::Failure;
use crate::task::{Text, Update};

/// A run tells nothing while it waits for a slot, so a quiet stream looks at the status this often.
const LOOK_EVERY: Duration = Duration::from_secs(1);

#[derive(Serialize)]
struct First<'a> {
    #[serde(flatten)]
    current: &'a Update,
    data: String,
}

struct Reader {
    desk: Desk,
    id: String,
    events: Follow,
    /// How many of the steps that are still to be read had ended before the reader came.
    old_steps: u64,
    last: Update,
}

/// Begins with the present, and ends after the task's last update.
pub async fn events(
    desk: Desk,
    id: String,
) -> Result<impl Stream<Item = Result<Event, axum::Error>>, Failure> {
    let Present {
        steps,
        data,
        update,
    } = desk.present(&id).await?;
    let current = &update;
    let first = Event::default().json_data(First { current, data });
    let reader = Reader {
        events: desk.follow(&id),
        desk,
        id,
        old_steps: steps,
        last: update,
    };
    let rest = stream::unfold(reader, |mut reader| async {
        reader.last = reader.next().await?;
        Some((Event::default().json_data(&reader.last), reader))
    });
    Ok(stream::iter([first]).chain(rest))
}

impl Reader {
    /// After an error it gives nothing, and the page connects again.
    async fn next(&mut self) -> Option<Update> {
        while !self.last.is_last() {
            let Ok(event) = tokio::time::timeout(LOOK_EVERY, self.events.next()).await else {
                if matches!(self.last, Update::WaitingForReview { .. })
                    && self.present().await? == Update::Pending
                {
                    return Some(Update::Pending);
                }
                continue;
            };
            let event = event?.ok()?;
            match event.kind() {
                EventKind::Finished { .. } if self.old_steps > 0 => self.old_steps -= 1,
                _ if self.old_steps > 0 => {}
                EventKind::Output { value, .. } => {
                    return serde_json::from_value(value.clone())
                        .ok()
                        .map(Update::Running);
                }
                EventKind::Discarded => return Some(Update::Running(Text::blank())),
                EventKind::Finished { .. } if event.path() == "Review" => {
                    return Some(Update::ProcessingFeedback);
                }
                // The task may have gone on since, and its events then follow.
                EventKind::Ended => match self.present().await? {
                    Update::Pending | Update::Running(_) => {}
                    present if present == self.last => {}
                    present => return Some(present),
                },
                _ => {}
            }
        }
        None
    }

    async fn present(&mut self) -> Option<Update> {
        Some(self.desk.present(&self.id).await.ok()?.update)
    }
}
