//! How every pattern's program runs its flow, records or replays it, and ends.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::OnceLock;

use clap::builder::{PathBufValueParser, TypedValueParser};
use pocketflow::{Node, Recording, Run};

use crate::llm::{self, Llm};
use crate::options::Options;

/// Flatten this into a program's own arguments.
#[derive(Debug, clap::Args)]
pub struct Runner {
    /// Those that the applications have too.
    #[command(flatten)]
    pub options: Options,
    /// Save every prompt, reply and tool call in this file, even if the run fails
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(savable))]
    record: Option<PathBuf>,
    /// Take the replies from a file that --record saved, and call no model. Give the same input
    /// and options as then
    #[arg(long, value_name = "FILE", conflicts_with = "record")]
    #[arg(value_parser = PathBufValueParser::new().try_map(Recording::load))]
    replay: Option<Recording>,
    /// It is set by the first run, so that a program that runs nothing replaces no file.
    #[arg(skip)]
    recorded: OnceLock<Recording>,
}

impl Runner {
    /// The model that the environment names. A replay has none, and ignores the environment.
    pub fn llm(&self) -> Result<Llm, llm::Error> {
        match &self.replay {
            Some(recording) => Ok(self.options.apply(Llm::absent(recording))),
            None => self.options.llm(),
        }
    }

    /// Whether `--replay` was given.
    pub fn is_replay(&self) -> bool {
        self.replay.is_some()
    }

    /// Says on standard error that the smallest model judges badly, if it is the one in use.
    pub fn warn_if_small(&self) {
        if !self.is_replay() {
            self.options.warn_if_small();
        }
    }

    /// Prints the chart if that is what was asked for. The program should then end.
    pub fn drew<S, A>(&self, flow: &impl Node<S, A>) -> io::Result<bool> {
        self.options.drew(flow)
    }

    /// A run that Ctrl-C cancels. It is traced, recorded or replayed if that was asked for.
    pub fn run<'a, N: Node<S, A>, S: Send, A>(
        &self,
        flow: &'a N,
        state: &'a mut S,
    ) -> Run<'a, N, S, A> {
        let mut run = flow.run(state).cancel_on(tokio::signal::ctrl_c());
        if self.options.trace {
            run = run.observe(|event| drop(writeln!(io::stderr(), "{event}")));
        }
        if self.record.is_some() {
            run = run.record(self.recorded.get_or_init(Recording::new));
        }
        if let Some(recording) = &self.replay {
            run = run.replay(recording);
        }
        run
    }

    /// Saves the recording, whatever the `result`, and then ends as [`exit`] does.
    pub fn end(&self, result: anyhow::Result<()>) -> ExitCode {
        let to_save = self.recorded.get().zip(self.record.as_ref());
        let saved = to_save.map_or(Ok(()), |(recording, file)| recording.save(file));
        let code = exit(result);
        saved.map_or_else(|error| exit(Err(error.into())), |()| code)
    }
}

/// Finds a mistyped path before the run's calls are paid for.
fn savable(file: PathBuf) -> Result<PathBuf, &'static str> {
    let folder = file.parent().filter(|folder| *folder != Path::new(""));
    if folder.is_some_and(|folder| !folder.is_dir()) {
        return Err("its folder does not exist");
    }
    // Saving replaces whatever has the name, even a link or a device.
    if file.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return Err("it is not a plain file");
    }
    Ok(file)
}

/// Ends a program: an error's cause goes to standard error, and makes the exit code 1.
pub fn exit(result: anyhow::Result<()>) -> ExitCode {
    let Err(error) = result else {
        return ExitCode::SUCCESS;
    };
    let _ = writeln!(io::stderr(), "error: {error}");
    ExitCode::FAILURE
}
