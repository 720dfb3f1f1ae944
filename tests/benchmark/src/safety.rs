//! What safe defaults cost, against `repeatable` and against the last release.

use anyhow::Result;

use crate::both_builds::{Build, Builds};
use crate::folders;
use crate::report::Row;
use crate::sample::medians;

pub fn measure() -> Result<Vec<Row>> {
    let Builds {
        checkout: new,
        release: old,
    } = &Builds::new()?;
    Ok(vec![
        ratio(
            "A durable batch of 10,000 items of 10 ms, against the same as `repeatable`",
            [(new, "saved batch"), (new, "repeatable batch")],
            2.0,
        )?,
        ratio(
            "Resuming a run with a 1 MB state, against the release",
            [(new, "resumes"), (old, "resumes")],
            1.25,
        )?,
        ratio(
            "A plain run's steps, against the release",
            [(new, "steps"), (old, "steps")],
            1.1,
        )?,
        ratio(
            "A plain run's steps with an observer, against the release",
            [(new, "observed steps"), (old, "observed steps")],
            1.1,
        )?,
        ratio(
            "A plain run's items, against the release",
            [(new, "items"), (old, "items")],
            1.1,
        )?,
    ])
}

/// Each contender is a program, and the name of its work.
fn ratio(work: &str, contenders: [(&Build, &str); 2], limit: f64) -> Result<Row> {
    let seconds = medians(2, |contender| {
        let ((program, work), store) = (contenders[contender], folders::on_disk()?);
        program.run(work, store.path(), 0).map(|[seconds]| seconds)
    })?;
    let ratio = seconds[0] / seconds[1];
    Ok(Row {
        work: work.into(),
        measured: format!("{ratio:.2}×: {:.3} s and {:.3} s", seconds[0], seconds[1]),
        target: format!("At most {limit}×"),
        met: ratio <= limit,
    })
}
