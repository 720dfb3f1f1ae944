//! The flow that `--resume` saves, crashed at each of its saves.

use pocketflow::Rehearsal;

use super::{GOOD, REPETITIVE, Scripted};
use crate::job::Document;
use crate::split::PART_TOKENS;
use crate::summary_flow;

#[tokio::test]
async fn no_crash_changes_a_summary() {
    for (reply, end, untaken) in [(GOOD, "summarized", 2), (REPETITIVE, "gave_up", 1)] {
        let model = Scripted::with(move |_, _| Ok(reply.to_owned()));
        let document = Document::new("a".into(), "word ".repeat(3 * PART_TOKENS), 20, 2);
        let report = Rehearsal::new(|| summary_flow(model.clone()), document)
            .await
            .unwrap();
        let end = format!("The run finishes with {end:?}.");
        assert!(report.faults().is_empty(), "{report}");
        assert!(report.to_string().starts_with(&end), "{report}");
        // Each reply leaves only the edges of `check` that the other takes.
        assert_eq!(report.untaken_edges().len(), untaken, "{report}");
    }
}
