use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use pocketflow::prelude::*;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};
use tracing_core::span::Current;

type Numbers = Vec<u64>;

#[derive(Default)]
struct Trace {
    /// Each span, after the spans around it. Its id is its position, from 1.
    spans: Vec<(String, &'static Metadata<'static>)>,
    entered: HashMap<ThreadId, Vec<usize>>,
    /// The spans around each log line.
    logs: Vec<String>,
}

impl Trace {
    fn stack(&mut self) -> &mut Vec<usize> {
        self.entered.entry(thread::current().id()).or_default()
    }

    fn context(&mut self) -> String {
        let id = self.stack().last().copied();
        id.map_or(String::new(), |id| self.spans[id - 1].0.clone())
    }
}

#[derive(Clone, Default)]
struct Collector(Arc<Mutex<Trace>>);

impl Subscriber for Collector {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }
    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let mut trace = self.0.lock().unwrap();
        let mut text = format!("{} > {}", trace.context(), span.metadata().name());
        span.record(&mut |_: &Field, value: &dyn Debug| text += &format!(" {value:?}"));
        trace.spans.push((text, span.metadata()));
        Id::from_u64(trace.spans.len() as u64)
    }
    fn event(&self, _: &Event<'_>) {
        let mut trace = self.0.lock().unwrap();
        let context = trace.context();
        trace
            .logs
            .push(context.trim_start_matches(" > ").replace('"', ""));
    }
    fn enter(&self, span: &Id) {
        self.0
            .lock()
            .unwrap()
            .stack()
            .push(span.into_u64() as usize);
    }
    fn exit(&self, _: &Id) {
        self.0.lock().unwrap().stack().pop();
    }
    fn current_span(&self) -> Current {
        let mut trace = self.0.lock().unwrap();
        match trace.stack().last().copied() {
            Some(id) => Current::new(Id::from_u64(id as u64), trace.spans[id - 1].1),
            None => Current::none(),
        }
    }
    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
}

/// The spans around each line that `node` logs, sorted.
fn logs(node: impl Node<Numbers>) -> Vec<String> {
    let collector = Collector::default();
    tracing::subscriber::with_default(collector.clone(), || {
        node.run(&mut vec![1, 2]).blocking().unwrap()
    });
    let mut logs = collector.0.lock().unwrap().logs.clone();
    logs.sort();
    logs
}

struct Speak;

#[node]
impl Speak {
    async fn exec() {
        tokio::task::yield_now().await;
        tracing::info!("spoke");
    }
}

#[test]
fn each_item_has_a_span_that_holds_the_steps_of_its_sub_flow() {
    struct All;
    #[node(batch, concurrency = 2)]
    impl All {
        fn prep(numbers: &Numbers) -> Numbers {
            numbers.clone()
        }
        fn flow() -> impl Node<u64> {
            flow! { Speak }
        }
    }
    assert_eq!(
        logs(All),
        [
            "run > node All > item All[0] > node All[0]/Speak",
            "run > node All > item All[1] > node All[1]/Speak"
        ]
    );
}

#[test]
fn a_branchs_work_and_post_are_in_spans_of_that_branch() {
    struct Save;
    #[node]
    impl Save {
        fn post(_: &mut Numbers) {
            tracing::info!("saved");
        }
    }
    let other = Speak;
    assert_eq!(
        logs(flow! { [Speak, other, Save] }),
        ["run > node Save", "run > node Speak", "run > node other"]
    );
}

#[test]
fn an_items_span_follows_it_to_a_blocking_thread() {
    struct Crunch;
    #[node(batch, blocking, concurrency = 2)]
    impl Crunch {
        fn prep(numbers: &Numbers) -> Numbers {
            numbers.clone()
        }
        fn exec(_: &u64) {
            tracing::info!("crunched");
        }
    }
    assert_eq!(
        logs(Crunch),
        [
            "run > node Crunch > item Crunch[0]",
            "run > node Crunch > item Crunch[1]"
        ]
    );
}
