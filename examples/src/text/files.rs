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
pub fn read_all(paths: &[PathBuf], excluded: &[PathBuf], report: impl FnMut(Found)) {
    let mut walk = Walk {
        report,
        excluded,
        seen: HashSet::new(),
        entries: 0,
    };
    for path in paths {
        if walk.is_excluded(path) {
            (walk.report)(Found::Excluded(path));
            continue;
        }
        if !path.is_dir() {
            walk.file(path);
            continue;
        }
        let before = walk.entries;
        walk.folder(path);
        if walk.entries == before {
            (walk.report)(Found::EmptyFolder(path));
        }
    }
}

struct Walk<'s, R> {
    report: R,
    excluded: &'s [PathBuf],
    seen: HashSet<PathBuf>,
    /// How many files and problems have been met.
    entries: usize,
}

impl<R: FnMut(Found)> Walk<'_, R> {
    fn is_excluded(&self, path: &Path) -> bool {
        path.canonicalize()
            .is_ok_and(|path| self.excluded.contains(&path))
    }

    fn folder(&mut self, folder: &Path) {
        let paths = match visible_entries(folder) {
            Ok(paths) => paths,
            Err(error) => {
                return self.problem(format!("cannot read {}: {error}", folder.display()));
            }
        };
        for path in paths {
            match path.metadata() {
                _ if self.is_excluded(&path) => {}
                Ok(target) if target.is_dir() && path.is_symlink() => {
                    (self.report)(Found::FolderLink(&path));
                }
                Ok(target) if target.is_dir() => self.folder(&path),
                // Reading a pipe or a device might never end.
                Ok(target) if !target.is_file() => self.problem(format!(
                    "cannot read {}: it is not a regular file",
                    path.display()
                )),
                _ => self.file(&path),
            }
        }
    }

    fn file(&mut self, path: &Path) {
        self.entries += 1;
        let identity = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if self.seen.insert(identity) {
            (self.report)(match text::read(path) {
                Ok(text) => Found::Text { path, text },
                Err(error) => Found::Problem(error.to_string()),
            });
        }
    }

    fn problem(&mut self, message: String) {
        self.entries += 1;
        (self.report)(Found::Problem(message));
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
