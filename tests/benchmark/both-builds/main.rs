//! Work that is measured with this checkout and with the last release. Its arguments are the name
//! of the work, a folder or a Postgres URL for the store, and a size. It prints its figures as a
//! JSON array.

#[path = "../src/recording/calls.rs"]
mod calls;
mod chat;
#[path = "../src/counter.rs"]
mod counter;
mod gates;
#[path = "../src/long_chat.rs"]
mod long_chat;
mod lookups;
mod playback;
mod safety;
#[path = "../src/sample.rs"]
#[expect(dead_code, reason = "the main program uses the rest")]
mod sample;
mod workers;

use std::path::Path;

use anyhow::{Result, bail};
use pocketflow::Store;

use self::counter::Counter;

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [work, place, size] = &arguments[..] else {
        bail!("give the work, the store's place and a size");
    };
    let runtime = match work.as_str() {
        "saved steps" | "gates at once" | "gates in turn" | "workers" => {
            tokio::runtime::Runtime::new()?
        }
        _ => sample::runtime()?,
    };
    let figures = runtime.block_on(figures(work, place, size.parse()?))?;
    println!("{figures:?}");
    Ok(())
}

async fn figures(work: &str, place: &str, size: usize) -> Result<Vec<f64>> {
    let store = open(place).await?;
    Ok(match work {
        "chat" => chat::step_cost(store, size).await?.into(),
        "find" => lookups::empty_pages(store, size).await?.into(),
        "gates at once" => gates::answer_at_once(store, open(place).await?, size)
            .await?
            .into(),
        "gates in turn" => gates::answer_in_turn(store, size).await?.into(),
        "playback" => playback::seconds(size, size).await?.into(),
        "playback of equal inputs" => playback::seconds(size, 1).await?.into(),
        "saved steps" => vec![step_rate(store, size as u64).await?],
        "state_at" => vec![lookups::early_state(store, size as u64).await?],
        "workers" => vec![workers::rate(store, place, size).await?],
        _ => vec![safety::seconds(work, store).await?],
    })
}

async fn open(place: &str) -> Result<Store> {
    Ok(match place.contains("://") {
        true => Store::connect(place).await?,
        false => Store::open(Path::new(place).join("runs.db"))?,
    })
}

/// The median of five rounds, after one that warms up.
async fn step_rate(store: Store, runs: u64) -> Result<f64> {
    let (ticks, steps) = (counter::on(store), if runs == 1 { 1_000 } else { 20 });
    let mut rounds = Vec::new();
    for round in 0..=5 {
        rounds.push([counter::step_rate(&ticks, round, runs, Counter::new(steps, false)).await?]);
    }
    Ok(sample::column_medians(&rounds[1..])[0])
}
