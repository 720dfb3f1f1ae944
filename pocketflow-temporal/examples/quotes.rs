//! Asks many suppliers for a price on a fleet of workers, then waits for a person to approve the best.
//!
//! ```sh
//! cargo run -p pocketflow-temporal --example quotes -- worker
//! cargo run -p pocketflow-temporal --example quotes -- start order-17 --suppliers 200
//! cargo run -p pocketflow-temporal --example quotes -- answer order-17 approve
//! ```

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::bail;
use clap::{Parser, ValueEnum};
use pocketflow::prelude::*;
use pocketflow::{Outcome, Status};
use pocketflow_temporal::{Client, Temporal};
use serde::{Deserialize, Serialize};

const FLOW: &str = "quotes";

/// Asks suppliers for prices on Temporal workers. Set TEMPORAL_ADDRESS to choose the server.
#[derive(Parser)]
enum Command {
    /// Take steps until Ctrl-C. Run as many workers as you like.
    Worker {
        /// How many suppliers this worker asks at once.
        #[arg(long, default_value_t = 10)]
        slots: usize,
    },
    /// Start an order, and wait until it needs approval.
    Start {
        id: String,
        #[arg(long, default_value = "100")]
        suppliers: NonZeroU32,
    },
    /// Wait for an order again, or carry on with one that has failed or was cancelled.
    Resume { id: String },
    /// Approve or reject an order's best quote.
    Answer { id: String, decision: Decision },
}

#[derive(Clone, Copy, Serialize, Deserialize, ValueEnum)]
enum Decision {
    Approve,
    Reject,
}

#[derive(Default, Serialize, Deserialize)]
struct Order {
    suppliers: u32,
    best: String,
    is_approved: bool,
}

struct Quote;

#[node(batch, concurrency = 100)]
impl Quote {
    fn prep(order: &Order) -> Vec<u32> {
        (1..=order.suppliers).collect()
    }

    /// Stands in for a slow call to a supplier, and makes its price up.
    async fn exec(supplier: &u32, cx: &NodeContext) -> u64 {
        tokio::time::sleep(Duration::from_millis(500)).await;
        let price = 100 + u64::from(*supplier) * 7919 % 401;
        cx.emit(price);
        price
    }

    fn post(order: &mut Order, suppliers: Vec<u32>, prices: Vec<u64>) {
        if let Some((price, supplier)) = prices.into_iter().zip(suppliers).min() {
            order.best = format!("${price} from supplier {supplier}");
        }
    }
}

struct Approve;

#[node(ask)]
impl Approve {
    fn prep(order: &Order) -> &str {
        &order.best
    }

    fn post(order: &mut Order, decision: Decision) {
        order.is_approved = matches!(decision, Decision::Approve);
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let command = Command::parse();
    let temporal = Temporal::connect().await?;
    let orders: Client<Order> = temporal.client(FLOW);
    let outcome = match command {
        Command::Worker { slots } => {
            eprintln!("Taking steps of {FLOW:?}. Ctrl-C stops after those in flight.");
            let worker = temporal
                .worker()
                .register(FLOW, flow! { Quote >> Approve })
                .slots(slots);
            let worker =
                worker.observe(|event| println!("{} {event}", event.run_id().unwrap_or_default()));
            return Ok(worker.run_until(tokio::signal::ctrl_c()).await?);
        }
        Command::Start { id, suppliers } => {
            eprintln!("Waiting for the workers. If you stop waiting, `resume` waits again.");
            orders
                .start(
                    id,
                    Order {
                        suppliers: suppliers.get(),
                        ..Order::default()
                    },
                )
                .await?
        }
        Command::Resume { id } => orders.resume(id).await?,
        Command::Answer { id, decision } => {
            let questions = match orders.status(&id).await? {
                Status::Paused { questions, .. } => questions,
                Status::Finished => bail!("the order {id:?} has already been decided"),
                _ => bail!("the order {id:?} has no best quote yet; `resume` waits for it"),
            };
            eprintln!("Waiting for a worker to take the answer.");
            orders.answer(&id, &questions[0].id, decision).await?
        }
    };
    match outcome {
        Outcome::Paused { state, .. } => println!("Needs approval: {}", state.best),
        Outcome::Finished { state, .. } if state.is_approved => {
            println!("Approved: {}", state.best)
        }
        Outcome::Finished { state, .. } => println!("Rejected: {}", state.best),
    }
    Ok(())
}
