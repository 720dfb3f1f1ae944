use std::fs;

use pocketflow::{ErrorKind, Recording, prelude::*};
use pocketflow_examples::llm::{self, Format, Llm, TOKENS};
use pocketflow_examples::patterns::react::{Inquiry, Outcome, react};

use crate::patterns::agents::{assert_told, costs, prompt};
use crate::patterns::scripted::Scripted;

async fn run(
    replies: &[&[&str]],
    max_iterations: u32,
) -> (Result<Outcome, pocketflow::Error>, Inquiry, Scripted) {
    let (_dir, folder) = costs();
    let model = Scripted::new(&replies.concat());
    let mut inquiry = Inquiry::new("What is the total?");
    let outcome = react(model.llm(), folder, max_iterations)
        .run(&mut inquiry)
        .await;
    (outcome, inquiry, model)
}

const ADD: &[&str] = &["Add them.", "calculator", r#"{"expression":"90+150"}"#];
const ANSWER: &[&str] = &["I know.", "answer", "It is 240."];

#[tokio::test]
async fn each_tool_runs_and_the_model_sees_its_output() {
    let list = &["Look.", "list_files", "{}"];
    let search = &[
        "Search.",
        "grep_search",
        r#"{"pattern":"roof","path":null}"#,
    ];
    let read = &[
        "Read.",
        "read_file",
        r#"{"path":"costs.txt","first_line":2}"#,
    ];
    let (outcome, inquiry, model) = run(&[list, search, read, ADD, ANSWER], 5).await;
    assert_eq!(outcome.unwrap(), Outcome::Answered);
    assert_eq!(inquiry.result(), "It is 240.");
    let seen: Vec<_> = inquiry.steps.iter().map(|step| &step.observation).collect();
    assert_eq!(
        seen,
        [
            "costs.txt",
            "costs.txt:1: Roof: 90",
            "2: Stairs: 150",
            "240"
        ]
    );
    for observation in seen {
        assert_told(&model, 14, &format!("Observation: {observation}\n"));
    }
}

#[tokio::test(start_paused = true)]
async fn only_an_edge_can_be_chosen() {
    let (outcome, inquiry, model) = run(&[&["Hm.", "search_web", "answer", "No idea."]], 1).await;
    assert_eq!(
        (outcome.unwrap(), inquiry.steps.len()),
        (Outcome::Answered, 0)
    );
    assert_eq!(
        model.requests()[1].format,
        Format::Label(&[
            "calculator",
            "list_files",
            "grep_search",
            "read_file",
            "answer"
        ])
    );
}

#[tokio::test]
async fn a_file_that_the_thought_counts_on_is_read_before_any_sum_or_answer() {
    for hasty in ["calculator", "answer"] {
        let first = &["It is in costs.txt.", hasty, r#"{"path":"costs.txt"}"#];
        let second = &["costs.txt has both.", "answer", "It is 240."];
        let (_, inquiry, _) = run(&[first, second], 5).await;
        assert_eq!(inquiry.steps[0].action, r#"read_file {"path":"costs.txt"}"#);
        assert_eq!(
            (inquiry.steps.len(), inquiry.result()),
            (1, "It is 240.".into())
        );
    }
}

#[tokio::test]
async fn failures_of_tools_are_observations() {
    for (arguments, reason) in [
        (r#"{"path":"../project"}"#, "outside the folder"),
        (r#"{"path":"prices.txt"}"#, "there is no"),
        (
            r#"{"path":"costs.txt","first_line":0}"#,
            "`first_line`: invalid value",
        ),
        ("costs.txt", "not valid JSON"),
    ] {
        let (outcome, _, model) = run(&[&["Read.", "read_file", arguments], ANSWER], 2).await;
        assert_eq!(outcome.unwrap(), Outcome::Answered);
        assert_told(&model, 3, reason);
    }
}

#[tokio::test]
async fn the_limit_ends_the_loop_and_the_steps_are_the_result() {
    let (outcome, inquiry, _) = run(
        &[ADD, &["Again.", "calculator", r#"{"expression":"150+90"}"#]],
        2,
    )
    .await;
    assert_eq!(outcome.unwrap(), Outcome::OutOfIterations);
    assert_eq!(inquiry.result().matches("Observation: 240").count(), 2);
}

#[tokio::test]
async fn a_failure_of_the_model_keeps_the_steps() {
    let (outcome, inquiry, _) = run(&[ADD, &["", " ", ""]], 5).await;
    assert_eq!(outcome.unwrap_err().path(), "think");
    assert!(inquiry.result().ends_with("Observation: 240"));
}

#[tokio::test]
async fn earlier_steps_are_cut_so_that_the_prompt_stays_short() {
    let (dir, folder) = costs();
    fs::write(dir.path().join("long.txt"), "word ".repeat(700) + "end").unwrap();
    let model = Scripted::with(|number, _| {
        let read = format!(r#"{{"path":"long.txt","last_line":{number}}}"#);
        Ok(["Read.", "read_file", &read][number % 3].to_owned())
    });
    react(model.llm(), folder, 20)
        .run(&mut Inquiry::new("Why?"))
        .await
        .unwrap();
    assert!(prompt(&model, 57).len() < 14_000);
    assert_told(&model, 57, "more bytes cut]");
    assert_told(&model, 57, "word end");
}

#[tokio::test]
async fn the_model_sees_the_files_and_a_miss_says_what_to_try() {
    let miss = &[
        "Search.",
        "grep_search",
        r#"{"pattern":"What is the total"}"#,
    ];
    let (_, _, model) = run(&[miss, ANSWER], 2).await;
    assert_told(
        &model,
        0,
        "Files:\ncosts.txt\n\nQuestion: What is the total?",
    );
    assert_told(&model, 3, "[no matches]\nSearch for one short word");
}

#[tokio::test]
async fn a_failed_call_that_comes_again_is_told_and_sampled_anew_and_then_ends_the_run() {
    let bad: &[&str] = &["Read.", "read_file", r#"{"path":"prices.txt"}"#];
    let (outcome, inquiry, model) = run(&[bad, bad, bad], 9).await;
    assert!(outcome.unwrap_err().to_string().contains("keeps repeating"));
    assert_eq!(inquiry.steps.len(), 2);
    assert_told(&model, 6, "already made this very call");
    let samples = |number: usize| model.requests()[number].settings.temperature > 0.0;
    assert_eq!([3, 5, 6, 8].map(samples), [false, false, true, true]);

    let (outcome, ..) = run(&[bad, bad, ADD, ANSWER], 9).await;
    assert_eq!(outcome.unwrap(), Outcome::Answered);
}

#[tokio::test]
async fn a_model_that_asks_again_for_what_it_has_is_made_to_answer() {
    let (_, inquiry, _) = run(&[ADD, ADD, &["It is 240."]], 9).await;
    assert_eq!(
        (inquiry.steps.len(), inquiry.result()),
        (1, "It is 240.".into())
    );
}

#[tokio::test]
async fn the_calls_spend_their_tokens_so_a_budget_stops_the_run() {
    let (_dir, folder) = costs();
    let model = Scripted::new(ADD);
    let (flow, mut inquiry) = (react(model.llm(), folder, 9), Inquiry::new("Total?"));
    let error = flow.run(&mut inquiry).budget(TOKENS, 1).await.unwrap_err();
    assert_eq!(
        (error.kind(), model.requests().len()),
        (ErrorKind::OverBudget, 1)
    );
}

#[tokio::test]
async fn a_model_with_tool_calling_takes_one_call_a_step_and_replays() {
    let (_dir, folder) = costs();
    let hasty = r#"It is in costs.txt. CALL calculator {"expression": "1"}"#;
    let add = r#"CALL calculator {"expression": "90+150"}"#;
    let model = Scripted::new(&[hasty, "CALL abacus {}", add, "It is 240."]).calling_tools();
    let recording = Recording::new();
    let mut inquiry = Inquiry::new("Total?");
    let flow = react(model.llm(), folder.clone(), 5);
    flow.run(&mut inquiry).record(&recording).await.unwrap();
    assert_eq!(inquiry.result(), "It is 240.");
    assert_eq!(inquiry.steps[0].action, r#"read_file {"path":"costs.txt"}"#);
    for told in [
        "2: Stairs: 150",
        "there is no tool \"abacus\"",
        "gave:\n240",
    ] {
        assert_told(&model, 3, told);
    }

    let mut again = Inquiry::new("Total?");
    let flow = react(Llm::absent(&recording), folder, 5);
    flow.run(&mut again).replay(&recording).await.unwrap();
    assert_eq!((again.steps, again.answer), (inquiry.steps, inquiry.answer));
}

#[tokio::test]
async fn a_server_that_ignores_or_refuses_tools_is_asked_in_words() {
    for refuses in [false, true] {
        let model = Scripted::with(move |number, _| match number {
            0 if refuses => Err(llm::Error::Status {
                status: 400,
                message: "this model does not support tools".into(),
                retry_after: None,
            }),
            0 => Ok("I guess 7.".into()),
            number => Ok([ADD, ANSWER].concat()[number - 1].into()),
        });
        let (model, mut inquiry) = (model.calling_tools(), Inquiry::new("Total?"));
        let (_dir, folder) = costs();
        react(model.llm(), folder, 5)
            .run(&mut inquiry)
            .await
            .unwrap();
        assert_eq!(inquiry.result(), "It is 240.");
        let offers = model
            .requests()
            .into_iter()
            .filter(|it| matches!(it.format, Format::Tools(_)));
        assert_eq!(offers.count(), 1);
    }
}

#[tokio::test]
async fn a_server_is_held_to_the_labels_only_once_it_has_strayed_from_the_examples() {
    let model = Scripted::new(&[
        "No call.",
        "I know.",
        "Well, I would answer.",
        "answer",
        "240.",
    ])
    .calling_tools();
    let (_dir, folder) = costs();
    react(model.llm(), folder, 1)
        .run(&mut Inquiry::new("Total?"))
        .await
        .unwrap();
    let formats = [2, 3].map(|number| model.requests().swap_remove(number).format);
    assert!(
        matches!(formats, [Format::Text, Format::Label(_)]),
        "{formats:?}"
    );
}
