//! The text that a reader of a run's events puts together.

use pocketflow::{Event, EventKind};

/// All the text that `events` emit and do not discard, in order.
pub fn transcript<'a>(events: impl IntoIterator<Item = &'a Event>) -> String {
    // Each with its path, and whether its step has finished.
    let mut pieces: Vec<(&str, &str, bool)> = Vec::new();
    for event in events {
        let path = event.path();
        match event.kind() {
            EventKind::Output { value, .. } => pieces.push((path, value.as_str().unwrap(), false)),
            EventKind::Discarded => pieces.retain(|piece| piece.2 || piece.0 != path),
            EventKind::Finished { .. } => {
                let is_inside = |rest: &str| rest.is_empty() || rest.starts_with(['/', '[']);
                for piece in &mut pieces {
                    piece.2 |= piece.0.strip_prefix(path).is_some_and(is_inside);
                }
            }
            _ => {}
        }
    }
    pieces.iter().map(|piece| piece.1).collect()
}
