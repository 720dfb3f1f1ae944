//! Many tenants on Postgres, and the same work in DBOS's queues.

use anyhow::Result;
use pocketflow::Store;

use super::server::Server;
use crate::command::output;
use crate::python::Python;
use crate::report::Row;
use crate::tenants;

const RUNS: usize = 2000;
const TENANTS: usize = 100;

pub async fn measure(server: &Server) -> Result<Vec<Row>> {
    let (db, connection) =
        tokio_postgres::connect(&server.url("postgres"), tokio_postgres::NoTls).await?;
    tokio::spawn(connection);
    let sql = "SELECT xact_commit FROM pg_stat_database WHERE datname = 'compare'";
    let queries = async || Ok(db.query_one(sql, &[]).await?.get(0));
    let open = async || Ok(Store::connect(server.fresh_database()?).await?);
    let mut rows = tenants::on("Postgres", open, queries).await?;

    let ours = tenants::drain_rate(open().await?, RUNS, TENANTS).await?;
    let (python, cores) = (
        Python::prepare()?,
        std::thread::available_parallelism()?.get(),
    );
    let mut best = 0.0_f64;
    for queue in ["partitioned", "plain"] {
        let mut script = python.script("dbos_queue.py");
        script.arg(server.fresh_database()?).arg(queue);
        script.args([RUNS, TENANTS, cores].map(|number| number.to_string()));
        let rate = RUNS as f64 / output(&mut script)?.trim().parse::<f64>()?;
        eprintln!("  DBOS, a {queue} queue: {rate:.0} runs/s");
        best = best.max(rate);
    }
    rows.push(Row {
        work: format!("Draining queued runs of {TENANTS} tenants, on Postgres"),
        measured: format!("{ours:.0} runs a second, against {best:.0} for DBOS"),
        target: "At least 5× DBOS".into(),
        met: ours >= 5.0 * best,
    });
    Ok(rows)
}
