//! Three processes that share a `Limit`, with work always waiting.

use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use pocketflow::prelude::*;
use pocketflow::{Limit, Store};

use crate::folders;
use crate::report::Row;

pub const PROCESS_FLAG: &str = "--limit-process";

const PROCESSES: usize = 3;
const WAITING_IN_EACH: usize = 50;
const AT_ONCE: u32 = 5;
const IN_A_WINDOW: u32 = 50;
const WINDOW: Duration = Duration::from_secs(1);
const CALL: Duration = Duration::from_millis(100);
const WARM_UP: Duration = Duration::from_secs(2);
const MEASURED: Duration = Duration::from_secs(10);

/// When a try began and ended, in microseconds since 1970.
type Span = (u128, u128);

fn now() -> u128 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_micros()
}

struct Call(Limit);

#[node(permit = self.0.acquire(cx))]
impl Call {
    async fn exec() {
        let began = now();
        tokio::time::sleep(CALL).await;
        println!("{began} {}", now());
    }
}

/// Makes calls for a while, and prints the span of each. `store` is a path or a URL.
pub fn serve(store: &str, kind: &str) -> Result<()> {
    tokio::runtime::Runtime::new()?.block_on(async {
        let limit = match store.starts_with("postgres") {
            true => Store::connect(store).await?.limit(kind),
            false => Store::open(store)?.limit(kind),
        };
        let limit = match kind {
            "rate" => limit.rate(IN_A_WINDOW, WINDOW),
            _ => limit.at_once(AT_ONCE),
        };
        let mut callers = tokio::task::JoinSet::new();
        for _ in 0..WAITING_IN_EACH {
            let call = Call(limit.clone());
            callers.spawn(async move {
                loop {
                    if let Err(error) = call.run(&mut ()).await {
                        return error;
                    }
                }
            });
        }
        match tokio::time::timeout(WARM_UP * 2 + MEASURED, callers.join_next()).await {
            Ok(Some(error)) => Err(error?.into()),
            _ => Ok(()),
        }
    })
}

pub fn measure() -> Result<Vec<Row>> {
    let folder = folders::on_disk()?;
    on("SQLite", &folder.path().join("runs.db").to_string_lossy())
}

pub fn on(name: &str, store: &str) -> Result<Vec<Row>> {
    ["at_once", "rate"]
        .map(|kind| share(name, store, kind))
        .into_iter()
        .collect()
}

/// The spans of each process.
fn spans(store: &str, kind: &str) -> Result<Vec<Vec<Span>>> {
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args([PROCESS_FLAG, store, kind])
        .stdout(Stdio::piped());
    let children: Result<Vec<_>, _> = (0..PROCESSES).map(|_| command.spawn()).collect();
    let span = |line: &str| {
        let (began, ended) = line.split_once(' ').context("a line has no span")?;
        Ok((began.parse()?, ended.parse()?))
    };
    let spans_of = |child: std::process::Child| {
        let output = child.wait_with_output()?;
        ensure!(output.status.success(), "a process failed");
        String::from_utf8(output.stdout)?
            .lines()
            .map(span)
            .collect()
    };
    children?.into_iter().map(spans_of).collect()
}

fn share(name: &str, store: &str, kind: &str) -> Result<Row> {
    let by_process = spans(store, kind)?;
    let fewest = by_process.iter().map(Vec::len).min().unwrap_or(0);
    let mut spans = by_process.concat();
    // For a rate, each try takes up one place for a window.
    let (limit, what) = match kind {
        "rate" => {
            (spans.iter_mut()).for_each(|span| span.1 = span.0 + WINDOW.as_micros());
            (IN_A_WINDOW, "a second")
        }
        _ => (AT_ONCE, "at once"),
    };
    let count_at = |time| {
        spans
            .iter()
            .filter(|span| (span.0..span.1).contains(&time))
            .count()
    };
    let most = spans.iter().map(|span| count_at(span.0)).max().unwrap_or(0);
    let first = spans
        .iter()
        .map(|span| span.0)
        .min()
        .context("no try began")?;
    let (from, length) = (first + WARM_UP.as_micros(), MEASURED.as_micros());
    let inside = |span: &Span| span.1.min(from + length).saturating_sub(span.0.max(from));
    let used = spans.iter().map(inside).sum::<u128>() as f64 / length as f64 / f64::from(limit);
    Ok(Row {
        work: format!("{PROCESSES} processes share {limit} calls of {CALL:?} {what}, on {name}"),
        measured: format!(
            "At most {most}; {:.0}% used; the least served process made {:.0}% of the calls",
            used * 100.0,
            fewest as f64 * 100.0 / spans.len() as f64,
        ),
        target: "Never over it, and at least 85% used".into(),
        met: most <= limit as usize && used >= 0.85,
    })
}
