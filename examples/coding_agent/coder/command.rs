//! `run_command`: a gate, then the command, at most once for each approval.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use pocketflow::prelude::*;
use pocketflow_examples::tools::{clip, failure};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::coder::approval::{Answer, Request};
use crate::coder::shell;
use crate::coder::work::{Setup, Work};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    /// A command for sh. It gets no input, and is stopped if it is slow
    command: String,
}

pub fn run_command(setup: &Setup) -> impl Node<Work> + use<> {
    let permit = Permit::default();
    let approve = Approve(permit.clone());
    let run = Run(permit, setup.clone());
    flow! {
        approve - "approved" >> run;
        approve - "refused" >> return;
    }
}

/// Leave to start one command. It is kept out of the state on purpose: a resumed run repeats the
/// step that was in flight, and that step must then find no permit.
type Permit = Arc<AtomicBool>;

fn command(work: &Work) -> serde_json::Result<String> {
    Ok(Arguments::deserialize(&work.arguments)?.command)
}

#[derive(Action)]
enum Verdict {
    Approved,
    Refused,
}

struct Approve(Permit);

#[node(ask)]
impl Approve {
    fn prep(work: &Work) -> Result<Request, serde_json::Error> {
        Ok(Request {
            question: "Run this command".into(),
            body: command(work)?,
        })
    }

    fn post(&self, work: &mut Work, answer: Answer, cx: &NodeContext) -> Verdict {
        if let Answer::No(reason) = answer {
            work.record(Err(reason), cx);
            return Verdict::Refused;
        }
        self.0.store(true, Ordering::SeqCst);
        Verdict::Approved
    }
}

struct Run(Permit, Setup);

#[node(keep_going)]
impl Run {
    fn prep(work: &Work) -> Result<String, serde_json::Error> {
        command(work)
    }

    async fn exec(&self, command: &str) -> Result<String, String> {
        let Self(permit, setup) = self;
        if !permit.swap(false, Ordering::SeqCst) {
            return Err(format!(
                "this command was interrupted, and was not run again. It may have done all, some \
                 or none of its work, so check before repeating it: {}",
                clip(command, 300)
            ));
        }
        let folder = &setup.folder;
        shell::run(
            command,
            folder.root(),
            setup.command_timeout,
            folder.max_output,
        )
        .await
        .map_err(|error| format!("cannot run the command: {error}"))
    }

    fn post(work: &mut Work, output: Result<String, pocketflow::Error>, cx: &NodeContext) {
        let (call, has_failed) = (
            work.call(),
            output
                .as_ref()
                .is_ok_and(|output| !output.starts_with("exit status: 0")),
        );
        work.record_change(output.map_err(|error| failure(&error)), cx);
        if has_failed {
            work.repeats.add(call);
        }
    }
}
