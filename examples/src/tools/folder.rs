//! The boundary of the file tools: which paths they may touch.

use std::ffi::OsStr;
use std::io;
use std::path::{Component, Path, PathBuf};

use ignore::WalkBuilder;

use crate::text;

/// Why a file tool refused or failed. Paths are as the caller wrote them.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The folder itself cannot be used.
    #[error("cannot open the folder {0:?}: {1}")]
    Open(PathBuf, io::Error),
    /// The path does not stay inside the folder, or cannot be shown to.
    #[error("{0:?} leads outside the folder, or through a broken link; use a relative path")]
    Outside(PathBuf),
    /// Git ignores the path, or it is in `.git`.
    #[error("{0:?} is ignored by git, so it is off limits")]
    Ignored(PathBuf),
    /// Nothing is at the path.
    #[error("there is no {0:?}; list_files shows what there is")]
    Missing(PathBuf),
    /// The file is not text, or could not be read.
    #[error("cannot read {0:?}: {1}")]
    Read(PathBuf, text::Problem),
    /// The range starts at 0, runs backwards, or starts after the file's end.
    #[error("no lines are in that range; the file has lines 1 to {0}")]
    Range(usize),
    /// The search pattern is not a regular expression, or is too large.
    #[error("the pattern is not valid: {0}")]
    Pattern(#[from] regex::Error),
    /// The caller stopped a search.
    #[error("the search was stopped")]
    Stopped,
}

/// A folder that a model may look into, without what git ignores.
#[derive(Clone, Debug)]
pub struct Folder {
    root: PathBuf,
    /// The most bytes that a tool gives, besides its notes on what it left out. At first, 4,000.
    pub max_output: usize,
}

impl Folder {
    /// The folder at `path`, which must exist.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let root = path
            .read_dir()
            .and_then(|_| path.canonicalize())
            .map_err(|error| Error::Open(path.to_owned(), error))?;
        Ok(Self {
            root,
            max_output: 4000,
        })
    }

    /// Its absolute path, with links resolved.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Where `path`, taken from the folder, really leads: an absolute path with no link or `..`.
    ///
    /// That place is inside the folder, and is not ignored. It need not exist, so this also suits a
    /// file that is about to be written. Use the result at once: another process could later swap
    /// a part of it for a link.
    pub fn resolve(&self, path: impl AsRef<Path>) -> Result<PathBuf, Error> {
        let path = path.as_ref();
        let real = real_path(&self.root.join(path))
            .filter(|real| real.starts_with(&self.root))
            .ok_or_else(|| Error::Outside(path.to_owned()))?;
        let relative = self.relative(&real);
        let mut rules = self.walker().build_matchers();
        if relative.iter().any(is_git) || rules[0].matched(relative, real.is_dir()).is_ignore() {
            return Err(Error::Ignored(path.to_owned()));
        }
        Ok(real)
    }

    /// The files at or under `path`, in order, with `None` for a place that cannot be opened.
    /// Links are left out: what they lead to is either found anyway or off limits.
    pub(super) fn files(
        &self,
        path: &str,
    ) -> Result<impl Iterator<Item = Option<PathBuf>> + use<>, Error> {
        let start = self.resolve(path)?;
        if !start.exists() {
            return Err(Error::Missing(path.into()));
        }
        // Walking from the root applies the rules of the folders above `start`.
        let walk = self
            .walker()
            .sort_by_file_name(OsStr::cmp)
            .filter_entry(move |entry| {
                let on_the_way =
                    start.starts_with(entry.path()) || entry.path().starts_with(&start);
                on_the_way && !is_git(entry.file_name())
            })
            .build();
        Ok(walk.filter_map(|entry| match entry {
            Ok(entry) => entry
                .file_type()?
                .is_file()
                .then(|| Some(entry.into_path())),
            Err(error) => error.is_io().then_some(None),
        }))
    }

    pub(super) fn relative<'a>(&self, real: &'a Path) -> &'a Path {
        real.strip_prefix(&self.root).unwrap_or(real)
    }

    fn walker(&self) -> WalkBuilder {
        let root = &self.root;
        // Outside a repository the folder's own rules still count, but none from above it.
        let in_repository = root.ancestors().any(|above| above.join(".git").exists());
        let mut walker = WalkBuilder::new(root);
        walker
            .hidden(false)
            .ignore(false)
            .require_git(in_repository)
            .parents(in_repository)
            .git_global(in_repository)
            .current_dir(root);
        walker
    }
}

/// Resolves the part of `path` that exists, and appends the rest, which must be plain names.
fn real_path(path: &Path) -> Option<PathBuf> {
    // A broken link counts as existing, so it is refused: writing to it would create its target.
    let existing = path
        .ancestors()
        .find(|part| part.symlink_metadata().is_ok())?;
    let mut real = existing.canonicalize().ok()?;
    for component in path.strip_prefix(existing).ok()?.components() {
        let Component::Normal(name) = component else {
            return None;
        };
        real.push(name);
        // `link/` can fail to exist where `link` does.
        if real.is_symlink() {
            return None;
        }
    }
    Some(real)
}

fn is_git(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".git")
}
