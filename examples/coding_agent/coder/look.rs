//! The steps that only read, and so need no approval.

use pocketflow::prelude::*;
use pocketflow_examples::tools::{self, Call, Folder};

use crate::coder::work::Work;

/// Also lists the folder, since a model that sees no file makes up its names.
pub struct ReadRules(pub Folder);

#[node]
impl ReadRules {
    /// It is read as the model would read it, so a link cannot bring in a file from outside.
    fn exec(&self, cx: &NodeContext) -> (String, String) {
        let mut listing = self.0.clone();
        listing.max_output /= 4;
        let rules = self
            .0
            .read("AGENTS.md", 1..=usize::MAX)
            .unwrap_or_else(|error| {
                if self.0.root().join("AGENTS.md").symlink_metadata().is_ok() {
                    cx.emit(format!("note: going on without the rules: {error}"));
                }
                String::new()
            });
        (
            rules,
            listing.list("").unwrap_or_else(|error| error.to_string()),
        )
    }

    fn post(work: &mut Work, found: (String, String)) {
        (work.rules, work.files) = found;
    }
}

#[derive(Clone)]
pub struct Look(pub Folder);

#[node(blocking, timeout = "30s", keep_going)]
impl Look {
    fn prep(work: &Work) -> Call {
        Call {
            tool: work.tool.clone(),
            arguments: work.arguments.to_string(),
        }
    }

    fn exec(&self, call: &Call, cx: &NodeContext) -> Result<String, String> {
        self.0.run(call, cx)
    }

    fn post(work: &mut Work, output: Result<String, pocketflow::Error>, cx: &NodeContext) {
        // Until something changes, the same look would show nothing new.
        work.repeats.add(work.call());
        work.record(output.map_err(|error| tools::failure(&error)), cx);
    }
}
