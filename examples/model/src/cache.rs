//! One model's folder in the cache, laid out as the hub's own clients do it, so that they share it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

pub(crate) struct Cache {
    folder: PathBuf,
    locks: PathBuf,
}

impl Cache {
    pub(crate) fn new(root: &Path, model: &str) -> Self {
        let name = format!("models--{}", model.replace('/', "--"));
        Self {
            folder: root.join(&name),
            locks: root.join(".locks").join(name),
        }
    }

    pub(crate) fn find(&self, file: &str) -> Option<PathBuf> {
        let commit = fs::read_to_string(self.folder.join("refs/main")).ok()?;
        let path = self.folder.join("snapshots").join(commit.trim()).join(file);
        path.is_file().then_some(path)
    }

    /// Where the content with this tag is kept, and the file to lock while writing it.
    pub(crate) fn blob(&self, tag: &str) -> io::Result<(PathBuf, File)> {
        let blobs = self.folder.join("blobs");
        fs::create_dir_all(&blobs)?;
        fs::create_dir_all(&self.locks)?;
        let lock = File::create(self.locks.join(format!("{tag}.lock")))?;
        Ok((blobs.join(tag), lock))
    }

    /// Makes the blob `tag` the model's `file`. The caller holds the blob's lock.
    pub(crate) fn link(&self, commit: &str, file: &str, tag: &str) -> io::Result<PathBuf> {
        let snapshot = self.folder.join("snapshots").join(commit);
        fs::create_dir_all(&snapshot)?;
        let path = snapshot.join(file);
        if !path.is_file() {
            // A link whose blob was deleted may be in the way.
            let _ = fs::remove_file(&path);
            let blob = Path::new("../../blobs").join(tag);
            if symlink(&blob, &path).is_err() {
                let copy = snapshot.join(format!("{file}.incomplete"));
                fs::copy(snapshot.join(blob), &copy)?;
                fs::rename(copy, &path)?;
            }
        }
        let refs = self.folder.join("refs");
        fs::create_dir_all(&refs)?;
        let next = refs.join(format!("{tag}.incomplete"));
        fs::write(&next, commit)?;
        fs::rename(next, refs.join("main"))?;
        Ok(path)
    }
}

/// Whether a name can be part of a path without leading out of the cache.
pub(crate) fn is_plain(name: &str) -> bool {
    let is_allowed = |next: char| next.is_ascii_alphanumeric() || "-_.".contains(next);
    name.starts_with(|first: char| first.is_ascii_alphanumeric()) && name.chars().all(is_allowed)
}

#[cfg(unix)]
use std::os::unix::fs::symlink;

#[cfg(not(unix))]
fn symlink(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
