use std::sync::Arc;
use std::time::Duration;

use pocketflow::prelude::*;
use serde_json::json;

#[derive(Debug, PartialEq)]
struct Query(String);

#[derive(Debug, PartialEq)]
struct Sum(i32, i32);

#[derive(Action, Debug, PartialEq)]
enum Next {
    Search(Query),
    Add(Sum),
    Answer,
}

#[derive(Default)]
struct Job {
    plan: Vec<Next>,
    notes: Vec<String>,
}

fn job() -> Job {
    let plan = vec![Next::Add(Sum(1, 2)), Next::Search(Query("owls".into()))];
    Job {
        plan,
        ..Job::default()
    }
}

fn decide(job: &mut Job) -> Next {
    job.plan.pop().unwrap_or(Next::Answer)
}

struct Search;

#[node(attempts = 3)]
impl Search {
    fn prep(_: &Job, query: Query) -> Query {
        query
    }

    async fn exec(query: &Query, cx: &NodeContext) -> Result<String, &'static str> {
        (cx.attempt() == 2)
            .then(|| format!("found {}", query.0))
            .ok_or("busy")
    }

    fn post(job: &mut Job, found: String) {
        job.notes.push(found);
    }
}

async fn add(job: &mut Job, sum: Sum) -> anyhow::Result<()> {
    job.notes.push((sum.0 + sum.1).to_string());
    Ok(())
}

async fn notes_of(flow: impl Node<Job>) -> Vec<String> {
    let (mut quiet, mut observed) = (job(), job());
    flow.run(&mut quiet).await.unwrap();
    flow.run(&mut observed).observe(|_| {}).await.unwrap();
    assert_eq!(quiet.notes, observed.notes);
    quiet.notes
}

#[tokio::test]
async fn each_node_gets_the_data_of_its_own_edge() {
    let agent = flow! {
        decide - "search" >> Search >> decide;
        decide - "add" >> add >> decide;
        decide - "answer" >> return;
    };
    assert_eq!(notes_of(agent).await, ["found owls", "3"]);
}

#[tokio::test]
async fn a_function_takes_its_context_after_the_data() {
    fn search(job: &mut Job, query: Query, cx: &NodeContext) {
        job.notes.push(format!("{} {}", cx.path(), query.0));
    }
    async fn add(job: &mut Job, sum: Sum, cx: &NodeContext) {
        tokio::task::yield_now().await;
        job.notes.push(format!("{} {}", cx.path(), sum.1));
    }
    let agent = flow! {
        decide - "search" >> search >> decide;
        decide - "add" >> add >> decide;
        decide - "answer" >> return;
    };
    assert_eq!(notes_of(agent).await, ["search owls", "add 2"]);
}

#[tokio::test]
async fn closures_and_shared_nodes_take_data() {
    let add = |job: &mut Job, sum: Sum| job.notes.push(sum.0.to_string());
    let search = Arc::new(Search);
    let search = &search;
    let agent = flow! {
        decide - "search" >> search >> decide;
        decide - "add" >> add >> decide;
        decide - "answer" >> return;
    };
    assert_eq!(notes_of(agent).await, ["found owls", "1"]);
}

#[tokio::test]
async fn a_node_that_takes_nothing_drops_the_data() {
    fn skip(job: &mut Job) {
        job.notes.push("skipped".into());
    }
    let agent = flow! {
        decide - "search" >> skip >> decide;
        decide - "add" >> add >> decide;
        decide - "answer" >> return;
    };
    assert_eq!(notes_of(agent).await, ["skipped", "3"]);
    let rest = flow! { decide - "answer" >> return; decide - _ >> skip >> decide };
    assert_eq!(notes_of(rest).await, ["skipped", "skipped"]);
}

#[tokio::test]
async fn data_comes_out_of_nested_and_boxed_flows() {
    fn think(_: &mut Job) {}
    let inner = flow! { think >> decide };
    let boxed = flow! { inner }.boxed();
    let agent = flow! {
        boxed - "search" >> Search >> boxed;
        boxed - "add" >> add >> boxed;
        boxed - "answer" >> return;
    };
    assert_eq!(notes_of(agent).await, ["found owls", "3"]);
}

#[tokio::test]
async fn a_flow_ends_with_data() {
    let ended = flow! { decide }.run(&mut job()).await.unwrap();
    assert_eq!(ended, Next::Search(Query("owls".into())));
    let fixed = flow! { decide - _ >> return Next::Add(Sum(4, 5)) };
    assert_eq!(fixed.run(&mut job()).await.unwrap(), Next::Add(Sum(4, 5)));
}

#[tokio::test]
async fn data_passes_from_node_to_node_in_a_loop() {
    #[derive(Action)]
    enum Count {
        Down(u32),
        Done,
    }
    fn begin(_: &mut Vec<u32>) -> Count {
        Count::Down(1000)
    }
    fn count(seen: &mut Vec<u32>, left: u32) -> Count {
        seen.push(left);
        left.checked_sub(1).map_or(Count::Done, Count::Down)
    }
    let flow = flow! {
        begin - "down" >> count - "down" >> count;
        begin - "done" >> return;
        count - "done" >> return;
    };
    let mut seen = Vec::new();
    flow.run(&mut seen).await.unwrap();
    assert_eq!(seen, Vec::from_iter((0..=1000).rev()));
}

#[tokio::test(start_paused = true)]
async fn gates_take_data() {
    struct Confirm;
    #[node(ask)]
    impl Confirm {
        fn prep(_: &Job, query: Query) -> String {
            query.0
        }
        fn post(job: &mut Job, asked: String, answer: String) {
            job.notes.push(format!("{asked}: {answer}"));
        }
    }
    struct Rest;
    #[node(sleep)]
    impl Rest {
        fn prep(_: &Job, sum: Sum) -> Duration {
            Duration::from_secs(sum.1 as u64)
        }
    }
    let agent = flow! {
        decide - "search" >> Confirm >> decide;
        decide - "add" >> Rest >> decide;
        decide - "answer" >> return;
    };
    let (mut job, began) = (job(), tokio::time::Instant::now());
    let run = agent.run(&mut job).answer_with(async |_| json!("yes"));
    run.await.unwrap();
    assert_eq!(job.notes, ["owls: yes"]);
    assert_eq!(began.elapsed(), Duration::from_secs(2));
}

#[test]
fn a_variant_with_data_has_a_label_but_cannot_be_made_from_it() {
    assert_eq!(Next::LABELS, ["search", "add", "answer"]);
    assert_eq!(Next::Add(Sum(1, 2)).label(), "add");
    assert_eq!(Next::from_label("add"), None);
    assert_eq!(Next::from_label("answer"), Some(Next::Answer));
}

#[test]
fn mermaid_shows_what_edges_carry_and_dots_err_edges() {
    fn apologise(_: &mut Job) {}
    let agent = flow! {
        decide - "search" >> Search >> decide;
        decide - _ >> return;
        Search - Err >> apologise;
    };
    let chart = agent.mermaid();
    let edges: Vec<_> = chart
        .lines()
        .filter(|line| line.contains("->"))
        .map(str::trim)
        .collect();
    let expected = [
        r#"n1 -->|"search with Query"| n2"#,
        r#"n1 -->|"add, answer"| n4"#,
        "n2 --> n1",
        r#"n2 -.->|"Err"| n3"#,
    ];
    assert_eq!(edges, expected);
}
