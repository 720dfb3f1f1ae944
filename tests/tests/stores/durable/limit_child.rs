//! A process that uses a shared limit, for the tests that kill it.

use std::fs::File;
use std::io::Write;
use std::time::{Duration, SystemTime};

use pocketflow::prelude::*;
use pocketflow::{Limit, Store};

pub const AT_ONCE: u32 = 3;
pub const IN_AN_HOUR: u32 = 40;

pub fn limit_of(store: &Store, kind: &str) -> Limit {
    match kind {
        "rate" => {
            (store.limit("model").at_once(AT_ONCE)).rate(IN_AN_HOUR, Duration::from_secs(3600))
        }
        _ => store.limit("model").at_once(AT_ONCE),
    }
}

/// One write to the end of a file, so that the lines of all processes are in their true order.
pub fn note(log: &str, line: String) {
    let mut file = File::options().append(true).open(log).unwrap();
    file.write_all((line + "\n").as_bytes()).unwrap();
}

struct Call {
    limit: Limit,
    log: String,
    name: String,
    takes: Duration,
}

#[node(permit = self.limit.acquire(cx))]
impl Call {
    async fn exec(&self) {
        note(&self.log, format!("begin {}", self.name));
        tokio::time::sleep(self.takes).await;
        note(&self.log, format!("end {}", self.name));
    }
}

/// Its arguments are the store, the log, the kind of limit and its own name. A "hog" keeps two
/// permits for good. Any other always has tries waiting.
#[allow(dead_code, reason = "only the other process calls it")]
#[tokio::main(flavor = "current_thread")]
pub async fn run(arguments: std::env::Args) {
    let [store, log, kind, name] = <[_; 4]>::try_from(Vec::from_iter(arguments)).unwrap();
    let store = pocketflow_tests::open_store(&store, None::<fn() -> SystemTime>);
    let (tasks, takes) = match name.as_str() {
        "hog" => (2, Duration::from_secs(3600)),
        _ => (5, Duration::from_millis(5)),
    };
    for _ in 0..tasks {
        let call = Call {
            limit: limit_of(&store, &kind),
            log: log.clone(),
            name: name.clone(),
            takes,
        };
        tokio::spawn(async move {
            loop {
                call.run(&mut ()).await.unwrap();
            }
        });
    }
    // It ends by itself if the test has failed before killing it.
    tokio::time::sleep(Duration::from_secs(600)).await;
}
