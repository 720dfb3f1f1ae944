//! Lines that show a slow model at work. They appear only if standard error is a terminal.

use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

/// All lines are drawn through this, so that none overwrites another.
pub(super) static LINES: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// It is wiped when it is dropped.
pub struct Progress(ProgressBar);

impl Progress {
    /// A line that says what is being done, and for how long.
    pub fn start(doing: &'static str) -> Self {
        let style = ProgressStyle::with_template("{spinner} {prefix} ({elapsed}) {msg}");
        let line = ProgressBar::hidden()
            .with_style(style.expect("the template is valid"))
            .with_prefix(doing)
            .with_finish(ProgressFinish::AndClear);
        let line = LINES.add(line);
        if !line.is_hidden() {
            line.enable_steady_tick(Duration::from_millis(200));
        }
        Self(line)
    }

    /// Replaces the end of the line.
    pub fn show(&self, detail: String) {
        self.0.set_message(detail);
    }
}
