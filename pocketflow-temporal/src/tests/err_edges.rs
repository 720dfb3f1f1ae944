//! An `Err` edge that ends a step while its other items are in flight.

use pocketflow::__private::remote::remote;
use pocketflow::Error;
use pocketflow::prelude::*;
use serde_json::json;

use super::simulation::Simulation;
use crate::message::Id;
use crate::record::{End, Record};

struct Fails;

#[node(batch, checkpoint, concurrency = 3)]
impl Fails {
    fn prep(_: &Vec<String>) -> [u8; 3] {
        [0, 1, 2]
    }

    async fn exec(item: &u8) -> Result<(), &'static str> {
        (*item == 2).then_some(()).ok_or("down")
    }
}

fn report(log: &mut Vec<String>, error: Error) {
    log.push(error.path().to_owned());
}

/// Lets all three items work, and then hands in their reports with that of the second one first.
async fn with_late_reports(flow: impl Node<Vec<String>> + 'static) -> Simulation {
    let mut simulation =
        Simulation::new(remote(flow), Record::new(Id::random(), (&json!([])).into()));
    simulation.hand_out();
    simulation.finish(0).await;
    simulation.hand_out();
    let mut reports = Vec::new();
    for place in [1, 0, 2] {
        reports.push((simulation.in_flight[place].0, simulation.work(place).await));
    }
    simulation.in_flight.clear();
    for (key, report) in reports {
        simulation.schedule.take_back(key, Some(&report), || true);
    }
    assert!(simulation.schedule.record.own_frame().results.is_empty());
    simulation.run().await;
    assert!(matches!(simulation.schedule.record.end, Some(End::Done(_))));
    simulation
}

#[tokio::test]
async fn reports_of_a_step_that_has_taken_its_err_edge_change_nothing() {
    let simulation = with_late_reports(flow! { Fails - Err >> report }).await;
    assert_eq!(simulation.state(), json!(["Fails[1]"]));
    with_late_reports(flow! { Fails - Err >> return }).await;
}
