//! The passages' vectors, and the file that keeps them between runs.
//!
//! A vector is found by the hash of its passage. Text, names and line numbers are read from the
//! folder on every run, so they cannot be out of date, and a passage that moves keeps its vector.
//!
//! The file holds [`MAGIC`], the version, the hash of the model's name, the entries, and the hash
//! of all that. An entry is a key, a count, and that many `f32`s. Hashes are SHA-256, and numbers
//! are four bytes, little-endian.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{anyhow, bail};
use sha2::{Digest, Sha256};

const MAGIC: &[u8] = b"pocketflow rag index\n";
const VERSION: u32 = 1;

pub(super) type Key = [u8; 32];

#[derive(Default)]
pub(super) struct Index {
    model: Key,
    pub(super) vectors: BTreeMap<Key, Vec<f32>>,
}

/// Why an index of ours has to be built again.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unusable {
    #[error("it is damaged")]
    Damaged,
    #[error("it has format {0}, and this program uses format {VERSION}")]
    Version(u32),
    #[error("it was made with another model")]
    Model,
}

impl Index {
    pub(super) fn new(model: &str) -> Self {
        Self {
            model: Sha256::digest(model).into(),
            vectors: BTreeMap::new(),
        }
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let mut bytes = [MAGIC, &VERSION.to_le_bytes(), &self.model].concat();
        for (key, vector) in &self.vectors {
            bytes.extend(key);
            bytes.extend((vector.len() as u32).to_le_bytes());
            for number in vector {
                bytes.extend_from_slice(&number.to_le_bytes());
            }
        }
        let checksum = Sha256::digest(&bytes);
        bytes.extend(checksum);
        bytes
    }

    pub(super) fn decode(bytes: &[u8], model: &str) -> Result<Self, Unusable> {
        let (content, checksum) = bytes.split_last_chunk().ok_or(Unusable::Damaged)?;
        let mut rest = content.strip_prefix(MAGIC).ok_or(Unusable::Damaged)?;
        let version = u32::from_le_bytes(take(&mut rest)?);
        if version != VERSION {
            return Err(Unusable::Version(version));
        }
        if Key::from(Sha256::digest(content)) != *checksum {
            return Err(Unusable::Damaged);
        }
        let mut index = Self::new(model);
        if take(&mut rest)? != index.model {
            return Err(Unusable::Model);
        }
        while !rest.is_empty() {
            let key = take(&mut rest)?;
            let count = u32::from_le_bytes(take(&mut rest)?);
            let vector = (0..count).map(|_| take(&mut rest).map(f32::from_le_bytes));
            index.vectors.insert(key, vector.collect::<Result<_, _>>()?);
        }
        Ok(index)
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N], Unusable> {
    let (first, rest) = bytes.split_first_chunk().ok_or(Unusable::Damaged)?;
    *bytes = rest;
    Ok(*first)
}

/// The file's bytes, if there is one. Anything but an index is an error.
pub(super) fn read(path: &Path) -> anyhow::Result<Option<Vec<u8>>> {
    let bytes = exists(path)?.then(|| fs::read(path)).transpose();
    bytes.map_err(|error| cannot("read", path, error))
}

/// Replaces the file in one step, so that a reader or a crash never meets half of it.
pub(super) fn write(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    // Something else may have been put there since the index was read.
    exists(path)?;
    let replace = || {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        // Only its owner can read it, since vectors give away much of their text.
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(bytes)?;
        draft.as_file().sync_all()?;
        Ok(draft.persist(path).map(drop)?)
    };
    replace().map_err(|error| cannot("write", path, error))
}

/// Whether an index is at the path. Anything else there is an error.
fn exists(path: &Path) -> anyhow::Result<bool> {
    match is_index(path) {
        Ok(true) => Ok(true),
        Ok(false) => bail!(
            "{} is not an index of this program, so it is left alone; name another file with --index",
            path.display()
        ),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => Err(cannot("read", path, error)),
    }
}

fn is_index(path: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    // Opening a pipe might never end.
    if path.symlink_metadata()?.is_file() {
        let file = File::open(path)?;
        file.take(MAGIC.len() as u64).read_to_end(&mut start)?;
    }
    Ok(start == MAGIC)
}

fn cannot(verb: &str, path: &Path, error: io::Error) -> anyhow::Error {
    let path = path.display();
    anyhow!("cannot {verb} the index {path}: {error}; name another file with --index")
}
