//! The other process of the tests that need one. Its first argument names its role, whose code
//! lies beside the tests that use it and takes the other arguments.

use std::process::ExitCode;

#[cfg(feature = "postgres")]
#[path = "../tests/postgres/connect_child.rs"]
mod connect;
#[path = "../tests/stores/crash/jobs/child.rs"]
mod jobs;
#[path = "../tests/stores/durable/limit_child.rs"]
mod limit;
#[path = "../tests/stores/crash/child.rs"]
mod orders;
#[cfg(feature = "postgres")]
#[path = "../tests/postgres/worker_child.rs"]
mod postgres_worker;
#[path = "../tests/simulation/child.rs"]
mod simulation;
#[path = "../tests/stores/durable/speaker.rs"]
mod speaker;

fn main() -> Result<ExitCode, pocketflow::Error> {
    let mut arguments = std::env::args();
    match arguments.nth(1).expect("a role").as_str() {
        #[cfg(feature = "postgres")]
        "connect" => return Ok(connect::run(arguments)),
        "jobs" => jobs::run(arguments),
        "limit" => limit::run(arguments),
        #[cfg(feature = "postgres")]
        "postgres-worker" => postgres_worker::run(arguments)?,
        "orders" => orders::run(arguments),
        "simulation" => simulation::run(arguments)?,
        "speaker" => speaker::run(arguments)?,
        role => panic!("there is no role {role:?}"),
    }
    Ok(ExitCode::SUCCESS)
}
