use pocketflow::prelude::*;
use pocketflow::{ErrorKind, Recording};

use crate::recording::fixtures::*;

#[tokio::test(start_paused = true)]
async fn only_the_named_node_is_called() {
    let model = Model::default();
    let (draft, polish) = (Ask(model.clone()), Ask(model.clone()));
    let flow = flow! { draft >> Confirm >> Nap >> polish };
    let (recording, _) = record(&flow, "tides").await;

    let (mut state, new) = (words("tides"), Recording::new());
    let run = flow.run(&mut state).replay(&recording).live("polish");
    run.record(&new).await.unwrap();
    assert_eq!(state, ["tides", "reply1", "yes", "reply3"]);
    assert_eq!(model.prompts(), ["tides", "yes", "yes"]);
    assert_eq!(recording.compare(&new).changed_outputs(), ["polish"]);
}

#[tokio::test(start_paused = true)]
async fn a_later_call_whose_input_has_changed_is_never_paid_for() {
    let model = Model::default();
    let (draft, polish) = (Ask(model.clone()), Ask(model.clone()));
    let flow = flow! { draft >> polish };
    let (recording, _) = record(&flow, "tides").await;

    let state = &mut words("tides");
    let run = flow.run(state).replay(&recording).live("draft");
    let error = run.await.unwrap_err();
    assert_eq!(
        (error.kind(), error.path()),
        (ErrorKind::NotRecorded, "polish")
    );
    assert_eq!(model.prompts(), ["tides", "reply1", "tides"]);

    let state = &mut words("tides");
    let run = flow.run(state).replay(&recording);
    run.live("draft").live("polish").await.unwrap();
    assert_eq!(*state, ["tides", "reply4", "reply5"]);
}

#[tokio::test(start_paused = true)]
async fn a_name_covers_all_inside_it_and_a_path_picks_one() {
    let model = Model::default();
    let inner = || {
        let ask = AskAll(model.clone());
        let reset = |state: &mut Words| *state = words("a b");
        flow! { ask >> reset }
    };
    let (first, second) = (inner(), inner());
    let flow = flow! { first >> second };
    let (recording, _) = record(&flow, "a b").await;
    for (name, calls) in [("ask", 4), ("second", 2), ("first/ask", 2), ("reset", 0)] {
        let (before, state) = (model.prompts().len(), &mut words("a b"));
        flow.run(state).replay(&recording).live(name).await.unwrap();
        assert_eq!(model.prompts().len() - before, calls, "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_mistake_is_refused_before_any_call() {
    let model = Model::default();
    let draft = Ask(model.clone());
    let flow = flow! { draft };
    let (recording, _) = record(&flow, "tides").await;
    let state = &mut words("tides");

    let run = flow
        .run(state)
        .replay(&recording)
        .live("draft")
        .live("daft");
    let error = run.await.unwrap_err().to_string();
    assert!(
        error.contains("`live`") && error.contains("daft"),
        "{error}"
    );
    let error = flow.run(state).live("draft").await.unwrap_err();
    assert!(
        error.to_string().contains("must follow `replay`"),
        "{error}"
    );
    assert_eq!(model.prompts().len(), 1);
}
