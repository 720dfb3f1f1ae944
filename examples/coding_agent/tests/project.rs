//! A temporary project, a user and a model's script.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, future, io};

use clap::Parser;
use serde_json::{Value, json};

pub use super::scripted::Scripted;
use crate::coder::{cli::Args, console::Console, program};

/// The folder `project`, with the store beside it.
pub struct Project(tempfile::TempDir);

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        fs::create_dir(project.0.path().join("project")).unwrap();
        for (name, text) in files {
            fs::write(project.path(name), text).unwrap();
        }
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("project").join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn args(&self, more: &[&str]) -> Args {
        let dir = self.path("");
        let mut args =
            Args::parse_from([&["agent", "--dir", dir.to_str().unwrap()], more].concat());
        args.store.get_or_insert(self.0.path().join("runs.db"));
        args
    }

    /// The report, or the error's message.
    pub async fn run(
        &self,
        args: &[&str],
        model: &Scripted,
        user: &Arc<User>,
    ) -> Result<String, String> {
        program::run(
            &self.args(args),
            &model.llm(),
            user.clone(),
            future::pending::<()>(),
        )
        .await
        .map_err(|error| error.to_string())
    }

    /// What the model is told about one call, under `--yes`.
    pub async fn result_of(&self, call: Call) -> String {
        let model = model(&[call]);
        self.run(&["--yes", "Task"], &model, &User::typing(&[]))
            .await
            .unwrap();
        last_result(&model)
    }
}

type Typist = dyn FnMut() -> String + Send;

pub struct User {
    typist: Mutex<Box<Typist>>,
    screen: Mutex<String>,
    crash_on: Option<&'static str>,
}

impl User {
    /// Types these, and then ends the input.
    pub fn typing(lines: &'static [&'static str]) -> Arc<Self> {
        let mut lines = lines.iter();
        Self::with(move || lines.next().copied().unwrap_or_default().to_owned())
    }

    pub fn with(typist: impl FnMut() -> String + Send + 'static) -> Arc<Self> {
        Arc::new(Self {
            typist: Mutex::new(Box::new(typist)),
            screen: Mutex::default(),
            crash_on: None,
        })
    }

    /// Panics in the step that shows `text`, so that the step is never saved.
    pub fn crashing_on(text: &'static str) -> Arc<Self> {
        let user = Arc::into_inner(Self::typing(&[])).unwrap();
        Arc::new(Self {
            crash_on: Some(text),
            ..user
        })
    }

    pub fn screen(&self) -> String {
        self.screen.lock().unwrap().clone()
    }
}

impl Console for User {
    fn show(&self, text: &str) -> io::Result<()> {
        assert!(
            !self.crash_on.is_some_and(|cue| text.contains(cue)),
            "crash"
        );
        self.screen.lock().unwrap().push_str(text);
        Ok(())
    }

    fn read_line(&self) -> io::Result<String> {
        Ok(self.typist.lock().unwrap()())
    }
}

/// A tool's name and its arguments.
pub type Call = (&'static str, String);

pub fn command(command: &str) -> Call {
    ("run_command", json!({ "command": command }).to_string())
}

pub fn patch(path: &str, old: &str, new: &str) -> Call {
    (
        "patch_file",
        json!({ "path": path, "old_text": old, "new_text": new }).to_string(),
    )
}

pub fn read(path: &str) -> Call {
    ("read_file", json!({ "path": path }).to_string())
}

/// Like [`hasty_model`], but it reads each file before it first changes text there.
pub fn model(calls: &[Call]) -> Scripted {
    let mut careful: Vec<Call> = Vec::new();
    for call in calls {
        let arguments: Value = serde_json::from_str(&call.1).unwrap_or_default();
        if let (Some(path), Some(1..)) = (
            arguments["path"].as_str(),
            arguments["old_text"].as_str().map(str::len),
        ) && !careful
            .iter()
            .any(|(tool, it)| *tool == "read_file" && it.contains(&json!(path).to_string()))
        {
            careful.push(read(path));
        }
        careful.push(call.clone());
    }
    hasty_model(&careful)
}

/// Makes these calls, and then reports "Finished."
pub fn hasty_model(calls: &[Call]) -> Scripted {
    let replies = calls
        .iter()
        .flat_map(|(tool, arguments)| [*tool, arguments]);
    Scripted::new(&replies.chain(["done", "Finished."]).collect::<Vec<_>>())
}

pub fn last_prompt(model: &Scripted) -> String {
    let messages = model.requests().pop().unwrap().messages;
    messages.into_iter().map(|message| message.text).collect()
}

pub fn last_result(model: &Scripted) -> String {
    let prompt = last_prompt(model);
    let (_, rest) = prompt.rsplit_once("Result:\n").unwrap();
    rest.rsplit_once("\n\nWhich action?").unwrap().0.to_owned()
}

#[track_caller]
pub fn has(text: impl AsRef<str>, part: &str) {
    assert!(
        text.as_ref().contains(part),
        "no {part:?} in:\n{}",
        text.as_ref()
    );
}

pub async fn until(is_true: impl Fn() -> bool) {
    for _ in 0..3000 {
        if is_true() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("it never happened");
}

/// Waits for the end of the process whose id a command wrote to the file `pid`.
pub async fn child_ends(project: &Project) {
    let pid = project.read("pid");
    let pid: u32 = pid.trim().parse().unwrap();
    until(|| {
        let mut ps = std::process::Command::new("ps");
        let state = ps
            .args(["-o", "stat=", "-p", &pid.to_string()])
            .output()
            .unwrap()
            .stdout;
        matches!(state.trim_ascii().first(), None | Some(b'Z'))
    })
    .await;
}
