//! Every later release must load and replay `fixtures/recording-1.jsonl`. Change neither it nor this flow.

use pocketflow::prelude::*;
use pocketflow::{Error, Recording};

use crate::recording::fixtures::*;

fn flow(model: &Model) -> impl Node<Words> + use<> {
    let (ask, all) = (Ask(model.clone()), AskAll(model.clone()));
    let mend = |words: &mut Words| words[0] = "é".into();
    let (covered, fails) = (Covered(model.clone()), AskAll(model.clone()));
    let spoil = |words: &mut Words| words.push("bad".into());
    let again = |words: &mut Words| {
        words.insert(0, "slow".into());
        words.insert(1, "bad".into());
    };
    let note = |words: &mut Words, error: Error, cx: &NodeContext| {
        words.push(format!("{error}; {} tokens", cx.spent("tokens")));
    };
    flow! { ask >> mend >> all >> Nap >> Confirm >> spoil >> covered >> again >> fails - Err >> note }
}

#[tokio::test(start_paused = true)]
async fn a_recording_of_format_1_loads_and_replays() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/recording-1.jsonl");
    let (recording, model) = (Recording::load(path).unwrap(), Model::default());
    let mut state = words("flaky");
    flow(&model)
        .run(&mut state)
        .replay(&recording)
        .await
        .unwrap();
    let failure = "`fails[1]` failed in exec: refused; 70 tokens";
    let expected = [
        "slow",
        "bad",
        "é=reply3",
        "reply2=reply4",
        "yes",
        "bad",
        "reply6",
        failure,
    ];
    assert_eq!(state, expected);
    assert_eq!((recording.entries().len(), model.prompts().len()), (15, 0));
}
