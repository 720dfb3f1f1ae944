//! Checks a URL on a cron schedule, and says when it goes down or comes back. Run it as
//! `monitor FILE '*/5 * * * *' URL`. After a restart it remembers how the URL stood, and makes one
//! check for all that it missed. Every watch that FILE holds goes on.
//!
//! ```toml
//! anyhow = "1"
//! croner = { version = "5", default-features = false, features = ["jiff", "std"] }
//! jiff = "1"
//! pocketflow = { path = "CHECKOUT/pocketflow", features = ["sqlite"] }
//! reqwest = { version = "0.13", features = ["json"] }
//! serde = { version = "1", features = ["derive"] }
//! tokio = { version = "1", features = ["macros", "rt-multi-thread", "signal"] }
//! ```

use std::env;
use std::time::SystemTime;

use anyhow::bail;
use croner::Cron;
use jiff::ZonedDateTime;
use pocketflow::{EventKind, Store, prelude::*};
use reqwest::{Client, Url};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Watch {
    pub schedule: String,
    pub url: String,
    pub is_up: Option<bool>,
}

fn next_time(schedule: &str) -> anyhow::Result<SystemTime> {
    let cron: Cron = schedule.parse()?;
    Ok(cron.find_next_occurrence(&ZonedDateTime::now(), false)?.timestamp().try_into()?)
}

struct Wait;

#[node(sleep)]
impl Wait {
    fn prep(watch: &Watch) -> anyhow::Result<SystemTime> {
        next_time(&watch.schedule)
    }
}

struct Check(Client);

#[node(attempts = 2, wait = "1s", timeout = "20s")]
impl Check {
    fn prep(watch: &Watch) -> &str {
        &watch.url
    }

    async fn exec(&self, url: &str) -> reqwest::Result<()> {
        self.0.get(url).send().await?.error_for_status().map(drop)
    }
}

fn up(watch: &mut Watch, cx: &NodeContext) {
    if watch.is_up.replace(true) != Some(true) {
        cx.emit(format!("{} is up", watch.url));
    }
}

fn down(watch: &mut Watch, error: pocketflow::Error, cx: &NodeContext) {
    if watch.is_up.replace(false) != Some(false) {
        cx.emit(format!("{} is down: {error}", watch.url));
    }
}

pub fn watch_flow(client: Client) -> impl Node<Watch> {
    let check = Check(client);
    flow! {
        Wait >> check >> up - _ >> Wait;
        check - Err >> down >> Wait;
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Ok([file, schedule, url]) = <[String; 3]>::try_from(Vec::from_iter(env::args().skip(1)))
    else {
        bail!("usage: monitor FILE SCHEDULE URL");
    };
    // A mistake is refused here, before it is saved.
    next_time(&schedule)?;
    Url::parse(&url)?;

    let watches = watch_flow(Client::new()).durable(Store::open(file)?, "watches");
    // With a fixed id, the same command again starts no second watch.
    let id = format!("{schedule} {url}");
    watches.start(id, Watch { schedule, url, is_up: None }).or_resume().enqueue().await?;

    let worker = watches.worker().observe(|event| match event.kind() {
        EventKind::Output { value, .. } => println!("{}", value.as_str().unwrap_or_default()),
        EventKind::Failed { .. } if event.path() != "check" => eprintln!("{event}"),
        _ => {}
    });
    Ok(worker.run_until(tokio::signal::ctrl_c()).await?)
}
