//! `--record` and `--replay`.

mod each_pattern;
mod flags;
mod real;

use std::ffi::OsStr;
use std::path::Path;

use clap::Parser;
use pocketflow_examples::runner::Runner;

pub use each_pattern::replayed;

#[derive(Parser)]
struct Args {
    #[command(flatten)]
    runner: Runner,
}

fn parse(args: &[&OsStr]) -> Result<Runner, clap::Error> {
    let args = [&["program".as_ref()], args].concat();
    Args::try_parse_from(args).map(|args| args.runner)
}

/// The runner of a program that was given `flag` and `file`.
pub fn runner(flag: &str, file: &Path) -> Runner {
    parse(&[flag.as_ref(), file.as_ref()]).unwrap()
}
