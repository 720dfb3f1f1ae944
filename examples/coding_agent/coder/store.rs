//! Where runs are saved: never where the file tools can reach.

use std::fs;
use std::path::{self, Component, Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use etcetera::base_strategy::{BaseStrategy, Xdg};
use pocketflow::Store;

/// A store in `root` is refused even where git ignores it, since a patch can change that.
pub fn open(path: Option<&Path>, root: &Path) -> anyhow::Result<Store> {
    let path = match path {
        Some(path) => path.to_owned(),
        None => default().context("there is no home folder; give --store")?,
    };
    let unusable = |error| anyhow!("cannot keep the store at {path:?}: {error}");
    let real = real(&path).map_err(unusable)?;
    ensure!(
        !real.starts_with(root),
        "the store {path:?} is inside the folder, where the model could reach it; \
         give a --store outside it"
    );
    if let Some(parent) = real.parent() {
        fs::create_dir_all(parent).map_err(|error| unusable(error.into()))?;
    }
    Ok(Store::open(real)?)
}

fn default() -> Option<PathBuf> {
    let state = Xdg::new().ok()?.state_dir()?;
    Some(state.join("pocketflow/coding_agent.db"))
}

/// Where `path` leads, though its last parts may not exist yet.
fn real(path: &Path) -> anyhow::Result<PathBuf> {
    let path = path::absolute(path)?;
    let existing = path
        .ancestors()
        .find(|part| part.symlink_metadata().is_ok());
    let existing = existing.context("no part of the path exists")?;
    let mut real = existing.canonicalize()?;
    for part in path.strip_prefix(existing)?.components() {
        ensure!(
            part != Component::ParentDir,
            "`..` follows a folder that does not exist"
        );
        real.push(part);
    }
    Ok(real)
}
