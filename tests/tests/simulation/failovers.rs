//! The simulation on a server that fails over to a standby that lags, at any poll of any drive.
//!
//! Work whose commit is lost may run again. All other rules hold, and the run must still finish.

use pocketflow_tests::postgres::Server;

use crate::plan::{Disturbance, Incident, Plan};
use crate::store::Store;
use crate::trial::Trial;
use crate::{generate, seeds};

fn plan(seed: u64) -> Plan {
    let mut plan = generate::plan(seed);
    // These leave rows of their own in the database, which a failover would lose or bring back.
    plan.disturbances.retain(|disturbance| {
        use Incident::{OtherProcessReads, OtherProcessWrites, ReadFolder};
        !matches!(
            disturbance,
            Disturbance::FullDisk { .. }
                | Disturbance::AfterPolls(_, OtherProcessReads | OtherProcessWrites | ReadFolder)
        )
    });
    // The record of a step's inputs may be lost too, so only their order may change.
    (plan.quirks.stamped_inputs, plan.quirks.replaced_inputs) = (false, false);
    plan
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_run_outlasts_failovers_that_lose_its_newest_commits() {
    let (server, seeds) = (Server::start(), seeds::seeds_or(0..12));
    seeds::check(seeds.clone(), plan, |plan| {
        Trial::on(Store::that_fails_over(&server, plan.seed), plan).finish()
    });
    let failovers = server.log().matches("selected new timeline").count();
    println!("{failovers} failovers");
    assert!(failovers >= seeds.count() / 2);
}
