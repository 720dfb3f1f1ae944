//! What ten times the size costs, in this checkout and in the last release.

use std::ffi::OsString;

use anyhow::Result;
use tempfile::TempDir;

use crate::both_builds::Builds;
use crate::folders;
use crate::report::Row;

/// An empty store: its folder or URL, and any folder to remove afterwards.
pub type Place = (OsString, Option<TempDir>);

pub fn measure() -> Result<Vec<Row>> {
    let builds = Builds::new()?;
    let growth = Growth {
        builds: &builds,
        store: "SQLite",
        fresh: &|| folders::on_disk().map(|folder| (folder.path().into(), Some(folder))),
    };
    let mut rows = growth.of_store()?;
    for (work, inputs) in [
        ("playback", "different"),
        ("playback of equal inputs", "equal"),
    ] {
        let [replay, reuse] =
            ["Replay", "Reuse"].map(|mode| format!("{mode} of calls with {inputs} inputs, CPU"));
        let figures = [(&*replay, Some(12.0)), (&*reuse, Some(12.0))];
        rows.extend(growth.rows(work, 20_000, 3, figures)?);
    }
    Ok(rows)
}

pub struct Growth<'a> {
    pub builds: &'a Builds,
    pub store: &'a str,
    pub fresh: &'a dyn Fn() -> Result<Place>,
}

impl Growth<'_> {
    pub fn of_store(&self) -> Result<Vec<Row>> {
        let at_once = [
            ("Gates answered at once, CPU", Some(15.0)),
            ("Gates answered at once, elapsed", None),
        ];
        let in_turn = [
            ("Gates answered in turn, CPU", Some(15.0)),
            ("Gates answered in turn, elapsed", None),
        ];
        let pages = [
            ("An empty page by a common tag and a status", Some(2.0)),
            ("An empty page by a common tag and another", Some(2.0)),
            ("An empty page by a common status and an age", Some(2.0)),
        ];
        let mut rows = self.rows("gates at once", 100, 3, at_once)?;
        rows.extend(self.rows("gates in turn", 100, 1, in_turn)?);
        rows.extend(self.rows("state_at", 1_000, 1, [("`state_at`", Some(2.0))])?);
        rows.extend(self.rows("find", 5_000, 1, pages)?);
        for row in &mut rows {
            row.work = format!("{}, on {}", row.work, self.store);
        }
        for runs in [1, 256] {
            let [[new], [old]] = self.figures("saved steps", runs, 3)?;
            rows.push(Row {
                work: format!(
                    "Steps of {runs} at once on {}, against the release",
                    self.store
                ),
                measured: format!("{:.2}×: {new:.0} steps/s against {old:.0}", new / old),
                target: String::new(),
                met: true,
            });
        }
        Ok(rows)
    }

    fn figures<const N: usize>(
        &self,
        work: &str,
        size: usize,
        rounds: usize,
    ) -> Result<[[f64; N]; 2]> {
        self.builds.medians(rounds, |build| {
            let (place, _folder) = (self.fresh)()?;
            build.run(work, place, size)
        })
    }

    /// A row for each of the work's figures, which has a name and perhaps a limit on its growth.
    fn rows<const N: usize>(
        &self,
        work: &str,
        size: usize,
        rounds: usize,
        figures: [(&str, Option<f64>); N],
    ) -> Result<Vec<Row>> {
        let [small, large] = [
            self.figures::<N>(work, size, rounds)?,
            self.figures(work, size * 10, rounds)?,
        ];
        let row = |(at, (name, limit)): (usize, (&str, Option<f64>))| {
            let [new, old] = [0, 1].map(|build| {
                let (small, large) = (small[build][at] * 1e3, large[build][at] * 1e3);
                format!("{:.1}×: {small:.2} ms and {large:.2} ms", large / small)
            });
            Row {
                work: format!("{name}, {size} and {}", size * 10),
                measured: format!("{new}. The release: {old}"),
                target: limit.map_or(String::new(), |limit| format!("At most {limit}×")),
                met: limit.is_none_or(|limit| large[0][at] <= limit * small[0][at]),
            }
        };
        Ok(figures.into_iter().enumerate().map(row).collect())
    }
}
