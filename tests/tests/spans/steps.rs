use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use pocketflow::prelude::*;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

type Log = Vec<&'static str>;

fn first(log: &mut Log) {
    log.push("first");
}

fn last(log: &mut Log) {
    log.push("last");
}

#[derive(Default)]
struct Trace {
    /// Each span and log line, after the spans around it. A span's id is its line number.
    lines: Vec<String>,
    entered: Vec<usize>,
}

struct Collector(Arc<Mutex<Trace>>);

impl Collector {
    fn add(&self, text: String) -> Id {
        let mut trace = self.0.lock().unwrap();
        let line = match trace.entered.last() {
            Some(&parent) => format!("{} > {text}", trace.lines[parent - 1]),
            None => text,
        };
        trace.lines.push(line);
        Id::from_u64(trace.lines.len() as u64)
    }
}

impl Subscriber for Collector {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }
    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let mut text = span.metadata().name().to_owned();
        span.record(&mut |field: &tracing::field::Field, value: &dyn Debug| {
            text += &format!(" {field}={value:?}")
        });
        self.add(text)
    }
    fn event(&self, event: &Event<'_>) {
        self.add(format!("log from {}", event.metadata().target()));
    }
    fn enter(&self, span: &Id) {
        self.0
            .lock()
            .unwrap()
            .entered
            .push(span.into_u64() as usize);
    }
    fn exit(&self, _: &Id) {
        self.0.lock().unwrap().entered.pop();
    }
    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
}

fn traced(flow: impl Node<Log>) -> Vec<String> {
    let trace = Arc::default();
    tracing::subscriber::with_default(Collector(Arc::clone(&trace)), || {
        flow.run(&mut Log::new()).blocking().unwrap();
    });
    std::mem::take(&mut trace.lock().unwrap().lines)
}

#[test]
fn a_run_and_each_step_have_a_span_that_holds_the_nodes_logs() {
    async fn fetch(_: &mut Log) {
        tokio::task::yield_now().await;
        tracing::info!(target: "app", "fetched");
    }
    let inner = flow! { fetch };
    assert_eq!(
        traced(flow! { first >> inner }),
        [
            "run",
            r#"run > node path="first""#,
            r#"run > node path="inner/fetch""#,
            r#"run > node path="inner/fetch" > log from app"#,
        ]
    );
}

#[test]
fn an_inner_runs_spans_sit_inside_its_callers() {
    async fn call(log: &mut Log, cx: &NodeContext) -> Result<(), pocketflow::Error> {
        flow! { last }.run(log).within(cx).await
    }
    assert_eq!(
        traced(flow! { call }).last().unwrap(),
        r#"run > node path="call" > run > node path="call/last""#
    );
}

#[test]
fn a_loop_that_ends_on_purpose_logs_nothing() {
    #[derive(Action)]
    enum Lap {
        Again,
        Done,
    }
    let check = |log: &mut Log| if log.len() < 2 { Lap::Again } else { Lap::Done };
    let lap = [r#"run > node path="first""#, r#"run > node path="check""#];
    assert_eq!(
        traced(flow! { first >> check; check - "again" >> first }),
        [&["run"][..], &lap, &lap].concat()
    );
}
