//! Runs a task through its example's flow, with that example's default limits.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::{fs, future, io};

use anyhow::{Context, ensure};
use clap::Parser;
use pocketflow::{Action, EventKind, Node};
use pocketflow_examples::llm::{Llm, MiniLm};
use pocketflow_examples::patterns::extract::{Extraction, extract};
use pocketflow_examples::patterns::{rag, react, tool_use};
use pocketflow_examples::terminal;
use pocketflow_examples::tools::Folder;
use tempfile::TempDir;

use crate::coder::{cli::Args, console::Console, program};
use crate::contact::Contact;
use crate::task::{Example, Task};

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/data");

pub struct Bench {
    llm: Llm,
    embedder: Arc<MiniLm>,
    scratch: TempDir,
    trace: bool,
}

impl Bench {
    pub fn new(llm: Llm, trace: bool) -> io::Result<Self> {
        Ok(Self {
            llm,
            embedder: Arc::default(),
            scratch: TempDir::new()?,
            trace,
        })
    }

    /// Gives what is to be judged. It fails wherever the example would exit with 1.
    pub async fn run(&self, task: &Task) -> anyhow::Result<String> {
        let (llm, input, folder) = (self.llm.clone(), &task.input, Folder::open(DATA)?);
        match task.example {
            Example::ToolUse => {
                let flow = tool_use::tool_use(llm, folder, tool_use::Limits::default());
                let (job, outcome) = self.finish(flow, tool_use::Job::new(input)).await?;
                ensure!(
                    outcome == tool_use::Outcome::Verified,
                    "it used no tool's output"
                );
                job.result.context("there is no result")
            }
            Example::React => {
                let flow = react::react(llm, folder, 6);
                let (inquiry, _) = self.finish(flow, react::Inquiry::new(input)).await?;
                inquiry.answer.context("it ran out of iterations")
            }
            Example::Extract => {
                let (done, _) = self
                    .finish(extract::<Contact>(llm, 3), Extraction::new(input))
                    .await?;
                let reasons = Vec::from_iter(done.misfits.iter().map(|misfit| &misfit.reason));
                let contact = done
                    .value
                    .with_context(|| format!("no reply fitted: {reasons:?}"))?;
                let [email, phone] =
                    [contact.email, contact.phone].map(|field| field.unwrap_or("null".into()));
                Ok(format!("{}; {email}; {phone}", contact.name))
            }
            Example::Rag => {
                let flow = rag::rag(llm, self.embedder.clone(), 3);
                let inquiry = rag::Inquiry::new(input, DATA, self.scratch.path().join("index"));
                Ok(self.finish(flow, inquiry).await?.0.answer)
            }
            Example::CodingAgent => self.code(task).await,
        }
    }

    async fn finish<S: Send, A: Action>(
        &self,
        flow: impl Node<S, A>,
        mut state: S,
    ) -> anyhow::Result<(S, A)> {
        let trace = self.trace;
        let run = flow.run(&mut state).observe(move |event| {
            if trace && matches!(event.kind(), EventKind::Output { .. }) {
                terminal::note(&event.to_string());
            }
        });
        let action = run.await?;
        Ok((state, action))
    }

    /// Gives the project's files afterwards, each after its name in brackets.
    async fn code(&self, task: &Task) -> anyhow::Result<String> {
        let project = TempDir::new()?;
        for (name, text) in &task.files {
            fs::write(project.path().join(name), text)?;
        }
        let dir = project
            .path()
            .to_str()
            .context("the temporary folder's name is not UTF-8")?;
        // Eight turns are plenty for these tasks, and bound the time that a lost model takes.
        let mut args = Args::try_parse_from([
            "coding_agent",
            "--max-turns",
            "8",
            "--dir",
            dir,
            &task.input,
        ])?;
        args.store = Some(self.scratch.path().join("runs.db"));
        let mut llm = self.llm.clone();
        llm.settings.max_tokens = args.options.max_tokens as usize;
        let reviewer = Arc::new(Reviewer {
            trace: self.trace,
            asked: Mutex::default(),
        });
        program::run(&args, &llm, reviewer, future::pending::<()>()).await?;
        contents(project.path())
    }
}

fn contents(project: &Path) -> anyhow::Result<String> {
    let file = |name| {
        Ok(format!(
            "[{name}]\n{}",
            fs::read_to_string(project.join(name))?
        ))
    };
    Folder::open(project)?.list("")?.lines().map(file).collect()
}

/// Approves patches, which cannot leave the project. It refuses commands, which can.
struct Reviewer {
    trace: bool,
    asked: Mutex<String>,
}

impl Console for Reviewer {
    fn show(&self, text: &str) -> io::Result<()> {
        if self.trace {
            terminal::note(text.trim_end());
        }
        *self.asked.lock().unwrap() = text.to_owned();
        Ok(())
    }

    fn read_line(&self) -> io::Result<String> {
        let asked = self.asked.lock().unwrap();
        let is_patch = asked.starts_with("Patch ") || asked.starts_with("Create ");
        Ok(if is_patch {
            "y\n"
        } else {
            "no commands here; use the other tools\n"
        }
        .into())
    }
}
