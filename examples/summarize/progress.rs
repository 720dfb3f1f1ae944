//! Progress bars on standard error, which are drawn only on a terminal.

use std::{io, mem};

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use pocketflow::{Event, EventKind};

/// One bar counts the files, if there are several, and one the parts of a long file.
#[derive(Default)]
pub struct Progress {
    bars: MultiProgress,
    pub files: Option<ProgressBar>,
    pub parts: Option<ProgressBar>,
    shown: bool,
}

impl Progress {
    pub fn update(&mut self, event: &Event) {
        match *event.kind() {
            EventKind::Progress { done, total, .. } if total > 1 => {
                if event.path() == "EachFile" {
                    self.count_files(done, total);
                } else {
                    self.parts
                        .get_or_insert_with(|| self.bars.add(new_bar(total, "parts")))
                        .set_position(done as u64);
                }
            }
            // A batch's items are no steps, so this is the end of the batch itself.
            EventKind::Finished { .. } | EventKind::Failed { .. } => self.parts = None,
            EventKind::Ended => (self.files, self.parts) = (None, None),
            _ => {}
        }
        for bar in self.files.iter().chain(&self.parts) {
            bar.force_draw();
            self.shown = true;
        }
    }

    pub fn count_files(&mut self, done: usize, total: usize) {
        if total > 1 {
            self.files
                .get_or_insert_with(|| self.bars.add(new_bar(total, "files")))
                .set_position(done as u64);
            self.shown = true;
        }
    }

    /// Makes room for text, until the next update.
    pub fn hide(&mut self) -> io::Result<()> {
        if mem::take(&mut self.shown) {
            self.bars.clear()?;
        }
        Ok(())
    }
}

fn new_bar(total: usize, unit: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {prefix}")
        .expect("the template is valid");
    ProgressBar::with_draw_target(Some(total as u64), ProgressDrawTarget::hidden())
        .with_style(style)
        .with_prefix(unit)
        .with_finish(ProgressFinish::AndClear)
}
