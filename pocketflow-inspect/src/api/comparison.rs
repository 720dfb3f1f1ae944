//! What two runs did differently.

use pocketflow::Recording;
use serde_json::{Value, json};

use crate::http::Request;
use crate::json::tree;
use crate::problem::{Problem, shortened};
use crate::source::{RunName, Source};

const OUTPUTS_PER_PAGE: usize = 20;

/// The old run is the `other` of this flow, or else the recording in the body.
pub(super) fn with_other(
    source: &dyn Source,
    run: &RunName,
    request: &Request,
) -> Result<Value, Problem> {
    let recorded = |run: &RunName| {
        let recording = source.recording(run)?;
        let advice = "Only runs that are driven with `recorded()` can be compared.";
        match recording.drafts().is_empty() {
            true => Err(Problem::new(
                400,
                format!("the run {:?} has no recording", run.id),
                advice,
            )),
            false => Ok(recording),
        }
    };
    let old = match request.optional("other")? {
        Some(id) => recorded(&RunName { id, ..run.clone() })?,
        None => Recording::from_bytes(request.body.as_bytes()).map_err(|cause| {
            let advice =
                "Choose a file that `Recording::save` wrote, or one that was downloaded here.";
            Problem::new(400, format!("cannot load the recording: {cause}"), advice)
        })?,
    };
    let mut comparison = json!(old.compare(&recorded(run)?));
    for side in ["/parting/old", "/parting/new"] {
        if let Some(Value::String(did)) = comparison.pointer_mut(side) {
            *did = shortened(did);
        }
    }
    let from = request.optional("from")?.unwrap_or(0);
    let outputs = comparison["outputs"].take();
    let outputs = outputs.as_array().map_or(&[][..], Vec::as_slice);
    let shown = outputs
        .iter()
        .skip(from)
        .take(OUTPUTS_PER_PAGE)
        .map(|output| {
            let [old, new] = ["old", "new"].map(|side| tree(&output[side].to_string(), 0));
            json!({ "path": output["path"], "old": old, "new": new })
        });
    comparison["outputs"] = shown.collect();
    (comparison["from"], comparison["output_count"]) = (from.into(), outputs.len().into());
    Ok(comparison)
}
