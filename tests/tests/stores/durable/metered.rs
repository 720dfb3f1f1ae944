use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use metrics::{
    Counter, CounterFn, Gauge, Histogram, HistogramFn, Key, KeyName, Metadata, Recorder,
    SharedString, Unit,
};
use pocketflow::prelude::*;

use crate::durable::fixtures::*;
use crate::durable::waits::*;

/// The values that each series was given, by its name and its labels' values.
#[derive(Clone, Default)]
struct Samples(Arc<Mutex<BTreeMap<String, Vec<f64>>>>);

struct Series(Samples, String);

impl HistogramFn for Series {
    fn record(&self, value: f64) {
        let mut samples = self.0.0.lock().unwrap();
        samples.entry(self.1.clone()).or_default().push(value);
    }
}

impl CounterFn for Series {
    fn increment(&self, value: u64) {
        self.record(value as f64);
    }

    fn absolute(&self, _: u64) {
        panic!("counters only grow");
    }
}

impl Samples {
    fn series(&self, key: &Key) -> Arc<Series> {
        let labels = Vec::from_iter(key.labels().map(|label| label.value()));
        Arc::new(Series(
            self.clone(),
            format!("{} {}", key.name(), labels.join(" ")),
        ))
    }

    /// The labels of each series with this name, and the sum of a counter or the count of a histogram.
    fn of(&self, name: &str) -> Vec<String> {
        let samples = self.0.lock().unwrap();
        let line = |(series, values): (&String, &Vec<f64>)| {
            let labels = series.strip_prefix(&format!("pocketflow_{name} f"))?;
            Some(match name.ends_with("_total") {
                true => format!("{labels} {}", values.iter().sum::<f64>()),
                false => format!("{labels} {}", values.len()),
            })
        };
        let lines = samples.iter().filter_map(line);
        lines.map(|line| line.trim().to_owned()).collect()
    }
}

impl Recorder for Samples {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(self.series(key))
    }

    fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::noop()
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::from_arc(self.series(key))
    }
}

/// Spends in each try, and fails in the first.
struct Ask;

#[node(attempts = 2)]
impl Ask {
    fn exec(cx: &NodeContext) -> Result<(), &'static str> {
        cx.spend("tokens", 10);
        (cx.attempt() == 2).then_some(()).ok_or("busy")
    }
}

#[tokio::test]
async fn runs_steps_tries_spending_and_the_queue_are_metered_without_indices() {
    let (samples, disk, clock) = (Samples::default(), Disk::new(), Clock::new());
    let _recording = metrics::set_default_local_recorder(&samples);
    let (each, saved) = (for_each(&["x", "y"], Ask), Calls::default().work("saved"));
    let runs = flow! { each >> [saved, Note] }.durable(clock.open(&disk), "f");
    runs.start("r", vec![]).enqueue().await.unwrap();
    clock.advance(HOUR);
    let worker = Working::on(&runs);
    let asked = question(runs.wait("r").await);
    worker.shut_down().await;
    finished(runs.answer("r", asked.id, "fine").await);
    finished(runs.resume("r").await);

    assert_eq!(samples.of("runs_total"), ["finished 1", "paused 1"]);
    assert_eq!(samples.of("run_seconds"), ["2"]);
    assert_eq!(
        samples.of("steps_total"),
        [
            "Note default 1",
            "each default 1",
            "each/Ask default 2",
            "saved default 1"
        ]
    );
    assert_eq!(
        samples.of("step_seconds"),
        ["Note 1", "each 1", "each/Ask 2", "saved 1"]
    );
    assert_eq!(
        samples.of("tries_total"),
        ["each/Ask failed 2", "each/Ask ok 2", "saved ok 1"]
    );
    assert_eq!(samples.of("try_seconds"), ["each/Ask 4", "saved 1"]);
    assert_eq!(samples.of("spent_total"), ["each/Ask tokens 40"]);
    assert_eq!(
        samples.0.lock().unwrap()["pocketflow_queue_seconds f"],
        [3600.0]
    );
}
