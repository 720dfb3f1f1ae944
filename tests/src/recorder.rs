//! An observer that keeps what it is told.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use pocketflow::{Event, EventKind};

/// The events of the runs that were given its [`observer`](Self::observer). Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Recorder(Arc<Mutex<Vec<Event>>>);

impl Recorder {
    pub fn observer(&self) -> impl FnMut(&Event) + Send + use<> {
        let events = Arc::clone(&self.0);
        move |event| events.lock().unwrap().push(event.clone())
    }

    pub fn events(&self) -> Vec<Event> {
        self.0.lock().unwrap().clone()
    }

    /// Each event as its kind and path, such as `started research/Fetch`.
    pub fn outline(&self) -> Vec<String> {
        self.select(|event| {
            let json = serde_json::to_value(event).unwrap();
            let line = format!("{} {}", json["kind"].as_str().unwrap(), event.path());
            Some(line.trim_end().to_owned())
        })
    }

    /// Each event as JSON, without the fields that come from a clock.
    pub fn timeless_json(&self) -> Vec<serde_json::Value> {
        self.select(|event| {
            let mut json = serde_json::to_value(event).unwrap();
            let fields = json.as_object_mut().unwrap();
            assert!(fields.remove("time").unwrap().is_f64());
            assert_eq!(
                fields.remove("took_seconds").is_some(),
                event.took().is_some()
            );
            Some(json)
        })
    }

    /// The path of each step that began.
    pub fn started(&self) -> Vec<String> {
        self.select(|event| (*event.kind() == EventKind::Started).then(|| event.path().to_owned()))
    }

    /// The pause that was announced before each retry.
    pub fn waits(&self) -> Vec<Duration> {
        self.select(|event| match event.kind() {
            EventKind::Retrying { wait, .. } => Some(*wait),
            _ => None,
        })
    }

    fn select<T>(&self, choose: impl FnMut(&Event) -> Option<T>) -> Vec<T> {
        self.events().iter().filter_map(choose).collect()
    }
}
