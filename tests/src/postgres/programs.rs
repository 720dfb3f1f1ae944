//! Finds and runs the installed programs.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

/// Names the `bin` folder of another version of PostgreSQL.
const CHOSEN_FOLDER: &str = "POSTGRES_BIN";

/// The command has no environment, so that no `PG*` variable can point it at another server.
pub(super) fn program(name: &str) -> Command {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
    let mut versions: Vec<_> = versions.flatten().map(|entry| entry.path()).collect();
    versions.sort();
    let path = env::var_os("PATH").unwrap_or_default();
    // Debian's `psql` on the path is a slow wrapper, which also looks at the system's clusters.
    // The tests compare addresses with `psql`, so that stays the same.
    let is_of_the_server = ["initdb", "pg_basebackup", "postgres"].contains(&name);
    let chosen = env::var_os(CHOSEN_FOLDER).filter(|_| is_of_the_server);
    let folders = (chosen.map(PathBuf::from).into_iter())
        .chain(versions.iter().rev().map(|version| version.join("bin")))
        .chain(env::split_paths(&path))
        .chain([PathBuf::from("/usr/sbin")]);
    let Some(file) = folders.map(|at| at.join(name)).find(|file| file.is_file()) else {
        panic!("`{name}` is missing: run `apt-get install postgresql pgbouncer openssl`");
    };
    let mut command = Command::new(file);
    command.env_clear().env("PATH", path);
    command
}

/// `psql` with no environment or prompts. It prints bare rows, and stops at the first error.
pub fn psql() -> Command {
    let mut command = program("psql");
    command.args(["-XAtqw", "--set=ON_ERROR_STOP=1"]);
    command.env("HOME", "/nonexistent");
    command.env("PGCLIENTENCODING", "UTF8");
    command
}

/// What the command prints, or its errors if it fails.
pub(super) fn try_run(command: &mut Command) -> Result<String, String> {
    let output = command.output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let text = |bytes| String::from_utf8_lossy(bytes).trim_end().to_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(text(&output.stderr))
    }
}

#[track_caller]
pub(super) fn run(command: &mut Command) -> String {
    match try_run(command) {
        Ok(output) => output,
        Err(errors) => panic!("{command:?} failed: {errors}"),
    }
}
