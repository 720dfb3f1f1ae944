//! The requests that `pocketflow.submit` takes.
//!
//! A request is `pocketflow`, its format's version, a checksum of the rest, each blob, and then JSON,
//! with a dot after each but the last. Blobs and JSON are in Base64, so that no driver or encoding
//! can change them. The JSON has the lists that `write_runs` would get for a new run, and any signal.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use pocketflow_core::base::Key;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::batch::Batch;
use super::fields::escaped;
use super::job::{Action, Job};
use super::rows::delivery_text;
use super::steps::Tip;
use super::turn::create;
use crate::backend::{NewRun, Submission};
use crate::rules::limits::{MAX_QUEUED_SIGNALS, check_signal};
use crate::saved::Step;
use crate::store::fault::Fault;
use crate::store::gate::as_json;

const VERSION: u32 = 1;

/// Only tests have a `clock`.
pub(super) fn to_request(submission: Submission, clock: Option<i64>) -> Result<String, Fault> {
    let Submission { run, start, signal } = submission;
    let job = start.map(job_for);
    let mut batch = Batch::default();
    if let Some(job) = &job
        && let Action::Create { key, marks, .. } = &job.action
    {
        // The database fills in the key and the times.
        create(&run, job, (*key, None, marks, None), &mut batch, 0)?;
    }
    let (mut json, mut blobs) = batch.into_parts();
    (json["flow"], json["id"]) = (json!(*run.flow), json!(*run.id));
    (json["run"], json["clock"]) = (run.to_string().into(), clock.into());
    if let Some((signal, takers)) = signal {
        check_signal(&run, &signal)?;
        blobs.push(signal.value.into_bytes().into());
        json["signal"] = json!({
            "name": as_json(&signal.name),
            "value": blobs.len(),
            "once": signal.once,
            "delivery": signal.once.as_ref().map(|once| delivery_text(&signal.name, once)),
            "takers": takers,
            "most_queued": MAX_QUEUED_SIGNALS,
        });
    }
    blobs.push(escaped(json).to_string().into_bytes().into());
    let body = Vec::from_iter(blobs.iter().map(|blob| STANDARD.encode(blob))).join(".");
    let checksum = Sha256::digest(&body);
    let checksum = String::from_iter(checksum.iter().map(|byte| format!("{byte:02x}")));
    Ok(format!("pocketflow.{VERSION}.{checksum}.{body}"))
}

fn job_for(new: NewRun) -> Job {
    let mut job = Job::new(Action::Create {
        key: Key::default(),
        driver: None,
        marks: new.marks,
        first_signal: None,
    });
    let step = Step::start(new.stage, new.state.bytes);
    (job.rows.steps).push(Tip::at(0).advance(step, new.state.version));
    job
}
