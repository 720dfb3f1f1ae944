//! Finds and reads the files that the command line names.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::text;

/// What [`read_all`] meets on its way.
pub enum Found<'p> {
    /// A file that could be read.
    Text {
        /// The path that was given, or one below it.
        path: &'p Path,
        /// What [`text::read`] made of it.
        text: String,
    },
    /// It is not followed, since it may lead in a circle or far out of the folder.
    FolderLink(&'p Path),
    /// An excluded file that was also given by name.
    Excluded(&'p Path),
    /// A folder that was given, and that has no files but hidden ones.
    EmptyFolder(&'p Path),
    /// Why a file or a folder could not be read.
    Problem(String),
}

/// Takes the paths in the order given, a folder's entries by name, and each file once.
///
/// Hidden entries are skipped, and so are the `excluded` files, whose paths must be canonical.
pub fn read_all(paths: &[PathBuf], excluded: &[PathBuf], mut report: impl FnMut(Found)) {
    let mut seen = HashSet::new();
    for given in paths {
        let (mut stack, mut is_empty) = (vec![given.clone()], given.is_dir());
        while let Some(path) = stack.pop() {
            let (path, is_given) = (path.as_path(), path == *given);
            let identity = path.canonicalize().unwrap_or_else(|_| path.to_owned());
            let cannot =
                |why: &str| Found::Problem(format!("cannot read {}: {why}", path.display()));
            if excluded.contains(&identity) {
                if is_given {
                    report(Found::Excluded(path));
                }
            } else if path.is_dir() && path.is_symlink() && !is_given {
                report(Found::FolderLink(path));
            } else if path.is_dir() {
                match visible_entries(path) {
                    Ok(entries) => stack.extend(entries.into_iter().rev()),
                    Err(error) => {
                        is_empty = false;
                        report(cannot(&error.to_string()));
                    }
                }
            } else {
                is_empty = false;
                // Reading a pipe or a device might never end, so that has to be asked for.
                if path.exists() && !path.is_file() && !is_given {
                    report(cannot("it is not a regular file"));
                } else if seen.insert(identity) {
                    report(match text::read(path) {
                        Ok(text) => Found::Text { path, text },
                        Err(error) => Found::Problem(error.to_string()),
                    });
                }
            }
        }
        if is_empty {
            report(Found::EmptyFolder(given));
        }
    }
}

fn visible_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}
