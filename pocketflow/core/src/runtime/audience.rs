//! The observers of one run, and what must be remembered in order to tell them.

use std::collections::HashMap;

use tokio::time::Instant;

use crate::base::{Drafts, Event, EventKind, PathText};

pub(super) type Observer = Box<dyn FnMut(&Event) + Send>;

#[derive(Default)]
pub(super) struct Audience {
    observers: Vec<Observer>,
    pub(super) drafts: Drafts<Event>,
    /// The step that began last. Most runs take one at a time, and then need no allocation.
    newest_step: Option<(PathText, Instant)>,
    other_steps: HashMap<String, Instant>,
}

impl Audience {
    pub(super) fn new(observers: Vec<Observer>) -> Self {
        Self {
            observers,
            ..Self::default()
        }
    }

    /// Tells of `event`, and adds to it how long its step took. Output `is_draft` unless the call
    /// that it comes from is over.
    pub(super) fn tell(&mut self, event: &mut Event, is_draft: bool) {
        if self.observers.is_empty() {
            return;
        }
        let path = event.path.as_str();
        match event.kind {
            EventKind::Started => {
                let older = (self.newest_step).replace((event.path.clone(), Instant::now()));
                if let Some((path, began)) = older {
                    self.other_steps.insert(path.to_string(), began);
                }
            }
            EventKind::Finished { .. } => {
                if let Some(held) = self.drafts.finish(path) {
                    for output in &held {
                        (self.observers.iter_mut()).for_each(|observer| observer(output));
                    }
                }
                let began = match (self.newest_step).take_if(|step| step.0.as_str() == path) {
                    Some((_, began)) => Some(began),
                    None => self.other_steps.remove(path),
                };
                event.took = event.took.or_else(|| Some(began?.elapsed()));
            }
            // The step stays, since it also finishes if it has an `Err` edge.
            EventKind::Failed { .. } => {
                let newest = (self.newest_step.as_ref()).filter(|step| step.0.as_str() == path);
                let began = newest.map(|step| &step.1).or(self.other_steps.get(path));
                event.took = began.map(Instant::elapsed);
            }
            EventKind::Output { .. } if is_draft => {
                if let Some(held) = self.drafts.note_output(path) {
                    return held.push(event.clone());
                }
            }
            _ => {}
        }
        (self.observers.iter_mut()).for_each(|observer| observer(event));
    }
}
