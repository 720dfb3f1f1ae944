//! `Inspector`, an open store.

use std::path::Path;

use pocketflow_core::base::{Error, ErrorKind};
use tokio::runtime::{Builder, Runtime};

use crate::backend::viewer::Viewer;
use crate::rules::RunName;
use crate::store::viewers;

/// A store of either kind. Its methods block, and any number of threads may call them.
pub struct Inspector {
    pub(super) viewer: Box<dyn Viewer>,
    runtime: Runtime,
}

fn runtime() -> Result<Runtime, Error> {
    let built = Builder::new_current_thread().enable_time().build();
    built.map_err(|cause| Error::of(ErrorKind::Store, "cannot start a runtime").because(cause))
}

pub(super) fn name(flow: &str, id: &str) -> RunName {
    let (flow, id) = (flow.into(), id.into());
    RunName { flow, id }
}

impl Inspector {
    /// Opens a SQLite file, which it neither creates nor migrates.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let (runtime, viewer) = (runtime()?, viewers::open(path)?);
        Ok(Self { viewer, runtime })
    }

    /// Connects to a Postgres database, in which it makes no schema.
    pub fn connect(url: &str) -> Result<Self, Error> {
        let runtime = runtime()?;
        let viewer = runtime.block_on(viewers::connect(url))?;
        Ok(Self { viewer, runtime })
    }

    /// Its path, or its address without any password.
    pub fn name(&self) -> String {
        self.viewer.name()
    }

    /// Why it cannot be changed, if it cannot.
    pub fn frozen(&self) -> Option<&'static str> {
        self.viewer.frozen()
    }

    pub fn flows(&self) -> Result<Vec<String>, Error> {
        self.wait(self.viewer.flows())
    }

    /// The JSON that `pocketflow/recording/src/README.md` describes.
    pub fn graph(&self, flow: &str) -> Result<Option<String>, Error> {
        self.wait(self.viewer.graph(flow.into()))
    }

    pub(super) fn wait<T>(&self, reply: impl Future<Output = T>) -> T {
        self.runtime.block_on(reply)
    }
}
