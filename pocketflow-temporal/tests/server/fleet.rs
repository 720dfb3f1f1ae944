//! Workers in processes of their own, and a server that dies.

use std::collections::{HashMap, HashSet};
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use pocketflow::Status;
use pocketflow::prelude::*;
use pocketflow_temporal::Temporal;
use tokio::process::{Child, Command};

use crate::deploys::{Approve, draft};
use crate::dev_server::{DevServer, eventually};
use crate::engine::{Deployed, finished, paused, serve, server};

const LOG: &str = "POCKETFLOW_TEST_WORKER_LOG";
const CONCURRENCY: usize = 20;

/// Logs each call. It has one try, which a lost worker must not use up.
struct Triple(PathBuf);

#[node(batch, checkpoint, concurrency = CONCURRENCY)]
impl Triple {
    fn prep(_: &Vec<u32>) -> Vec<u32> {
        (0..1000).collect()
    }

    async fn exec(&self, item: &u32, cx: &NodeContext) -> std::io::Result<u32> {
        let line = format!("{item} {} {}\n", cx.key(), cx.attempt());
        OpenOptions::new()
            .append(true)
            .open(&self.0)?
            .write_all(line.as_bytes())?;
        // One item keeps the first worker busy until it is killed.
        if self.0.ends_with("doomed") && calls(&self.0).len() == 150 {
            std::future::pending::<()>().await;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
        Ok(item * 3)
    }

    fn post(tripled: &mut Vec<u32>, results: Vec<u32>) {
        *tripled = results;
    }
}

fn calls(log: &Path) -> Vec<String> {
    fs::read_to_string(log)
        .unwrap()
        .lines()
        .map(str::to_owned)
        .collect()
}

/// Runs this test again in another process, where it is a worker.
fn worker_process(server: &DevServer, log: &Path) -> Child {
    fs::write(log, "").unwrap();
    Command::new(std::env::current_exe().unwrap())
        .args([
            "--ignored",
            "--exact",
            "fleet::two_workers_share_a_batch_and_one_is_killed",
        ])
        .env("TEMPORAL_ADDRESS", server.address())
        .env(LOG, log)
        .stdout(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap()
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn two_workers_share_a_batch_and_one_is_killed() {
    if let Some(log) = std::env::var_os(LOG) {
        let worker = Temporal::connect()
            .await
            .unwrap()
            .worker()
            .slots(CONCURRENCY / 2);
        return worker
            .register("flow", Triple(log.into()))
            .run()
            .await
            .unwrap();
    }

    let (server, temporal) = server().await;
    let logs = ["doomed", "survivor"].map(|name| server.folder.path().join(name));
    let [mut doomed, _survivor] = logs.each_ref().map(|log| worker_process(&server, log));
    let run = tokio::spawn(
        temporal
            .client::<Vec<u32>, ()>("flow")
            .start("run", Vec::new()),
    );
    eventually(async || logs.iter().all(|log| calls(log).len() >= 160).then_some(())).await;
    doomed.kill().await.unwrap();
    assert!(
        finished(run.await.unwrap())
            .into_iter()
            .eq((0..3000).step_by(3))
    );

    // The same line is the same item, key and try.
    let mut counts: HashMap<String, usize> = HashMap::new();
    for line in logs.iter().flat_map(|log| calls(log)) {
        *counts.entry(line).or_default() += 1;
    }
    assert_eq!(counts.len(), 1000);
    counts.retain(|_, count| *count > 1);
    assert!((1..=CONCURRENCY / 2).contains(&counts.len()), "{counts:?}");

    // What ran again is what the server had no result for: each item has one activity and one result.
    let (mut scheduled, mut retried) = (HashSet::new(), HashSet::new());
    for events in server.histories("flow/run").await {
        for event in &events {
            let label = |event: &serde_json::Value| {
                event["userMetadata"]["summary"]["data"]
                    .as_str()
                    .map(crate::operations::summary)
            };
            if let Some(label) = label(event).filter(|label| label != "Triple") {
                assert!(scheduled.insert(label));
            }
            let started = &event["activityTaskStartedEventAttributes"];
            if started["attempt"].as_u64() > Some(1) {
                let number: usize = started["scheduledEventId"]
                    .as_str()
                    .unwrap()
                    .parse()
                    .unwrap();
                retried.extend(label(&events[number - 1]));
            }
        }
    }
    assert_eq!(scheduled.len(), 1000);
    for line in counts.keys() {
        assert!(
            retried.contains(&format!("Triple[{}]", line.split(' ').next().unwrap())),
            "{line}"
        );
    }
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn a_paused_run_needs_no_worker_and_outlives_the_server() {
    let (mut server, temporal) = server().await;
    let runs = temporal.client::<String, ()>("flow");
    let worker = Deployed::new(&temporal, flow! { draft >> Approve });
    let asked = paused(runs.start("run", String::new()).await);
    worker.stop().await;

    server.restart().await;
    let status = eventually(async || runs.status("run").await.ok()).await;
    assert!(matches!(status, Status::Paused { questions, .. } if questions == asked));
    assert_eq!(runs.state("run").await.unwrap(), "draft ");

    serve(&temporal, flow! { draft >> Approve });
    assert_eq!(
        finished(runs.answer("run", &asked[0].id, "ok").await),
        "draft ok"
    );
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn a_worker_outlives_the_server() {
    let (mut server, temporal) = server().await;
    let runs = serve(&temporal, flow! { draft >> Approve });
    let asked = paused(runs.start("run", String::new()).await);
    server.restart().await;
    assert_eq!(
        finished(runs.answer("run", &asked[0].id, "ok").await),
        "draft ok"
    );
}
