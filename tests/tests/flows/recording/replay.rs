use std::collections::{HashMap, HashSet};
use std::time::Duration;

use pocketflow::prelude::*;
use pocketflow::{Error, ErrorKind, Recording};
use serde_json::json;

use crate::recording::fixtures::*;

async fn replay(
    flow: &impl Node<Words>,
    text: &str,
    recording: &Recording,
) -> Result<Words, Error> {
    let (mut state, began) = (words(text), tokio::time::Instant::now());
    let result = flow.run(&mut state).replay(recording).await;
    assert_eq!(began.elapsed(), Duration::ZERO);
    result.map(|()| state)
}

#[tokio::test(start_paused = true)]
async fn it_gives_results_answers_and_spending_and_skips_waits() {
    struct Parcel;
    #[node(signal = "parcel")]
    impl Parcel {
        fn post(words: &mut Words, word: String, cx: &NodeContext) {
            cx.spend("tokens", 1);
            words.push(format!("{word} for {}", cx.spent("tokens")));
        }
    }
    let model = Model::default();
    let (ask, covered) = (Ask(model.clone()), Covered(model.clone()));
    let spoil = |words: &mut Words| words.push("bad".into());
    let flow = flow! { ask >> spoil >> covered >> Nap >> Confirm >> Parcel };
    let (recording, state) = record(&flow, "flaky").await;
    assert_eq!(
        state,
        ["flaky", "reply2", "bad", "reply4", "yes", "yes for 41"]
    );
    for _ in 0..2 {
        assert_eq!(replay(&flow, "flaky", &recording).await.unwrap(), state);
    }
    assert_eq!(model.prompts().len(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_missed_deadline_is_missed_again() {
    let recording = Recording::new();
    let state = &mut words("a");
    let run = Confirm
        .run(state)
        .answer_with(|_| std::future::pending::<()>());
    run.record(&recording).await.unwrap();
    assert_eq!(
        replay(&Confirm, "a", &recording).await.unwrap(),
        ["a", "missed"]
    );
}

#[tokio::test(start_paused = true)]
async fn it_gives_the_final_failure_as_text() {
    let ask = Ask(Model::default());
    let (recording, _) = record(&ask, "bad").await;
    let error = replay(&ask, "bad", &recording).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.path(), error.attempts()),
        (ErrorKind::Failed, "Ask", 2)
    );
    assert_eq!(
        error.to_string(),
        "`Ask` failed in exec after 2 tries: refused"
    );
}

#[tokio::test(start_paused = true)]
async fn an_item_that_a_failure_cut_short_does_not_hide_that_failure() {
    let all = AskAll(Model::default());
    let (recording, _) = record(&all, "slow a bad b").await;
    for order in ["slow a bad b", "b slow bad a"] {
        let error = replay(&all, order, &recording).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Failed, "{error}");
    }
    let error = replay(&all, "slow a", &recording).await.unwrap_err();
    assert!(
        error
            .to_string()
            .ends_with("the recorded call with this input never ended"),
        "{error}"
    );
}

#[tokio::test(start_paused = true)]
async fn items_are_found_by_input_and_equal_ones_by_index_first() {
    let all = AskAll(Model::default());
    let (recording, state) = record(&all, "a b a").await;
    assert_eq!(state, ["a=reply1", "b=reply2", "a=reply3"]);
    let moved = replay(&all, "b a a", &recording).await.unwrap();
    assert_eq!(moved, ["b=reply2", "a=reply1", "a=reply3"]);
    let error = replay(&all, "a a a", &recording).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.path()),
        (ErrorKind::NotRecorded, "AskAll[2]")
    );
    assert!(
        error
            .to_string()
            .ends_with("each recorded call with this input has been used")
    );
}

#[tokio::test(start_paused = true)]
async fn an_item_takes_no_result_of_a_later_round() {
    #[derive(Action)]
    enum Round {
        Again,
        Done,
    }
    let rounds = |first: &'static str, second: &'static str| {
        let (all, left) = (
            AskAll(Model::default()),
            std::sync::Mutex::new(vec![second, first]),
        );
        let next = move |state: &mut Words| match left.lock().unwrap().pop() {
            Some(text) => {
                *state = words(text);
                Round::Again
            }
            None => Round::Done,
        };
        flow! { next - "again" >> all >> next }
    };
    let (recording, state) = record(&rounds("a b", "b a"), "").await;
    assert_eq!(
        replay(&rounds("b a", "b a"), "", &recording).await.unwrap(),
        state
    );
}

#[tokio::test(start_paused = true)]
async fn a_batch_that_failed_takes_no_result_of_the_go_that_made_up_for_it() {
    let all = AskAll(Model::default());
    let mend = |words: &mut Words| words.retain(|word| word != "bad");
    let flow = flow! { all - Err >> mend >> all };
    let (recording, state) = record(&flow, "slow a bad b").await;
    for order in ["slow a bad b", "bad slow a b", "slow a b bad"] {
        assert_eq!(replay(&flow, order, &recording).await.unwrap(), state);
    }
}

