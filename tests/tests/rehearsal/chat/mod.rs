//! The flow of the manual's page "A chat".

use std::time::Duration;

use pocketflow::Rehearsal;
use pocketflow::prelude::*;

include!("flow.rs");

#[test]
fn it_is_the_one_in_the_manual() {
    assert!(include_str!("../../../../docs/chat.md").contains(include_str!("flow.rs")));
}

#[tokio::test(start_paused = true)]
async fn it_rehearses_clean_when_stopped_and_steered() {
    let rehearsal = Rehearsal::new(chat, Chat::new()).send("message", "Hi");
    let report = rehearsal.send("message", "Bye").await.unwrap();
    assert!(report.faults().is_empty(), "{report}");
    assert!(report.untaken_edges().is_empty(), "{report}");
    let report = report.to_string();
    assert!(report.starts_with("The run waits at `Listen`."), "{report}");
    assert!(report.contains("\"stop\" interrupts `Think`"), "{report}");
}
