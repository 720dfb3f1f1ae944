//! The tools that a model can call: a [`calculator`], and listing, searching and reading a
//! [`Folder`].

mod calculator;
mod capped;
mod files;
mod folder;
mod repeats;
mod tool;

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::Deserialize;

pub use self::calculator::calculate;
pub use self::capped::clip;
pub use self::files::NO_MATCHES;
pub use self::folder::{Error, Folder};
pub use self::repeats::Repeats;
pub use self::tool::{Call, Tool, describe, failure};

/// Every tool in this module.
pub fn all(folder: &Folder) -> Vec<Tool> {
    vec![
        calculator(),
        list_files(folder),
        grep_search(folder),
        read_file(folder),
    ]
}

/// [`calculate`] as a tool.
pub fn calculator() -> Tool {
    #[derive(Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct Arguments {
        /// Numbers, operators and functions such as sqrt, with no units
        expression: String,
    }
    Tool::new(
        "calculator",
        "Works out an arithmetic expression",
        |arguments: Arguments, _| calculate(&arguments.expression),
    )
    .example(
        "Five pens cost 2.40 each. How much is that in all?",
        r#"{"expression": "5 * 2.40"}"#,
    )
    .example(
        "What is a tenth of the square root of 81?",
        r#"{"expression": "sqrt(81) / 10"}"#,
    )
}

/// [`Folder::list`] as a tool.
pub fn list_files(folder: &Folder) -> Tool {
    #[derive(Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct Arguments {
        /// A relative path to a subfolder, or "." for the whole folder
        path: Option<String>,
    }
    let folder = folder.clone();
    Tool::new(
        "list_files",
        "Lists the files in the user's folder",
        move |arguments: Arguments, _| folder.list(&arguments.path.unwrap_or_default()),
    )
    .example("What is in my folder?", r#"{"path": "."}"#)
}

/// [`Folder::search`] as a tool.
pub fn grep_search(folder: &Folder) -> Tool {
    #[derive(Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct Arguments {
        /// One word, or a regular expression
        pattern: String,
        /// A relative path to a file or a subfolder, or "." for the whole folder
        path: Option<String>,
    }
    let folder = folder.clone();
    Tool::new(
        "grep_search",
        "Finds the lines in the user's files that match a pattern",
        move |arguments: Arguments, cx| {
            let path = arguments.path.unwrap_or_default();
            let found = folder.search(&arguments.pattern, &path, || cx.is_cancelled())?;
            Ok::<_, Error>(match found.starts_with(NO_MATCHES) {
                true => format!("{found}\nSearch for one short word instead, or read a file."),
                false => found,
            })
        },
    )
    .example(
        "Where do my notes talk about a dentist?",
        r#"{"pattern": "dentist", "path": "."}"#,
    )
}

/// [`Folder::read`] as a tool. It shows at least twenty lines, if the file has them.
pub fn read_file(folder: &Folder) -> Tool {
    const LEAST_LINES: usize = 20;

    #[derive(Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct Arguments {
        /// The file, as list_files names it
        path: String,
        /// A number. By default, 1
        first_line: Option<NonZeroUsize>,
        /// A number. By default, the end of the file
        last_line: Option<NonZeroUsize>,
    }
    let folder = folder.clone();
    Tool::new(
        "read_file",
        "Shows one of the user's files, with numbered lines",
        move |arguments: Arguments, _| {
            let first = arguments.first_line.map_or(1, usize::from);
            let last = arguments.last_line.map_or(usize::MAX, usize::from);
            // A model that guesses a range mostly guesses too short a one.
            let last = if last < first {
                last
            } else {
                last.max(first.saturating_add(LEAST_LINES - 1))
            };
            folder.read(&arguments.path, first..=last)
        },
    )
    .example("What does plans.md say?", r#"{"path": "plans.md"}"#)
}