#[tokio::test(start_paused = true)]
async fn a_flow_that_has_gained_a_node_still_finds_its_calls() {
    let (first, second) = (&Ask(Model::default()), &AskAll(Model::default()));
    let (recording, state) = record(&flow! { first >> second }, "flaky").await;
    let gained = |_: &mut Words| {};
    let flow = flow! { gained >> first >> second - Err >> return };
    assert_eq!(replay(&flow, "flaky", &recording).await.unwrap(), state);
}

#[tokio::test(start_paused = true)]
async fn a_changed_input_shows_where_it_differs_from_the_nearest() {
    struct Chat;
    #[node(record, batch)]
    impl Chat {
        fn prep(words: &Words) -> Vec<serde_json::Value> {
            let long = "Be brief. ".repeat(20);
            let request = |word| json!({ "model": "m", "messages": ["hi", format!("{long}Say {word}. {long}")] });
            words.iter().map(request).collect()
        }
        fn exec(_: &serde_json::Value) {}
    }
    let (recording, _) = record(&Chat, "tides moonlight").await;
    let error = replay(&Chat, "moonrise", &recording).await.unwrap_err();
    let expected = "`Chat[0]` is not in the recording: `input.messages[1]` is \
        …. Be brief. Be brief. Say moonrise. Be brief. Be brief. Be brief. Be brief. Be brief. Be b…, \
        but the nearest recorded call, at `Chat[1]`, has \
        …. Be brief. Be brief. Say moonlight. Be brief. Be brief. Be brief. Be brief. Be brief. Be …";
    assert_eq!(error.to_string(), expected);
}

#[tokio::test(start_paused = true)]
async fn nothing_in_a_flow_hides_a_missing_call_or_answer() {
    struct Swallows(Covered);
    #[node]
    impl Swallows {
        async fn exec(&self, cx: &NodeContext) {
            let _ = self.0.run(&mut words("a")).within(cx).await;
        }
    }
    let (model, empty) = (Model::default(), Recording::new());
    let swallows = Swallows(Covered(model.clone()));
    let error = replay(&flow! { swallows - Err >> return }, "", &empty)
        .await
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "`swallows/Covered` is not in the recording: it has no call of this node"
    );
    assert_eq!(
        replay(&Confirm, "", &empty).await.unwrap_err().kind(),
        ErrorKind::NotRecorded
    );
    assert_eq!(model.prompts(), [""; 0]);
}

#[tokio::test]
async fn an_output_of_another_type_is_named_as_the_cause() {
    struct Count;
    #[node(record)]
    impl Count {
        fn prep(words: &Words) -> &str {
            &words[0]
        }
        fn exec(_: &str) -> u8 {
            1
        }
        fn post(_: &mut Words, _: u8) {}
    }
    let ask = Count;
    let (recording, _) = record(&flow! { ask }, "a").await;
    let ask = Ask(Model::default());
    let error = flow! { ask }
        .run(&mut words("a"))
        .replay(&recording)
        .await
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("the recorded output does not fit its type"),
        "{error}"
    );
}

#[tokio::test]
async fn maps_sets_floats_and_large_integers_match_and_come_back_exactly_from_a_file() {
    type Odd = (HashMap<u32, f64>, HashSet<u32>, u128, f32);
    fn odd() -> Odd {
        let floats = (1..200).map(|n| (n, f64::from(n).sqrt() * 1e-7));
        (floats.collect(), (0..50).collect(), u128::MAX, 0.7)
    }
    struct Echo;
    #[node(record)]
    impl Echo {
        fn prep(_: &Words) -> Odd {
            odd()
        }
        fn exec(input: &Odd) -> Odd {
            input.clone()
        }
        fn post(_: &mut Words, output: Odd) {
            assert_eq!(output, odd());
        }
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    record(&Echo, "").await.0.save(&file).unwrap();
    Echo.run(&mut Words::new())
        .replay(&Recording::load(&file).unwrap())
        .await
        .unwrap();
}

#[tokio::test]
async fn a_pointer_to_a_recording_serves_and_one_given_twice_is_filled_once() {
    let (model, recording) = (Model::default(), std::sync::Arc::new(Recording::new()));
    let ask = Ask(model.clone());
    let (mut first, mut second) = (words("hi"), words("hi"));
    let run = ask.run(&mut first).record(&recording).record(&&*recording);
    run.await.unwrap();
    assert_eq!(recording.entries().len(), 1);

    // The later of the two counts.
    let run = ask.run(&mut second).replay(&Recording::new());
    run.reuse(&recording).await.unwrap();
    assert_eq!((second, model.prompts().len()), (first, 1));
}
