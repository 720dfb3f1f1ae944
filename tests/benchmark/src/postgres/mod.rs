//! The Postgres store and its peers, on one server. `docs/performance.md` gives the method.

mod folder;
mod peers;
mod server;
mod steps;
mod tenants;
mod workers;

use anyhow::Result;

use self::server::Server;
use crate::both_builds::Builds;
use crate::growth::Growth;
use crate::report::Row;
use crate::{conversations, limits, trimming};

pub fn measure() -> Result<Vec<Row>> {
    let (builds, server) = (Builds::new()?, Server::start()?);
    tokio::runtime::Runtime::new()?.block_on(async {
        let mut rows = steps::measure(&server).await?;
        rows.push(workers::measure(&server, &builds)?);
        rows.extend(conversations::on_postgres(&server.fresh_database()?).await?);
        rows.push(trimming::on_postgres(&server.fresh_database()?).await?);
        rows.extend(tenants::measure(&server).await?);
        rows.extend(limits::on("Postgres", &server.fresh_database()?)?);
        let growth = Growth {
            builds: &builds,
            store: "Postgres",
            fresh: &|| Ok((server.fresh_database()?.into(), None)),
        };
        rows.extend(growth.of_store()?);
        Ok(rows)
    })
}
