//! Fills a store with runs to look at. The inspector's browser tests and measurements use it.

mod desk;
mod research;
mod sized;

use pocketflow::prelude::*;
use pocketflow::{Durable, Recording, Store};

use crate::desk::Order;
use crate::research::Report;
use crate::sized::Load;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "\
usage: showcase STORE research ID TOPIC            a report; one about a secret fails
       showcase STORE sized ID STEPS ITEMS BYTES   a run of that size, which keeps KEEP_STEPS steps if that is set
       showcase STORE order ID GROUP CUE           queues an order, which streams until the file CUE exists
       showcase STORE desk [other]                 a worker for orders, or one of another build
       showcase FILE recording TOPIC               a report, as the file of a recording";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let report = |topic: &str| Report {
        topic: topic.to_owned(),
        ..Report::default()
    };
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [store, "research", id, topic] => {
            let runs = research::flow()
                .durable(open(store).await?, "research")
                .recorded();
            let run = runs
                .start(id, report(topic))
                .tag("team", "science")
                .budget("tokens", 5_000);
            // A run that fails is as good to look at.
            if let Err(error) = run.await {
                println!("{error}");
            }
        }
        [store, "sized", id, steps, items, bytes] => {
            let load = Load::new(steps.parse()?, items.parse()?, bytes.parse()?);
            let runs = sized::flow()
                .durable(open(store).await?, "sized")
                .recorded();
            let runs = match std::env::var("KEEP_STEPS") {
                Ok(steps) => runs.keep_steps(steps.parse()?),
                Err(_) => runs,
            };
            runs.start(id, load).await?;
        }
        [store, "order", id, group, cue] => {
            let order = Order {
                cue: cue.into(),
                ..Order::default()
            };
            let runs = orders(open(store).await?);
            let run = runs
                .start(id, order)
                .group(group)
                .tag("drink", "tea")
                .tag("size", "large");
            run.tag("floor", "third").enqueue().await?;
        }
        [store, "desk"] => orders(open(store).await?).worker().run().await?,
        [store, "desk", "other"] => {
            desk::other_build()
                .durable(open(store).await?, "desk")
                .worker()
                .run()
                .await?
        }
        [file, "recording", topic] => {
            let recording = Recording::new();
            research::flow()
                .run(&mut report(topic))
                .record(&recording)
                .await?;
            recording.save(file)?;
        }
        _ => {
            eprintln!("{USAGE}");
            std::process::exit(2);
        }
    }
    Ok(())
}

fn orders(store: Store) -> Durable<Order> {
    let model = store.limit("model").at_once(1);
    desk::flow(model).durable(store, "desk").recorded()
}

async fn open(store: &str) -> Result<Store> {
    Ok(match store.contains("://") {
        true => Store::connect(store).await?,
        false => Store::open(store)?,
    })
}
