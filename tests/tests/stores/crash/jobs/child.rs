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
    for command in std::io::stdin().lines() {
        match obey(&jobs, &command.unwrap()).await {
            Ok(()) => println!("Ok"),
            Err(error) => println!("{error:?}"),
        }
    }
}
