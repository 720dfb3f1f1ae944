//! The durable programs' flows, crashed at each of their saves.

use pocketflow::Rehearsal;
use serde_json::{Value, json};

use crate::memory::{Model, Talk, talk_flow};
use crate::monitor::{Watch, watch_flow};
use crate::support::Server;

#[derive(Clone)]
struct Counter;

impl Model for Counter {
    async fn text(&self, messages: &[Value]) -> anyhow::Result<String> {
        Ok(format!("{} bytes", json!(messages).to_string().len()))
    }
}

#[tokio::test]
async fn no_crash_changes_what_memory_keeps() {
    let mut rehearsal = Rehearsal::new(|| talk_flow(Counter), Talk::default());
    for line in ["a", "4111 1111 1111 1111", "b", "c", "d", "e", "f"] {
        rehearsal = rehearsal.send("message", line);
    }
    let report = rehearsal.await.unwrap();
    assert!(report.faults().is_empty(), "{report}");
    assert!(report.to_string().starts_with("The run waits at `Listen`."), "{report}");
    assert!(report.untaken_edges().is_empty(), "{report}");
}

#[tokio::test]
async fn no_crash_changes_what_monitor_knows() {
    let site = Server::with(|_| (200, String::new()));
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let watch = Watch { schedule: "*/5 * * * *".into(), url: site.url.clone(), is_up: None };
    let report = Rehearsal::new(|| watch_flow(client.clone()), watch).max_steps(7).await.unwrap();
    assert!(report.faults().is_empty(), "{report}");
    assert!(report.to_string().starts_with("The run goes on."), "{report}");
    assert!(report.untaken_edges().is_empty(), "{report}");
}
