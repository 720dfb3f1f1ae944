use std::time::Duration;

use pocketflow::prelude::*;
use pocketflow::{Error, Recording};
use serde::{Deserialize, Serialize};

use crate::recording::fixtures::*;

const SECOND: Duration = Duration::from_secs(1);

fn tidy(_: &mut Words) {}

#[tokio::test(start_paused = true)]
async fn each_try_has_its_time_and_spending_and_the_last_has_the_action() {
    let ask = Ask(Model::default());
    let (recording, _) = record(&flow! { ask >> tidy }, "flaky").await;
    let expected = [
        "ask#1 <flaky !refused",
        "ask#2 <flaky >reply2 -default",
        "tidy#1 -default",
    ];
    assert_eq!(lines(&recording), expected);
    let entries = recording.entries();
    assert_eq!(
        entries[1].began.duration_since(entries[0].began).unwrap(),
        6 * SECOND
    );
    for entry in &entries[..2] {
        assert_eq!((entry.took, entry.spent["tokens"]), (SECOND, 10));
    }
}

#[tokio::test(start_paused = true)]
async fn a_node_without_record_has_its_tries_but_no_values() {
    struct Quiet;
    #[node(attempts = 2, timeout = "1s")]
    impl Quiet {
        async fn exec() {
            std::future::pending().await
        }
    }
    let (recording, _) = record(&flow! { Quiet - Err >> tidy }, "").await;
    let expected = [
        "Quiet#1 !no result within 1s",
        "Quiet#2 !no result within 1s -Err",
        "tidy#1 -default",
    ];
    assert_eq!(lines(&recording), expected);
}

#[tokio::test(start_paused = true)]
async fn a_fallback_gives_the_output_of_the_last_try() {
    let (recording, _) = record(&Covered(Model::default()), "bad").await;
    assert_eq!(
        lines(&recording),
        ["Covered#1 <bad >reply2 !refused -default"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_failed_batch_keeps_its_items_and_shows_which_were_cut_short() {
    let (recording, _) = record(&AskAll(Model::default()), "slow a bad b").await;
    let expected = [
        "AskAll#1 !`AskAll[2]` failed in exec: refused",
        "AskAll[0]#1 <slow !it was cut short",
        "AskAll[1]#1 <a >reply2",
        "AskAll[2]#1 <bad !refused",
    ];
    assert_eq!(lines(&recording), expected);
}

#[tokio::test(start_paused = true)]
async fn branches_sub_flows_inner_runs_and_waits_are_recorded_at_any_depth() {
    struct Inside(Ask);
    #[node]
    impl Inside {
        async fn exec(&self, cx: &NodeContext) -> Result<(), Error> {
            self.0.run(&mut words("inner")).within(cx).await
        }
    }
    struct Each;
    #[node(batch)]
    impl Each {
        fn prep(words: &Words) -> [Words; 1] {
            [words.clone()]
        }
        fn flow() -> impl Node<Words> {
            flow! { Confirm >> Nap }
        }
    }
    let inside = Inside(Ask(Model::default()));
    let (recording, _) = record(&flow! { [inside, Each] }, "a").await;
    let expected = [
        "inside#1 -default",
        "Each#1 -default",
        "inside/Ask#1 <inner >reply1 -default",
        "Each[0]#1",
        "Each[0]/Confirm#1 <a >yes -default",
        "Each[0]/Nap#1 -default",
    ];
    let mut found = lines(&recording);
    found[2..].sort_by_key(|line| !line.starts_with("inside"));
    assert_eq!(found, expected);
    let took = Vec::from_iter(recording.entries().iter().map(|entry| entry.took));
    assert_eq!(took[..2], [SECOND, 3 * 86_400 * SECOND]);
}

#[tokio::test(start_paused = true)]
async fn the_err_edge_of_a_fan_out_has_an_entry_of_its_own() {
    struct Waits;
    #[node]
    impl Waits {
        async fn exec() {
            std::future::pending().await
        }
    }
    let ask = Ask(Model::default());
    let (recording, _) = record(&flow! { [Waits, ask] - Err >> return }, "bad").await;
    let lines = lines(&recording);
    assert_eq!(lines[0], "Waits#1 !it was cut short");
    assert_eq!(
        lines[3],
        "[Waits, ask]#1 !`ask` failed in exec after 2 tries: refused -Err"
    );
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_stopped_or_dropped_keeps_what_it_has_recorded() {
    let (first, second) = (Ask(Model::default()), AskAll(Model::default()));
    let flow = flow! { first >> second };
    let (stopped, dropped, limit) = (Recording::new(), Recording::new(), 3 * SECOND / 2);
    flow.run(&mut words("a"))
        .record(&stopped)
        .timeout(limit)
        .await
        .unwrap_err();
    let state = &mut words("a");
    tokio::time::timeout(limit, flow.run(state).record(&dropped))
        .await
        .unwrap_err();
    for recording in [stopped, dropped] {
        let entries = recording.entries();
        let errors = Vec::from_iter(entries.iter().map(|entry| entry.error.is_some()));
        assert_eq!(
            (errors, entries[3].took),
            (vec![false, true, true, true], SECOND / 2)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_try_begins_once_it_has_its_permit() {
    struct Queued;
    #[node(record, permit = tokio::time::sleep(60 * SECOND))]
    impl Queued {
        fn exec() -> u8 {
            7
        }
        fn post(_: &mut Words, _: u8) {}
    }
    let (recording, _) = record(&Queued, "").await;
    assert_eq!(lines(&recording), ["Queued#1 <null >7 -default"]);
    assert_eq!(recording.entries()[0].took, Duration::ZERO);
}

#[tokio::test]
async fn a_field_that_serde_skips_is_not_recorded() {
    #[derive(Serialize, Deserialize)]
    struct Request {
        text: String,
        #[serde(skip)]
        key: String,
    }
    struct Send;
    #[node(record)]
    impl Send {
        fn prep(words: &Words) -> Request {
            let (text, key) = (words[0].clone(), words[1].clone());
            Request { text, key }
        }
        fn exec(request: &Request) -> Request {
            let (text, key) = ("ok".to_owned(), request.key.clone());
            Request { text, key }
        }
        fn post(_: &mut Words, _: Request) {}
    }
    let (recording, _) = record(&Send, "hello secret").await;
    assert_eq!(
        lines(&recording),
        ["Send#1 <{text:hello} >{text:ok} -default"]
    );
}

#[tokio::test]
async fn an_output_with_no_json_form_does_not_fail_the_run_but_says_so() {
    struct Divide;
    #[node(record)]
    impl Divide {
        fn exec() -> f64 {
            f64::NAN
        }
        fn post(words: &mut Words, number: f64) {
            words.push(number.to_string());
        }
    }
    let (recording, state) = record(&Divide, "").await;
    assert_eq!(state, ["NaN"]);
    let error = recording.entries().remove(0).error.unwrap();
    assert!(
        error.starts_with("its output cannot be recorded: "),
        "{error}"
    );
}
