//! A process that works on the jobs in the folder at its first argument.
//!
//! It reads one command a line, and prints `Ok` or the error. As a worker, it also prints each
//! pause between tries, which is saved by then.

mod flow;

use pocketflow::{Durable, Error, EventKind};

use flow::Job;

async fn obey(jobs: &Durable<Job>, command: &str) -> Result<(), Error> {
    match command.split(' ').collect::<Vec<_>>()[..] {
        ["work", slots] => {
            let worker = jobs.worker().slots(slots.parse().unwrap());
            let worker = worker.observe(|event| {
                if let EventKind::Retrying { attempt, .. } = event.kind() {
                    println!("pause after try {attempt}");
                }
            });
            worker.run().await
        }
        ["drain"] => {
            let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
            let shut_down = async {
                let _ = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await;
                drop(stop);
                tokio::task::yield_now().await;
                // This write queues behind those with which the worker's shutdown begins.
                jobs.cancel("no such run").await.unwrap_err();
                println!("draining");
            };
            tokio::join!(biased; jobs.worker().run_until(stopped), shut_down).0
        }
        ["resume", id] => jobs.resume(id).await.map(drop),
        ["answer", id, question] => jobs.answer(id, question, 7).enqueue().await,
        _ => panic!("unknown command {command:?}"),
    }
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(mut arguments: std::env::Args) {
    let folder = arguments.next().expect("a folder");
    let jobs = flow::open(folder.as_ref());
    println!("ready");
    // Standard input is not kept locked, since `drain` reads a line of its own.
    for command in std::iter::from_fn(|| std::io::stdin().lines().next()) {
        match obey(&jobs, &command.unwrap()).await {
            Ok(()) => println!("Ok"),
            Err(error) => println!("{error:?}"),
        }
    }
}
