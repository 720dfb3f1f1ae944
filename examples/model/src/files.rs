//! Finds a model's files, in a folder or on the hub.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::cache::is_plain;
use super::{Error, Hub};

const WEIGHTS: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";

#[derive(Clone, Copy)]
pub(super) enum Files<'a> {
    Folder(&'a Path),
    Hub(&'a Hub, &'a str),
}

/// Says which shard holds each tensor.
#[derive(Deserialize)]
struct Index {
    weight_map: BTreeMap<String, String>,
}

impl<'a> Files<'a> {
    /// A folder wins over a repository of the same name. What can only be a path is never sent to the hub.
    pub(super) fn named(hub: &'a Hub, name: &'a str) -> Result<Self, Error> {
        let path = Path::new(name);
        match name.split_once('/') {
            _ if path.is_dir() => Ok(Self::Folder(path)),
            Some((owner, model)) if is_plain(owner) && is_plain(model) && !path.exists() => {
                Ok(Self::Hub(hub, name))
            }
            _ => Err(Error::UnknownName(name.to_owned())),
        }
    }

    pub(super) async fn get(self, name: &str) -> Result<PathBuf, Error> {
        match self {
            Self::Folder(folder) => Ok(folder.join(name)),
            Self::Hub(hub, model) => hub.fetch(model, name).await,
        }
    }

    /// The first of these files that the model has.
    pub(super) async fn find(self, names: &[&str]) -> Result<Option<PathBuf>, Error> {
        match self {
            Self::Folder(folder) => {
                let mut paths = names.iter().map(|name| folder.join(name));
                Ok(paths.find(|path| path.exists()))
            }
            Self::Hub(hub, model) => hub.fetch_any(model, names).await,
        }
    }

    /// The weights' one file, or all their shards.
    pub(super) async fn weights(self) -> Result<Vec<PathBuf>, Error> {
        let index = match self.find(&[WEIGHTS, INDEX]).await? {
            Some(index) if index.ends_with(INDEX) => index,
            Some(whole) => return Ok(vec![whole]),
            // This gives the usual error for a missing file.
            None => return Ok(vec![self.get(WEIGHTS).await?]),
        };
        let names = read_json::<Index>(&index)?.weight_map.into_values();
        let mut shards = Vec::new();
        for name in BTreeSet::from_iter(names) {
            if Path::new(&name).file_name() != Some(name.as_ref()) {
                let cause = format!("its shard {name:?} is not a file beside it");
                return Err(Error::load(&index, cause));
            }
            shards.push(self.get(&name).await?);
        }
        if shards.is_empty() {
            return Err(Error::load(&index, "it lists no shards"));
        }
        Ok(shards)
    }
}

pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    let bytes = fs::read(path).map_err(|error| Error::load(path, error))?;
    serde_json::from_slice(&bytes).map_err(|error| Error::load(path, error))
}
