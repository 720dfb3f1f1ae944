//! The tools that a model can call: a [`calculator`], and listing, searching and reading a
//! [`Folder`].

mod calculator;
mod capped;
mod files;
mod folder;
mod tool;

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::Deserialize;

pub use self::calculator::calculate;
pub use self::capped::clip;
pub use self::folder::{Error, Folder};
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
}

/// [`Folder::search`] as a tool.
pub fn grep_search(folder: &Folder) -> Tool {
    #[derive(Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct Arguments {
        /// A word or a regular expression
        pattern: String,
        /// A relative path to a file or a subfolder, or "." for the whole folder
        path: Option<String>,
    }
    let folder = folder.clone();
    Tool::new(
        "grep_search",
        "Finds the lines in the user's files that match a pattern",
        move |arguments: Arguments, cx| {
            folder.search(
                &arguments.pattern,
                &arguments.path.unwrap_or_default(),
                || cx.is_cancelled(),
            )
        },
    )
}

/// [`Folder::read`] as a tool.
pub fn read_file(folder: &Folder) -> Tool {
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
            folder.read(&arguments.path, first..=last)
        },
    )
}
