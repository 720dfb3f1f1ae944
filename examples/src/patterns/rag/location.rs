//! Where a folder's index is kept.

use std::io;
use std::path::{self, Component, Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use etcetera::BaseStrategy;
use sha2::{Digest, Sha256};

/// A file of the folder's own in the user's cache folder, which `XDG_CACHE_HOME` moves.
pub fn default_index(folder: &Path) -> anyhow::Result<PathBuf> {
    let folders = etcetera::choose_base_strategy();
    let cache = folders
        .context("there is no cache folder; name a file with --index")?
        .cache_dir();
    let hash = Sha256::digest(real_folder(folder)?.as_os_str().as_encoded_bytes());
    let name: String = hash[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    Ok(cache.join("pocketflow").join(format!("rag-{name}.index")))
}

fn real_folder(folder: &Path) -> anyhow::Result<PathBuf> {
    let name = folder.display();
    let real = folder.canonicalize().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => anyhow!("there is no folder {name}"),
        _ => anyhow!("cannot read {name}: {error}"),
    })?;
    ensure!(real.is_dir(), "{name} is not a folder");
    Ok(real)
}

/// The file that `index` leads to, which need not exist yet, and may not be in `folder`.
pub(super) fn real_index(index: &Path, folder: &Path) -> anyhow::Result<PathBuf> {
    let mut real = PathBuf::new();
    for part in path::absolute(index)?.components() {
        if part == Component::ParentDir {
            real.pop();
        } else {
            real.push(part);
            real = real.canonicalize().unwrap_or(real);
        }
    }
    ensure!(
        !real.starts_with(real_folder(folder)?),
        "the index {} would be inside the folder {}; name a file outside it with --index",
        index.display(),
        folder.display(),
    );
    Ok(real)
}
