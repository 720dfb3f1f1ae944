//! The cost of a page of `find`, in a small store and a large one.

use std::time::{Instant, SystemTime};

use anyhow::{Result, ensure};
use pocketflow::{__private::open_with_clock, Durable, Find, RunInfo, Status, Store};

use super::TOLERANCE;
use super::sleepers::{COMMON, RARE, SLEEP, Sleepers};
use super::waits::{self, Wait};
use crate::report::Row;
use crate::sample::column_medians;

const PAGE: usize = 50;
const TRIES: usize = 21;

struct Page {
    name: &'static str,
    filter: fn(Find<Wait>) -> Find<Wait>,
    /// What must hold of each run on it, or `None` if it must be empty.
    holds: Option<fn(&RunInfo) -> bool>,
}

const BY_STATUS: [Page; 3] = [
    Page {
        name: "common",
        filter: Find::paused,
        holds: Some(|run| matches!(run.status, Status::Paused { .. })),
    },
    Page {
        name: "rare",
        filter: Find::finished,
        holds: Some(|run| matches!(run.status, Status::Finished)),
    },
    Page {
        name: "absent",
        filter: Find::ready,
        holds: None,
    },
];

const BY_TAG: [Page; 2] = [
    Page {
        name: "common",
        filter: |find| find.tag(COMMON.0, COMMON.1),
        holds: Some(|run| run.tags[COMMON.0] == COMMON.1),
    },
    Page {
        name: "rare",
        filter: |find| find.tag(RARE.0, RARE.1),
        holds: Some(|run| run.tags[RARE.0] == RARE.1),
    },
];

const WHEN_DUE: [Page; 2] = [
    Page {
        name: "`ready`",
        filter: Find::ready,
        holds: Some(|run| matches!(run.status, Status::Ready)),
    },
    Page {
        name: "`paused`",
        filter: Find::paused,
        holds: None,
    },
];

pub async fn measure(stores: [&Sleepers; 2]) -> Result<Vec<Row>> {
    let [few, many] = stores.map(|store| Store::open(store.path()).map(waits::on));
    let asleep = [few?, many?];
    // A run that is due counts as ready, though nothing has been written to it.
    let later = || SystemTime::now() + 2 * SLEEP;
    let [few, many] = stores.map(|store| open_with_clock(store.path(), later).map(waits::on));
    let due = [few?, many?];
    Ok(vec![
        row("by status", &BY_STATUS, &asleep).await?,
        row("by tag", &BY_TAG, &asleep).await?,
        row("by status, with every sleep due", &WHEN_DUE, &due).await?,
    ])
}

async fn row(how: &str, pages: &[Page], stores: &[Durable<Wait>; 2]) -> Result<Row> {
    let (mut figures, mut met) = (Vec::new(), true);
    for page in pages {
        let mut tries = Vec::new();
        for _ in 0..TRIES {
            tries.push([
                micros(page, &stores[0]).await?,
                micros(page, &stores[1]).await?,
            ]);
        }
        let [few, many] = column_medians(&tries);
        figures.push(format!("{}: {few:.0} µs and {many:.0} µs", page.name));
        met &= many <= TOLERANCE * few;
    }
    Ok(Row {
        work: format!("A page of `find` among 10,000 and 1,000,000 runs, {how}"),
        measured: figures.join("; "),
        target: "The same cost".into(),
        met,
    })
}

async fn micros(page: &Page, runs: &Durable<Wait>) -> Result<f64> {
    let started = Instant::now();
    let found = (page.filter)(runs.find()).limit(PAGE).await?;
    let micros = started.elapsed().as_secs_f64() * 1e6;
    let is_right = match page.holds {
        Some(holds) => found.len() == PAGE && found.iter().all(holds),
        None => found.is_empty(),
    };
    ensure!(is_right, "the {} page has the wrong runs", page.name);
    Ok(micros)
}
