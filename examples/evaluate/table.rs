//! What became of each recording, as a table.

use std::path::Path;

use pocketflow::Action;
use pocketflow_examples::terminal::plain;

#[derive(Action, Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Same,
    Changed,
    Drifted,
    EndsWaiting,
    Damaged,
    Failed,
    Interrupted,
    NotRun,
}

impl Verdict {
    /// Whether the run went as far as its recording allows.
    pub fn is_finding(self) -> bool {
        matches!(
            self,
            Self::Same | Self::Changed | Self::Drifted | Self::EndsWaiting
        )
    }
}

pub struct Row {
    name: String,
    details: String,
    pub verdict: Verdict,
    /// What the old run and the new one spent, if the new one finished.
    pub tokens: Option<(u64, u64)>,
    /// What the live calls spent.
    pub paid: u64,
}

impl Row {
    pub fn new(file: &Path, verdict: Verdict, details: impl ToString) -> Self {
        Self {
            name: name(file),
            details: plain(&details.to_string()),
            verdict,
            tokens: None,
            paid: 0,
        }
    }
}

/// It is one line, so that it cannot pass for another row.
pub fn name(file: &Path) -> String {
    plain(&file.file_name().unwrap_or_default().to_string_lossy()).replace(['\n', '\t'], " ")
}

pub fn of(rows: &[Row]) -> String {
    let widths = rows.iter().map(|row| row.name.chars().count());
    let width = widths.fold(9, usize::max);
    let line = |name: &str, result: &str, [old, new, paid]: [String; 3]| {
        format!("{name:width$}  {result:12}  {old:>10}  {new:>10}  {paid:>8}\n")
    };
    let headings = ["Old tokens", "New tokens", "Paid now"].map(String::from);
    let mut table = line("Recording", "Result", headings);
    let mut totals = [0_u64; 3];
    for row in rows {
        let (old, new) = row.tokens.unzip();
        let amounts = [old, new, Some(row.paid)];
        for (total, amount) in totals.iter_mut().zip(amounts) {
            *total = total.saturating_add(amount.unwrap_or(0));
        }
        let cells = amounts.map(|amount| amount.map_or("-".into(), |it| it.to_string()));
        table += &line(&row.name, &row.verdict.label().replace('_', " "), cells);
        table.extend(row.details.lines().map(|detail| format!("    {detail}\n")));
    }
    let same = rows.iter().filter(|row| row.verdict == Verdict::Same);
    let same = format!("{}/{} same", same.count(), rows.len());
    table + &line("Total", &same, totals.map(|it| it.to_string()))
}
