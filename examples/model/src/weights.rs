//! Reads a model's tensors one at a time, so that the whole file is never in memory.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::ensure;
use candle_core::{DType, Device, Tensor};
use safetensors::tensor::{Metadata, TensorInfo};

use super::Error;

pub(super) struct Weights(Vec<Shard>);

struct Shard {
    path: PathBuf,
    header: Metadata,
    /// Where the numbers begin.
    start: u64,
}

impl Weights {
    /// There must be at least one shard.
    pub(super) fn open(shards: &[PathBuf]) -> Result<Self, Error> {
        let open = |path: &PathBuf| Shard::open(path).map_err(|error| Error::load(path, error));
        shards.iter().map(open).collect::<Result<_, _>>().map(Self)
    }

    /// The weight of the part `name`, as 32-bit floats.
    pub(super) fn get(&self, name: &str, shape: &[usize]) -> Result<Tensor, Error> {
        let name = format!("{name}.weight");
        let mut shards = self.0.iter();
        let found = shards.find_map(|shard| Some((shard, shard.header.info(&name)?)));
        let Some((shard, info)) = found else {
            return Err(Error::load(self.whole(), format!("it lacks {name}")));
        };
        if info.shape != shape {
            let cause = format!("its {name} does not have the shape that config.json gives");
            return Err(Error::load(&shard.path, cause));
        }
        let tensor = shard.read(info);
        tensor.map_err(|error| Error::load(&shard.path, error))
    }

    fn whole(&self) -> &Path {
        let first = &self.0[0].path;
        first.parent().filter(|_| self.0.len() > 1).unwrap_or(first)
    }
}

impl Shard {
    fn open(path: &Path) -> anyhow::Result<Self> {
        const DAMAGED: &str = "it is cut short, or is not a safetensors file";
        let mut file = File::open(path)?;
        let mut length = [0; 8];
        file.read_exact(&mut length)?;
        let (length, size) = (u64::from_le_bytes(length), file.metadata()?.len());
        ensure!(length <= size, DAMAGED);
        let header: Metadata = serde_json::from_reader(std::io::BufReader::new(file.take(length)))?;
        let start = 8 + length;
        ensure!(size - start == header.data_len() as u64, DAMAGED);
        Ok(Self {
            path: path.to_owned(),
            header,
            start,
        })
    }

    fn read(&self, info: &TensorInfo) -> anyhow::Result<Tensor> {
        let (from, to) = info.data_offsets;
        let (mut file, mut bytes) = (File::open(&self.path)?, vec![0; to - from]);
        file.seek(SeekFrom::Start(self.start + from as u64))?;
        file.read_exact(&mut bytes)?;
        let tensor =
            Tensor::from_raw_buffer(&bytes, info.dtype.try_into()?, &info.shape, &Device::Cpu)?;
        drop(bytes);
        Ok(tensor.to_dtype(DType::F32)?)
    }
}
