//! The whole program but `main`, on a scripted model and on the real one.

mod long_files;
mod one_file;
mod real;
mod rehearsal;
#[cfg(feature = "agents")]
mod remote;
mod resume;
mod scripted;
mod several_files;

use std::fs;
use std::io::{Read, Seek, Write};
use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use clap::Parser;
use pocketflow_examples::model::{self, Chat};
use tempfile::TempDir;

use crate::cli::Args;
use crate::program;
use crate::split::{PART_TOKENS, Splitter};
use scripted::Scripted;

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/data/lighthouse.txt");
const GOOD: &str = "The lighthouse will become a library.";
const REPETITIVE: &str = "It opens. It opens.";

fn args(arguments: &[&str]) -> Args {
    Args::try_parse_from(["summarize"].iter().chain(arguments)).unwrap()
}

/// Gives the exit code, and what the program wrote to standard error.
async fn run_into(
    stdout: impl Write + Send + 'static,
    arguments: &[&str],
    load_model: impl Future<Output = Result<impl Chat + Splitter + Clone + 'static, model::Error>>,
) -> (ExitCode, String) {
    let notes = Arc::new(Mutex::new(Vec::new()));
    let sink = notes.clone();
    let note = move |line: &str| sink.lock().unwrap().push(line.to_owned());
    let code = program::run(&args(arguments), load_model, stdout, note).await;
    (code, notes.lock().unwrap().join("\n"))
}

/// Gives what the program wrote to standard output, and its errors if the exit code was 1.
async fn run(
    arguments: &[&str],
    load_model: impl Future<Output = Result<impl Chat + Splitter + Clone + 'static, model::Error>>,
) -> (String, Result<(), String>) {
    let mut stdout = tempfile::tempfile().unwrap();
    let (code, notes) = run_into(stdout.try_clone().unwrap(), arguments, load_model).await;
    let mut printed = String::new();
    stdout.rewind().unwrap();
    stdout.read_to_string(&mut printed).unwrap();
    let errors = notes
        .lines()
        .filter_map(|line| line.strip_prefix("error: "));
    let errors = errors.collect::<Vec<_>>().join("\n");
    if code == ExitCode::SUCCESS {
        assert_eq!(errors, "");
        (printed, Ok(()))
    } else {
        assert_eq!(code, ExitCode::FAILURE);
        (printed, Err(errors))
    }
}

/// A temporary folder with these files in it, and its path.
fn folder(files: &[(&str, &str)]) -> (TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let path = folder.path().to_str().unwrap().to_owned();
    (folder, path)
}

fn text_of_parts(parts: usize) -> String {
    (0..parts * PART_TOKENS)
        .map(|number| format!("w{number} "))
        .collect()
}
