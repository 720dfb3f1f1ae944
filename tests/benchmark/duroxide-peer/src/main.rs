//! Prints the seconds that `duroxide` takes for some runs, on SQLite or on Postgres.
//!
//! CONCURRENCY is how many of each dispatcher to start.

mod counting;
mod postgres;
mod sqlite;

use anyhow::{Result, bail};

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match &arguments[..] {
        [folder, runs, concurrency] => {
            sqlite::measure(folder, runs.parse()?, concurrency.parse()?).await
        }
        [url, runs, steps, text, concurrency] => {
            postgres::measure(
                url,
                runs.parse()?,
                steps.parse()?,
                text,
                concurrency.parse()?,
            )
            .await
        }
        _ => bail!("usage: duroxide-peer (FOLDER RUNS | URL RUNS STEPS TEXT) CONCURRENCY"),
    }
}
