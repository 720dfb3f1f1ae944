//! A task's updates as server-sent events. The text comes from `follow`, and the status from the store.

use std::time::Duration;

use axum::response::sse::Event;
use futures_util::{Stream, StreamExt, stream};
use pocketflow::{EventKind, Follow};
use serde_json::json;

use crate::desk::Desk;
use crate::failure::Failure;
use crate::task::{Report, Text, Update, Version};

/// A run tells nothing while it waits for a slot, so a quiet stream looks at the status this often.
const LOOK_EVERY: Duration = Duration::from_secs(1);

struct Reader {
    desk: Desk,
    id: String,
    events: Follow,
    /// How many steps had ended before the reader came.
    old_steps: u64,
    steps_read: u64,
    last: Report,
}

/// Begins with the present, and ends after the task's last update.
pub async fn events(
    desk: Desk,
    id: String,
) -> Result<impl Stream<Item = Result<Event, axum::Error>>, Failure> {
    let present = desk.present(&id).await?;
    let mut first = json!(present.report);
    first["data"] = present.data.into();
    let reader = Reader {
        events: desk.runs.follow(&id),
        desk,
        id,
        old_steps: present.steps,
        steps_read: 0,
        last: present.report,
    };
    let rest = stream::unfold(reader, |mut reader| async {
        reader.last = reader.next().await?;
        Some((Event::default().json_data(&reader.last), reader))
    });
    Ok(stream::iter([Event::default().json_data(first)]).chain(rest))
}

impl Reader {
    /// After an error it gives nothing, and the page connects again.
    async fn next(&mut self) -> Option<Report> {
        while !self.last.update.is_last() {
            let Ok(event) = tokio::time::timeout(LOOK_EVERY, self.events.next()).await else {
                let present = self.present().await?;
                if present.update == Update::Pending && present != self.last {
                    return Some(present);
                }
                continue;
            };
            let event = event?.ok()?;
            let is_old = self.steps_read < self.old_steps;
            self.steps_read += u64::from(matches!(event.kind(), EventKind::Finished { .. }));
            let update = match event.kind() {
                _ if is_old => continue,
                EventKind::Output { value, .. } => {
                    Update::Running(serde_json::from_value(value.clone()).ok()?)
                }
                EventKind::Discarded => Update::Running(Text::blank()),
                EventKind::Retrying { message, .. } => Update::Retrying {
                    text: Text::blank(),
                    retrying: message.clone(),
                },
                EventKind::Finished { .. } if event.path() == "Review" => {
                    Update::ProcessingFeedback
                }
                EventKind::Ended => {
                    let present = self.present().await?;
                    // If the task is at work again, its events follow.
                    if matches!(present.update, Update::Running(_)) || present == self.last {
                        continue;
                    }
                    return Some(present);
                }
                _ => continue,
            };
            let version = Version::working(self.steps_read);
            return Some(Report { update, version });
        }
        None
    }

    async fn present(&mut self) -> Option<Report> {
        Some(self.desk.present(&self.id).await.ok()?.report)
    }
}
