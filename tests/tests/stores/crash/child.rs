//! A process that drives the shipping flow in the store at its first argument.
//!
//! It reads one command a line, and prints `did NAME KEY` for each piece of work, then the result.
//! If the work is named in the second argument, it prints `holding` and waits there for a line.

mod shipping;

use std::io::stdin;
use std::sync::Arc;

use pocketflow::{Durable, Error, Outcome, Store};
use shipping::{Log, Order};

fn read_line() -> Option<String> {
    stdin().lines().next().map(Result::unwrap)
}

async fn obey(orders: &Durable<Order>, log: &Log, command: &str) -> Result<String, Error> {
    let outcome = match command.split(' ').collect::<Vec<_>>()[..] {
        ["finish", id] => {
            shipping::finish(orders, id, log, |_| {}).await?;
            return Ok("Finished".to_owned());
        }
        ["status", id] => return Ok(format!("{:?}", orders.status(id).await?)),
        ["start", id] => orders.start(id, Order::default()).await?,
        ["resume", id] => orders.resume(id).await?,
        ["answer", id, question, answer] => orders.answer(id, question, answer).await?,
        _ => panic!("unknown command {command:?}"),
    };
    Ok(match outcome {
        Outcome::Finished { .. } => "Finished".to_owned(),
        Outcome::Paused { .. } => "Paused".to_owned(),
    })
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(mut arguments: std::env::Args) {
    let (path, hold) = (arguments.next().expect("a store's path"), arguments.next());
    let log: Log = Arc::new(move |name, key| {
        println!("did {name} {key}");
        if hold.as_deref() == Some(name) {
            println!("holding");
            read_line();
        }
    });
    println!("ready");
    // Opened by the first command, so that several processes can be made to open it at once.
    let mut opened = None;
    while let Some(command) = read_line() {
        let result = async {
            let orders = match &opened {
                Some(orders) => orders,
                None => opened.insert(shipping::durable(Store::open(&path)?, &log, 0)),
            };
            obey(orders, &log, &command).await
        };
        match result.await {
            Ok(reply) => println!("{reply}"),
            Err(error) => println!("{error:?}"),
        }
    }
}
