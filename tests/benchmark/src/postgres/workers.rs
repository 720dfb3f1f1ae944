//! One worker against three, on queued runs whose steps wait.

use anyhow::Result;

use super::server::Server;
use crate::both_builds::Builds;
use crate::report::Row;

pub fn measure(server: &Server, builds: &Builds) -> Result<Row> {
    let [[one, three], [old_one, old_three]] = builds.medians(3, |build| {
        let rate = |workers| build.run("workers", server.fresh_database()?, workers);
        let ([one], [three]) = (rate(1)?, rate(3)?);
        Ok([one, three])
    })?;
    Ok(Row {
        work: "Three workers on Postgres against one, on runs that wait".into(),
        measured: format!(
            "{:.2}×: {three:.0} runs/s against {one:.0}. The release: {:.2}×, {old_three:.0} against {old_one:.0}",
            three / one,
            old_three / old_one
        ),
        target: "At least 2.5×".into(),
        met: three >= 2.5 * one,
    })
}
