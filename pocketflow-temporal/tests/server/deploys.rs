//! Workers that come and go, with other builds of a flow.

use std::time::Duration;

use pocketflow::prelude::*;
use pocketflow::{ErrorKind, Status};
use serde::{Deserialize, Serialize};

use crate::dev_server::eventually;
use crate::engine::{Calls, Deployed, finished, paused, serve, server};

/// A client that would otherwise wait for ever gives up after this long.
const PATIENCE: Duration = Duration::from_secs(40);

pub struct Approve;

#[node(ask)]
impl Approve {
    fn prep(text: &String) -> &str {
        text
    }

    fn post(text: &mut String, word: String) {
        text.push_str(&word);
    }
}

pub fn draft(text: &mut String) {
    text.push_str("draft ");
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn a_worker_that_lacks_the_node_leaves_the_run_to_one_that_has_it() {
    let (_server, temporal) = server().await;
    let publish = |text: &mut String, cx: &NodeContext| {
        assert!(!cx.key().is_empty());
        text.push('!');
    };
    let broken = |_: &mut String| Err::<(), _>("not yet");
    let runs = temporal.client::<String, ()>("flow");

    let first = {
        let publish = broken;
        Deployed::new(&temporal, flow! { draft >> Approve >> publish })
    };
    let question = paused(runs.start("asking", String::new()).await).remove(0);
    let other = paused(runs.start("failed", String::new()).await).remove(0);
    runs.answer("failed", &other.id, "ok").await.unwrap_err();
    first.stop().await;

    let lacking = Deployed::new(&temporal, flow! { draft });
    let refused = runs.answer("asking", &question.id, "ok").await.unwrap_err();
    assert_eq!(
        (refused.kind(), refused.path()),
        (ErrorKind::Incompatible, "Approve")
    );
    let refused = runs.resume("failed").await.unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::Incompatible);
    assert_eq!(
        refused.to_string(),
        "the stored run stands at `publish`, but this flow has no such node"
    );
    lacking.stop().await;

    serve(&temporal, flow! { draft >> Approve >> publish });
    assert_eq!(
        finished(runs.answer("asking", &question.id, "ok").await),
        "draft ok!"
    );
    assert_eq!(finished(runs.resume("failed").await), "draft ok!");
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn a_paused_sub_flow_survives_a_new_field_in_its_state() {
    macro_rules! build {
        ($calls:expr, $($field:tt)*) => {{
            #[derive(Default, Serialize, Deserialize)]
            #[serde(default)]
            struct Page { number: u32, $($field)* }

            struct Check;

            #[node(ask)]
            impl Check {
                fn prep(page: &Page) -> u32 { page.number }
                fn post(page: &mut Page, extra: u32) { page.number += extra }
            }

            struct Pages(Calls);

            #[node(batch, checkpoint)]
            impl Pages {
                fn prep(numbers: &Vec<u32>) -> Vec<Page> {
                    let page = |&number| {
                        let mut page = Page::default();
                        page.number += number;
                        page
                    };
                    numbers.iter().map(page).collect()
                }

                fn flow(&self) -> impl Node<Page> {
                    let write = |page: &mut Page| page.number *= self.0.note(page.number) as u32 * 10;
                    flow! { write >> Check }
                }

                fn post(numbers: &mut Vec<u32>, pages: Vec<Page>) {
                    *numbers = pages.iter().map(|page| page.number).collect();
                }
            }

            Pages($calls.clone())
        }};
    }

    let (_server, temporal) = server().await;
    let (calls, runs) = (Calls::default(), temporal.client::<Vec<u32>, ()>("flow"));
    let old = Deployed::new(&temporal, build!(calls,));
    let questions = paused(runs.start("run", vec![1, 2, 3]).await);
    paused(runs.answer("run", &questions[0].id, 1).await);
    old.stop().await;

    serve(&temporal, build!(calls, tags: Vec<String>));
    assert_eq!(
        paused(runs.answer("run", &questions[1].id, 2).await),
        questions[2..]
    );
    assert_eq!(
        finished(runs.answer("run", &questions[2].id, 3).await),
        [11, 22, 33]
    );
    assert_eq!(calls.all(), ["1", "2", "3"]);
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn a_worker_that_is_told_to_stop_sees_its_step_out() {
    struct Slow(Calls);

    #[node]
    impl Slow {
        async fn exec(&self) {
            self.0.note("began");
            tokio::time::sleep(Duration::from_secs(1)).await;
            self.0.note("ended");
        }
    }

    let (_server, temporal) = server().await;
    let (calls, runs) = (Calls::default(), temporal.client::<String, ()>("flow"));
    runs.start("run", String::new()).enqueue().await.unwrap();
    assert_eq!(runs.status("run").await.unwrap(), Status::Ready);

    let slow = Slow(calls.clone());
    let worker = Deployed::new(&temporal, flow! { slow >> draft });
    eventually(async || (calls.count("began") == 1).then_some(())).await;
    worker.stop().await;
    let slow = Slow(calls.clone());
    serve(&temporal, flow! { slow >> draft });
    assert_eq!(finished(runs.resume("run").await), "draft ");
    assert_eq!(calls.all(), ["began", "ended"]);
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn a_long_field_that_has_changed_type_is_incompatible() {
    let (_server, temporal) = server().await;
    let count = |number: &mut u32| *number += 1;
    let changed = Deployed::new(&temporal, flow! { count });
    let runs = temporal.client::<String, ()>("flow");
    let started = runs.start("run", "é".repeat(2_500)).timeout(PATIENCE);
    let error = started.await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Incompatible, "{error}");
    assert!(error.to_string().contains("expected u32"), "{error}");
    changed.stop().await;

    let count = draft;
    serve(&temporal, flow! { count });
    assert!(finished(runs.resume("run").await).ends_with("édraft "));
}

/// Its sub-flow begins with the id that the node holds.
struct Order(&'static str, Calls);

#[node(checkpoint)]
impl Order {
    fn prep(&self, _: &String) -> String {
        self.0.to_owned()
    }

    fn flow(&self) -> impl Node<String> {
        let draft = |id: &mut String| _ = self.1.note(id);
        flow! { draft >> Approve }
    }

    fn post(text: &mut String, order: String) {
        *text = order;
    }
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn a_sub_flow_goes_on_with_its_first_input_when_prep_gives_another() {
    let (_server, temporal) = server().await;
    let (drafts, runs) = (Calls::default(), temporal.client::<String, ()>("flow"));
    let first = Deployed::new(&temporal, Order("first", drafts.clone()));
    let question = paused(runs.start("run", String::new()).await).remove(0);
    first.stop().await;

    serve(&temporal, Order("second", drafts.clone()));
    assert_eq!(
        finished(runs.answer("run", &question.id, " ok").await),
        "first ok"
    );
    assert_eq!(drafts.all(), ["first"]);
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn a_saved_failure_of_a_sub_flow_is_tried_again_once_keep_going_is_removed() {
    macro_rules! build {
        ($calls:expr, $output:ty, $($option:ident)?) => {{
            struct Each(Calls);

            #[node(batch, checkpoint, $($option)?)]
            impl Each {
                fn prep(_: &String) -> Vec<String> { vec!["flaky".into(), "sound".into()] }

                fn flow(&self) -> impl Node<String> {
                    let call = |name: &mut String| match (self.0.note(&name), name.as_str()) {
                        (1, "flaky") => Err("down"),
                        _ => Ok(()),
                    };
                    flow! { call >> Approve }
                }

                fn post(text: &mut String, parts: Vec<$output>) { *text = format!("{parts:?}") }
            }

            Each($calls.clone())
        }};
    }

    let (_server, temporal) = server().await;
    let (calls, runs) = (Calls::default(), temporal.client::<String, ()>("flow"));
    let keeping = build!(calls, Result<String, pocketflow::Error>, keep_going);
    let old = Deployed::new(&temporal, keeping);
    let sound = paused(runs.start("run", String::new()).await).remove(0);
    old.stop().await;

    serve(&temporal, build!(calls, String,));
    let flaky = paused(runs.answer("run", &sound.id, "!").await).remove(0);
    assert_eq!(
        finished(runs.answer("run", &flaky.id, "?").await),
        r#"["flaky?", "sound!"]"#
    );
    assert_eq!(calls.all(), ["flaky", "sound", "flaky"]);
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn a_wait_goes_on_when_its_signal_is_renamed() {
    macro_rules! build {
        ($name:tt) => {{
            struct Wait;

            #[node(signal = $name)]
            impl Wait {
                fn post(text: &mut String, word: String) {
                    *text = word;
                }
            }

            Wait
        }};
    }

    let (_server, temporal) = server().await;
    let runs = temporal.client::<String, ()>("flow");
    let old = Deployed::new(&temporal, build!("paid"));
    paused(runs.start("run", String::new()).await);
    old.stop().await;

    serve(&temporal, build!("settled"));
    runs.send("run", "settled", "all").await.unwrap();
    assert_eq!(finished(runs.resume("run").await), "all");
}
