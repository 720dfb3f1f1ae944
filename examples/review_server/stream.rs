//! A task's updates as server-sent events.

use axum::response::sse::Event;
use futures_util::{Stream, StreamExt, stream};
use serde::Serialize;

use crate::desk::Desk;
use crate::failure::Failure;
use crate::task::Update;

#[derive(Serialize)]
struct First {
    #[serde(flatten)]
    current: Update,
    data: String,
}

/// Begins with the present, and ends after the task's last update.
pub async fn events(
    desk: Desk,
    id: String,
) -> Result<impl Stream<Item = Result<Event, axum::Error>>, Failure> {
    let data = desk.data(&id).await?;
    let (current, later) = desk.watch(&id).await?;
    let first = Event::default().json_data(First { current, data });
    let rest = stream::unfold((desk, id, later), |(desk, id, later)| async move {
        let mut updates = later?;
        let (update, later) = match updates.recv().await {
            Ok(update) if update.is_last() => (update, None),
            Ok(update) => (update, Some(updates)),
            // The reader fell behind. The present replaces all that it missed.
            Err(_) => desk.watch(&id).await.ok()?,
        };
        Some((Event::default().json_data(update), (desk, id, later)))
    });
    Ok(stream::iter([first]).chain(rest))
}
