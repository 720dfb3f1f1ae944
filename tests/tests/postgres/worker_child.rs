//! A worker in a process of its own. Its arguments are a URL, its name, and the seconds that its
//! slow step takes.
//!
//! It connects when it reads a line, prints what it does, and works until its input ends.

use std::io::stdin;
use std::time::Duration;

use pocketflow::{Error, Store, prelude::*};

#[derive(Clone)]
struct Sign {
    worker: String,
    takes: Duration,
}

#[node]
impl Sign {
    async fn exec(&self, cx: &NodeContext) -> String {
        let work = format!("{} of {}", cx.path(), cx.run_id().unwrap());
        println!("begins {work}");
        let _end = PrintOnDrop(format!("ends {work}"));
        if !work.ends_with("quick") {
            tokio::time::sleep(self.takes).await;
        }
        println!("pays for {work}");
        self.worker.clone()
    }

    fn post(trail: &mut Vec<String>, worker: String) {
        trail.push(worker);
    }
}

struct PrintOnDrop(String);

impl Drop for PrintOnDrop {
    fn drop(&mut self) {
        println!("{}", self.0);
    }
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(arguments: std::env::Args) -> Result<(), Error> {
    let arguments = Vec::from_iter(arguments);
    let [url, worker, seconds] = arguments.try_into().expect("three arguments");
    let sign = |seconds| Sign {
        worker: worker.clone(),
        takes: Duration::from_secs(seconds),
    };
    let (first, slow, last) = (sign(0), sign(seconds.parse().unwrap()), sign(0));
    println!("started");
    stdin().lines().next();
    let runs = flow! { first >> slow >> last }.durable(Store::connect(url).await?, "signed");
    println!("connected");
    let end_of_input = tokio::task::spawn_blocking(|| stdin().lines().count());
    runs.worker().slots(2).run_until(end_of_input).await
}
