//! Starts or resumes a folder's run, and puts its questions to the user.

use std::sync::Arc;

use anyhow::{anyhow, bail};
use futures_util::FutureExt;
use pocketflow::{Durable, ErrorKind, EventKind, Outcome, Status, prelude::*};
use pocketflow_examples::{llm::Llm, terminal};
use serde::Deserialize;

use crate::coder::approval::{Answer, Request};
use crate::coder::cli::Args;
use crate::coder::console::{self, Console};
use crate::coder::work::{Ending, Work};
use crate::coder::{coding_agent, store};

const SAVED: &str = "the work so far is saved, and --resume goes on with it";

/// Gives the model's report. The run stops, ready to resume, when `interrupt` finishes.
pub async fn run(
    args: &Args,
    llm: &Llm,
    console: Arc<dyn Console>,
    interrupt: impl Future<Output: Sized> + Send,
) -> anyhow::Result<String> {
    let setup = args.setup()?;
    let root = setup.folder.root();
    let store = store::open(args.store.as_deref(), root)?;
    let runs = coding_agent(llm, &setup).durable(store, "coding_agent");
    // A folder has one run, so `--resume` needs no name for it.
    let id = &format!("{root:?}");
    let interrupt = interrupt.map(drop).shared();

    let mut drive = match &args.task {
        Some(task) => {
            make_way(&runs, id, args.discard).await?;
            runs.start(
                id,
                Work {
                    task: task.clone(),
                    ..Work::default()
                },
            )
        }
        None => runs.resume(id),
    };
    loop {
        let (screen, trace) = (Arc::clone(&console), args.options.trace);
        let watched = drive.cancel_on(interrupt.clone()).observe(move |event| {
            let line = match event.kind() {
                _ if trace => event.to_string(),
                EventKind::Output { value, .. } => value.as_str().unwrap_or_default().to_owned(),
                _ => return,
            };
            let _ = screen.show(&format!("{}\n", terminal::plain(&line)));
        });
        let question = match watched.await.map_err(explain)? {
            Outcome::Paused { mut questions, .. } => questions.remove(0),
            Outcome::Finished { state, action, .. } => return finish(state, action, &*console),
        };
        let request = Request::deserialize(&question.value)?;
        console.show(&request.shown())?;
        let answer = if args.yes {
            Answer::Yes
        } else {
            console.show(&request.prompt())?;
            let line = tokio::select! {
                biased;
                () = interrupt.clone() => String::new(),
                line = console::next_line(Arc::clone(&console)) => line?,
            };
            let Some(answer) = Answer::read(&line) else {
                console.show("\n")?;
                bail!("there was no answer, so that was not approved; {SAVED}");
            };
            answer
        };
        drive = runs.answer(id, &question.id, answer);
    }
}

fn finish(work: Work, ending: Ending, console: &dyn Console) -> anyhow::Result<String> {
    if work.patched.is_empty() {
        console.show("note: no file was patched\n")?;
    }
    for file in &work.patched {
        console.show(&format!("note: {file:?} was patched\n"))?;
    }
    match ending {
        Ending::Done => Ok(work.report),
        Ending::Stuck => {
            bail!("the model keeps repeating a useless call, so the task is not done")
        }
        Ending::OutOfTurns => bail!("the task is not done after {} turns", work.turns),
    }
}

/// Removes the folder's last run, unless that would lose work unasked.
async fn make_way(runs: &Durable<Work, Ending>, id: &str, discard: bool) -> anyhow::Result<()> {
    match runs.status(id).await {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Ok(status) if !discard && !matches!(status, Status::Finished | Status::Running) => {
            bail!("this folder has an unfinished task; go on with --resume, or add --discard")
        }
        _ => runs.delete(id).await.map_err(explain),
    }
}

fn explain(error: pocketflow::Error) -> anyhow::Error {
    let message = terminal::plain(&error.to_string());
    match error.kind() {
        ErrorKind::NotFound => anyhow!("this folder has no task to resume"),
        ErrorKind::Busy => anyhow!("another agent is working in this folder"),
        ErrorKind::Cancelled => anyhow!("interrupted; {SAVED}"),
        ErrorKind::Failed | ErrorKind::TimedOut => anyhow!("{message}; {SAVED}"),
        _ => anyhow!(message),
    }
}
