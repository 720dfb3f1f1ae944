//! Support tickets that go on by themselves. `flow.rs` has the steps; nothing here schedules them.

mod flow;
#[cfg(test)]
mod tests;

use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::SystemTime;

use metrics_exporter_prometheus::PrometheusBuilder;
use pocketflow::prelude::*;
use pocketflow::{Drive, Durable, RunInfo, Status, Store};

use crate::flow::Ticket;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "\
usage: tickets STORE COMMAND

STORE is a SQLite file, or a URL that begins with postgres:// or postgresql://.
An ID such as acme/t-17 belongs to the tenant before its slash.

  work [ADDRESS]            drive the tickets until Ctrl-C, and serve /metrics at ADDRESS
  submit ID TEXT            add a ticket; one that says \"broken\" needs approval
  complain ID TEXT          on Postgres, the same in one transaction with a row of ours
  answer ID approve|reject  answer its open question
  send ID CARRIER           report that its parcel is delivered
  wake ID                   end its sleep, or let its deadline pass, now
  cancel ID                 stop it
  close TENANT              stop all of its tickets
  list                      show where each ticket stands";

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    match run(&arguments).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

async fn run(arguments: &[&str]) -> Result<()> {
    let (store, command) = match arguments {
        [store, command @ ..] if !command.is_empty() => (store, command),
        _ => return Err(USAGE.into()),
    };
    let tickets = on(open(store).await?);
    match *command {
        #[cfg(feature = "postgres")]
        ["complain", id, text] => complain(store, id, submit(&tickets, id, text)).await,
        _ => carry_out(&tickets, command).await,
    }
}

fn on(store: Store) -> Durable<Ticket> {
    flow::flow(&store).durable(store, "tickets").recorded()
}

fn submit(tickets: &Durable<Ticket>, id: &str, text: &str) -> Drive<'static, Ticket> {
    let ticket = Ticket {
        text: text.to_owned(),
        ..Ticket::default()
    };
    let tenant = id.split_once('/').map_or("", |(tenant, _)| tenant);
    tickets.start(id, ticket).group(tenant)
}

/// Saves the complaint and its ticket together, or neither.
#[cfg(feature = "postgres")]
async fn complain(url: &str, id: &str, ticket: Drive<'_, Ticket>) -> Result<()> {
    let request = ticket.to_request()?;
    let (mut db, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await?;
    tokio::spawn(connection);
    let transaction = db.transaction().await?;
    transaction
        .batch_execute("CREATE TABLE IF NOT EXISTS complaints (id text NOT NULL)")
        .await?;
    transaction
        .execute("INSERT INTO complaints VALUES ($1)", &[&id])
        .await?;
    let submitted = transaction
        .query_one("SELECT pocketflow.submit($1)", &[&request])
        .await?;
    if submitted.get::<_, &str>(0) != "started" {
        return Err(format!("there is already a ticket {id:?}").into());
    }
    Ok(transaction.commit().await?)
}

async fn open(store: &str) -> Result<Store> {
    match store.split_once("://") {
        #[cfg(feature = "postgres")]
        Some(("postgres" | "postgresql", _)) => Ok(Store::connect(store).await?),
        #[cfg(not(feature = "postgres"))]
        Some(("postgres" | "postgresql", _)) => {
            Err("for a Postgres URL, build this with `--features postgres`".into())
        }
        // As a path it would be quoted in an error, with its password.
        Some(_) => Err("a URL must begin with postgres:// or postgresql://".into()),
        None => Ok(Store::open(store)?),
    }
}

async fn carry_out(tickets: &Durable<Ticket>, command: &[&str]) -> Result<()> {
    match *command {
        ["work"] | ["work", _] => {
            if let Some(address) = command.get(1) {
                let address: SocketAddr =
                    (address.parse()).or(Err("an ADDRESS is like 127.0.0.1:9000"))?;
                PrometheusBuilder::new()
                    .with_http_listener(address)
                    .install()?;
            }
            let worker = tickets.worker().slots_per_group(20).observe(|event| {
                println!(
                    "{} {event}",
                    event.run_id().unwrap_or("worker").escape_debug()
                );
            });
            worker.run_until(tokio::signal::ctrl_c()).await?;
        }
        ["submit", id, text] => submit(tickets, id, text).enqueue().await?,
        ["answer", id, decision] => {
            // A web page would send back the id of the question that it showed.
            let questions = tickets.info(id).await?.questions;
            let question = questions
                .first()
                .ok_or("that ticket has no open question")?;
            tickets.answer(id, &question.id, decision).enqueue().await?;
        }
        ["send", id, carrier] => tickets.send(id, "delivered", carrier).await?,
        ["wake", id] => tickets.wake(id).await?,
        ["cancel", id] => tickets.cancel(id).await?,
        ["close", tenant] if !tenant.is_empty() => {
            println!("{} cancelled", tickets.find().group(tenant).cancel().await?);
        }
        ["list"] => {
            for info in tickets.find().await? {
                println!("{}: {}", info.id.escape_debug(), standing(&info));
            }
        }
        _ => return Err(USAGE.into()),
    }
    Ok(())
}

fn standing(info: &RunInfo) -> String {
    let Status::Paused {
        questions,
        signals,
        wake_at,
        ..
    } = &info.status
    else {
        return format!("{:?} {}", info.status, info.node)
            .trim_end()
            .to_owned();
    };
    let questions = questions
        .iter()
        .map(|question| format!("asks {}", question.value));
    let signals = signals.iter().map(|name| format!("waits for {name:?}"));
    let wake = wake_at.map(|time| {
        let left = time.duration_since(SystemTime::now()).unwrap_or_default();
        format!("goes on in {:.1} h", left.as_secs_f64() / 3600.0)
    });
    let waits: Vec<String> = questions.chain(signals).chain(wake).collect();
    format!("{} {}", info.node, waits.join(", "))
}
