//! The tools that a model can call: a calculator, and listing, searching and reading a [`Folder`].

mod calculator;
mod call;
mod capped;
mod files;
mod folder;
mod repeats;

use std::num::NonZeroUsize;

use pocketflow::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::calculator::calculate;
pub use self::call::{Call, arguments_of, describe, failure, manual};
pub use self::capped::clip;
pub use self::files::NO_MATCHES;
pub use self::folder::{Error, Folder};
pub use self::repeats::Repeats;

/// A model that guesses a range of lines mostly guesses too short a one.
const LEAST_LINES: usize = 20;

/// The tools that change nothing.
#[derive(Action, Tools)]
pub enum Lookup {
    /// Works out an arithmetic expression.
    Calculator(Sum),
    /// Lists the files in the user's folder.
    ListFiles(Listing),
    /// Finds the lines in the user's files that match a pattern.
    GrepSearch(Search),
    /// Shows one of the user's files, with numbered lines.
    ReadFile(Lines),
}

/// What to work out.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sum {
    /// Numbers, operators and functions such as sqrt, with no units
    expression: String,
}

/// What to list.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Listing {
    /// A relative path to a subfolder, or "." for the whole folder
    path: Option<String>,
}

/// What to find.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// One word, or a regular expression
    pattern: String,
    /// A relative path to a file or a subfolder, or "." for the whole folder
    path: Option<String>,
}

/// What to read.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Lines {
    /// The file, as list_files names it
    path: String,
    /// A number. By default, 1
    first_line: Option<NonZeroUsize>,
    /// A number. By default, the end of the file
    last_line: Option<NonZeroUsize>,
}

impl Folder {
    /// Runs a [`Lookup`]. This blocks, so call it in a `blocking` node. A failure is text for the model.
    pub fn run(&self, call: &Call, cx: &NodeContext) -> Result<String, String> {
        let output = match call.read()? {
            Lookup::Calculator(sum) => return calculate(&sum.expression).map_err(call::brief),
            Lookup::ListFiles(listing) => self.list(&listing.path.unwrap_or_default()),
            Lookup::GrepSearch(Search { pattern, path }) => self
                .search(&pattern, &path.unwrap_or_default(), || cx.is_cancelled())
                .map(|found| match found.starts_with(NO_MATCHES) {
                    true => format!("{found}\nSearch for one short word instead, or read a file."),
                    false => found,
                }),
            Lookup::ReadFile(lines) => {
                let first = lines.first_line.map_or(1, usize::from);
                let mut last = lines.last_line.map_or(usize::MAX, usize::from);
                if last >= first {
                    last = last.max(first.saturating_add(LEAST_LINES - 1));
                }
                self.read(&lines.path, first..=last)
            }
        };
        output.map_err(call::brief)
    }
}
