//! Lines that show a slow model at work. They appear only if standard error is a terminal.

use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

/// All lines are drawn through this, so that none overwrites another.
pub(super) static LINES: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

pub(super) fn line(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let line = ProgressBar::hidden().with_style(style);
    LINES.add(line.with_finish(ProgressFinish::AndClear))
}

/// It is wiped when it is dropped.
pub struct Progress(ProgressBar);

impl Progress {
    /// A line that says what is being done, and for how long.
    pub fn start(doing: &'static str) -> Self {
        let line = line("{spinner} {prefix} ({elapsed}) {msg}").with_prefix(doing);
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
