//! Work that fails while one of its gates waits. Its question must go with it.

use std::fmt::Debug;

use pocketflow::prelude::*;
use pocketflow::{Error, Status};

use crate::deploys::Approve;
use crate::engine::{Engine, finished, paused};

on_both_engines!(
    a_kept_failure_withdraws_its_question,
    a_fallback_withdraws_the_question_of_its_sub_flow,
    a_kept_failure_withdraws_the_questions_of_nested_batches,
);

struct Check;

#[node(checkpoint)]
impl Check {
    fn prep(text: &String) -> &str {
        text
    }

    fn exec(text: &str) -> Result<(), &'static str> {
        if text == "bad" { Err("no") } else { Ok(()) }
    }
}

fn ask_and_check() -> impl Node<String> {
    let begin = |_: &mut String| {};
    flow! { begin >> [Approve, Check] }
}

/// Runs `work`, whose first item is abandoned, and then a gate. Checks that the run asks only at
/// `paths`, one at a time, and gives its final state.
async fn answer_each(engine: &Engine, work: impl Node<String> + 'static, paths: &[&str]) -> String {
    let runs = engine.runs(flow! { work >> Approve });
    let mut outcome = runs.start("run", String::new()).await;
    for path in paths {
        let asked = paused(outcome);
        assert_eq!(
            Vec::from_iter(asked.iter().map(|question| &question.path)),
            [path]
        );
        assert!(
            matches!(runs.status("run").await.unwrap(), Status::Paused { questions, .. } if questions == asked)
        );
        outcome = runs.answer("run", &asked[0], "!").await;
    }
    finished(outcome)
}

fn join(parts: Vec<Result<String, Error>>) -> String {
    let parts = parts.into_iter();
    parts.map(|part| part.unwrap_or("-".into())).collect()
}

async fn a_kept_failure_withdraws_its_question(engine: &Engine) -> impl PartialEq + Debug + use<> {
    struct Keep;

    #[node(checkpoint, keep_going)]
    impl Keep {
        fn prep(_: &String) -> String {
            "bad".into()
        }

        fn flow() -> impl Node<String> {
            ask_and_check()
        }

        fn post(text: &mut String, part: Result<String, Error>) {
            *text = join(vec![part]);
        }
    }

    let text = answer_each(engine, Keep, &["Approve"]).await;
    assert_eq!(text, "-!");
    text
}

async fn a_fallback_withdraws_the_question_of_its_sub_flow(
    engine: &Engine,
) -> impl PartialEq + Debug + use<> {
    struct Recover;

    #[node(batch, checkpoint)]
    impl Recover {
        fn prep(_: &String) -> Vec<String> {
            vec!["bad".into(), "good".into()]
        }

        fn flow() -> impl Node<String> {
            ask_and_check()
        }

        fn fallback(_: Error) {}

        fn post(text: &mut String, parts: Vec<String>) {
            *text = parts.concat();
        }
    }

    let text = answer_each(engine, Recover, &["work[1]/Approve", "Approve"]).await;
    assert_eq!(text, "badgood!!");
    text
}

async fn a_kept_failure_withdraws_the_questions_of_nested_batches(
    engine: &Engine,
) -> impl PartialEq + Debug + use<> {
    struct Words;

    #[node(batch, checkpoint)]
    impl Words {
        fn prep(line: &String) -> Vec<String> {
            line.split(' ').map(str::to_owned).collect()
        }

        fn flow() -> impl Node<String> {
            ask_and_check()
        }

        fn post(line: &mut String, words: Vec<String>) {
            *line = words.concat();
        }
    }

    struct Lines;

    #[node(batch, checkpoint, keep_going)]
    impl Lines {
        fn prep(_: &String) -> Vec<String> {
            vec!["one two bad".into(), "good".into()]
        }

        fn flow() -> impl Node<String> {
            Words
        }

        fn post(text: &mut String, lines: Vec<Result<String, Error>>) {
            *text = join(lines);
        }
    }

    let text = answer_each(engine, Lines, &["work[1]/Words[0]/Approve", "Approve"]).await;
    assert_eq!(text, "-good!!");
    text
}
