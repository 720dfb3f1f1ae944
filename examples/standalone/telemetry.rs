//! Measures files, and sends the run's spans to an OpenTelemetry collector: one for the run, for each
//! node and for each item. Run it as `telemetry FILE…`. `OTEL_EXPORTER_OTLP_ENDPOINT` names the
//! collector's HTTP address, which is `http://localhost:4318` by default.
//!
//! ```toml
//! anyhow = "1"
//! opentelemetry = "0.33"
//! opentelemetry-otlp = { version = "0.33", default-features = false, features = ["http-proto", "reqwest-blocking-client", "reqwest-rustls", "trace"] }
//! opentelemetry_sdk = "0.33"
//! pocketflow = { path = "CHECKOUT/pocketflow", features = ["tracing"] }
//! tracing = "0.1"
//! tracing-opentelemetry = { version = "0.34", default-features = false }
//! tracing-subscriber = "0.3"
//! ```

use std::{env, fs};

use anyhow::{Context, ensure};
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::{Resource, trace::SdkTracerProvider};
use pocketflow::{Event, EventKind, prelude::*};
use tracing_subscriber::{filter::Targets, prelude::*};

struct Survey {
    files: Vec<String>,
    bytes: u64,
}

struct Measure;

#[node(batch, blocking, concurrency = 4)]
impl Measure {
    fn prep(survey: &Survey) -> Vec<String> {
        survey.files.clone()
    }

    fn exec(file: &str) -> anyhow::Result<u64> {
        let bytes = fs::metadata(file).with_context(|| format!("cannot measure {file}"))?.len();
        // What a node logs falls inside its span. A model's call would log its tokens so.
        tracing::info!(file, bytes, "measured");
        Ok(bytes)
    }

    fn post(survey: &mut Survey, sizes: Vec<u64>) {
        survey.bytes = sizes.iter().sum()
    }
}

fn report(survey: &mut Survey) {
    println!("{} bytes in {} files", survey.bytes, survey.files.len());
}

/// The library logs nothing itself. An error event marks the open span as failed.
fn log_trouble(event: &Event) {
    match event.kind() {
        EventKind::Retrying { .. } => tracing::warn!("{event}"),
        EventKind::Failed { .. } => tracing::error!("{event}"),
        _ => {}
    }
}

fn main() -> anyhow::Result<()> {
    let files = Vec::from_iter(env::args().skip(1));
    ensure!(!files.is_empty(), "usage: telemetry FILE…");
    let provider = SdkTracerProvider::builder()
        .with_batch_exporter(SpanExporter::builder().with_http().build()?)
        .with_resource(Resource::builder().with_service_name("survey").build())
        .build();
    let spans = tracing_opentelemetry::layer().with_tracer(provider.tracer("survey"));
    // The exporter's own HTTP client is left out, or sending spans would make more.
    let ours = ["pocketflow", module_path!()].map(|target| (target, tracing::Level::INFO));
    tracing_subscriber::registry().with(spans).with(Targets::from_iter(ours)).init();

    let (flow, mut survey) = (flow! { Measure >> report }, Survey { files, bytes: 0 });
    let result = flow.run(&mut survey).observe(log_trouble).blocking();
    // The spans of a failed run matter most, so they are sent first.
    let sent = provider.force_flush();
    result?;
    sent.context("the collector did not take the spans; check OTEL_EXPORTER_OTLP_ENDPOINT")
}
