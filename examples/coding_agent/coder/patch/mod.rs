//! `patch_file`: a sub-flow that reads, validates, asks and applies.

mod closest;
mod edit;
mod file;

use std::path::PathBuf;

use anyhow::{bail, ensure};
use pocketflow::prelude::*;
use pocketflow_examples::tools::{Folder, clip, failure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::coder::approval::{Answer, Request};
use crate::coder::work::Work;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    /// The file, as list_files names it
    path: String,
    /// Text that is in the file exactly once, without line numbers. Empty for a new file
    old_text: String,
    /// The text to put in its place
    new_text: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Patch {
    arguments: Arguments,
    /// Where the path really leads, from the folder.
    target: PathBuf,
    /// `None` if there was no file.
    before: Option<String>,
    after: String,
    refusal: Option<String>,
}

pub struct PatchFile(pub Folder);

#[node(checkpoint, keep_going)]
impl PatchFile {
    fn prep(work: &Work) -> Result<Patch, serde_json::Error> {
        Ok(Patch {
            arguments: Arguments::deserialize(&work.arguments)?,
            ..Patch::default()
        })
    }

    fn flow(&self) -> impl Node<Patch> + use<> {
        let (read, approve, apply) = (Read(self.0.clone()), Approve, Apply(self.0.clone()));
        flow! {
            read >> validate >> approve;
            approve - "approved" >> apply;
            approve - "refused" >> return;
        }
    }

    fn post(
        &self,
        work: &mut Work,
        patch: Patch,
        ending: Result<(), pocketflow::Error>,
        cx: &NodeContext,
    ) {
        let problem = match (ending, patch.refusal) {
            (Err(error), _) => clip(&failure(&error), self.0.max_output),
            (Ok(()), Some(refusal)) => refusal,
            (Ok(()), None) => {
                work.patched.insert(patch.target.clone());
                return work.record_change(Ok(format!("patched {:?}", patch.target)), cx);
            }
        };
        work.record(Err(problem), cx);
    }
}

struct Read(Folder);

#[node]
impl Read {
    fn prep(patch: &Patch) -> &str {
        &patch.arguments.path
    }

    fn exec(&self, path: &str) -> anyhow::Result<(PathBuf, Option<String>)> {
        let real = self.0.resolve(path)?;
        let target = real.strip_prefix(self.0.root())?;
        // The state could not be saved.
        ensure!(target.to_str().is_some(), "the file's name is not UTF-8");
        Ok((target.to_owned(), file::read(&real)?))
    }

    fn post(patch: &mut Patch, found: (PathBuf, Option<String>)) {
        (patch.target, patch.before) = found;
    }
}

fn validate(patch: &mut Patch) -> anyhow::Result<()> {
    let Arguments {
        old_text, new_text, ..
    } = &patch.arguments;
    patch.after = match &patch.before {
        Some(before) => edit::replace(before, old_text, new_text)?,
        None if old_text.is_empty() => new_text.clone(),
        None => bail!("there is no such file; to create it, leave old_text empty"),
    };
    Ok(())
}

#[derive(Action)]
enum Verdict {
    Approved,
    Refused,
}

struct Approve;

#[node(ask)]
impl Approve {
    fn prep(patch: &Patch) -> Request {
        let verb = if patch.before.is_some() {
            "Patch"
        } else {
            "Create"
        };
        Request {
            question: format!("{verb} {:?}", patch.target),
            body: edit::diff(
                &patch.target,
                patch.before.as_deref().unwrap_or_default(),
                &patch.after,
            ),
        }
    }

    fn post(patch: &mut Patch, answer: Answer) -> Verdict {
        let Answer::No(reason) = answer else {
            return Verdict::Approved;
        };
        patch.refusal = Some(reason);
        Verdict::Refused
    }
}

struct Apply(Folder);

#[node]
impl Apply {
    fn prep(patch: &Patch) -> &Patch {
        patch
    }

    /// Safe to repeat, since it writes only over the very text that the diff was made from.
    fn exec(&self, patch: &Patch, cx: &NodeContext) -> anyhow::Result<()> {
        const CHANGED: &str = "the file changed after the diff was made; read it again";
        let real = self.0.resolve(&patch.arguments.path)?;
        ensure!(real == self.0.root().join(&patch.target), CHANGED);
        let now = file::read(&real)?;
        if now.as_ref() == Some(&patch.after) {
            cx.emit("    the file already has this patch");
            return Ok(());
        }
        ensure!(now == patch.before, CHANGED);
        file::write(&real, &patch.after, &cx.key())?;
        cx.emit(format!("    wrote {} bytes", patch.after.len()));
        Ok(())
    }
}
