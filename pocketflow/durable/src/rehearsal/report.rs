//! What a rehearsal has found.

use std::fmt;

/// How many lines of each list it displays.
const SHOWN: usize = 15;

/// What a [`Rehearsal`](crate::Rehearsal) has found. It displays as a few lines, for a failed test to show.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    pub(super) faults: Vec<Fault>,
    pub(super) untaken_edges: Vec<String>,
    /// How the run ends with nothing in its way, and after how many saves.
    pub(super) clean_end: String,
    pub(super) saves: usize,
    pub(super) crashes: usize,
    /// Each thing that was made to happen, and how the run then ends.
    pub(super) endings: Vec<(String, String)>,
    /// The seed, if not every save and variation was tried.
    pub(super) sampled_from: Option<u64>,
}

/// Something that would go wrong in production.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// The step or item whose save the run crashed at. If it takes no crash, it is where the run went
    /// wrong. It is empty for a fault of the first state.
    pub path: String,
    /// What goes wrong, with the first field that differs, and what to look for.
    pub message: String,
}

impl Report {
    /// Each fault once, at the first crash that shows it.
    pub fn faults(&self) -> &[Fault] {
        &self.faults
    }

    /// The edges that no run took, as text such as `review - "retry" >> write`.
    pub fn untaken_edges(&self) -> &[String] {
        &self.untaken_edges
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

fn list(f: &mut fmt::Formatter<'_>, heading: &str, lines: &[impl fmt::Display]) -> fmt::Result {
    if !lines.is_empty() {
        write!(f, "\n\n{heading}")?;
    }
    (lines.iter().take(SHOWN)).try_for_each(|line| write!(f, "\n  {line}"))?;
    match lines.len().saturating_sub(SHOWN) {
        0 => Ok(()),
        more => write!(f, "\n  and {more} more"),
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            clean_end,
            saves,
            crashes,
            ..
        } = self;
        write!(
            f,
            "The run {clean_end}. Saves: {saves}. Crashes: {crashes}. Faults: {}.",
            self.faults.len()
        )?;
        if let Some(seed) = self.sampled_from {
            write!(
                f,
                "\nIt is long, so only a sample was tried, from the seed {seed}."
            )?;
        }
        list(f, "Faults:", &self.faults)?;
        let causes = self
            .endings
            .iter()
            .take(SHOWN)
            .map(|(cause, _)| cause.chars().count());
        let width = causes.max().unwrap_or(0);
        let rows = self
            .endings
            .iter()
            .map(|(cause, end)| format!("{cause:width$}  {end}"));
        list(
            f,
            &format!("  {:width$}  The run", "If"),
            &Vec::from_iter(rows),
        )?;
        list(f, "No run took:", &self.untaken_edges)
    }
}
