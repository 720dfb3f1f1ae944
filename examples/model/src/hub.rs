//! Gets a model's files from the Hugging Face cache, or else from the hub.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fmt, fs};

use super::Error;
use super::cache::Cache;
use super::download::{self, Failure};

/// Where models come from, and where they are kept.
#[derive(Clone)]
pub struct Hub {
    /// The hub's address: `HF_ENDPOINT`.
    pub endpoint: String,
    /// The cache: `HF_HUB_CACHE`, or `hub` in `HF_HOME`.
    pub cache: PathBuf,
    /// The token for a private or gated model: `HF_TOKEN`, or the one that `hf auth login` saved.
    pub token: Option<String>,
    /// A download fails once nothing has arrived for this long: `HF_HUB_DOWNLOAD_TIMEOUT`.
    pub patience: Duration,
}

impl Hub {
    /// The settings that the hub's own clients would take from the environment.
    pub fn from_env() -> Self {
        let path = |name| {
            let value = env::var_os(name).filter(|value| !value.is_empty());
            value.map(PathBuf::from)
        };
        let text = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let home = path("HF_HOME").unwrap_or_else(|| {
            let usual = || env::home_dir().unwrap_or_default().join(".cache");
            let caches = path("XDG_CACHE_HOME").unwrap_or_else(usual);
            caches.join("huggingface")
        });
        let cache = path("HF_HUB_CACHE").or_else(|| path("HUGGINGFACE_HUB_CACHE"));
        let token_files = path("HF_TOKEN_PATH")
            .into_iter()
            .chain([home.join("token")]);
        let token = text("HF_TOKEN")
            .into_iter()
            .chain(token_files.filter_map(|file| fs::read_to_string(file).ok()))
            .map(|token| token.trim().to_owned())
            .find(|token| !token.is_empty());
        let patience = text("HF_HUB_DOWNLOAD_TIMEOUT")
            .and_then(|seconds| Duration::try_from_secs_f64(seconds.parse().ok()?).ok());
        Self {
            endpoint: text("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into()),
            cache: cache.unwrap_or_else(|| home.join("hub")),
            token: token.filter(|_| text("HF_HUB_DISABLE_IMPLICIT_TOKEN").is_none()),
            patience: patience.unwrap_or(Duration::from_secs(60)),
        }
    }

    pub(crate) async fn fetch(&self, model: &str, file: &str) -> Result<PathBuf, Error> {
        let found = self.fetch_any(model, &[file]).await?;
        found.ok_or_else(|| self.explain(model, file, Failure::Status(404)))
    }

    /// One of `files`, if the model has any: the first in the cache, or else the first on the hub.
    pub(crate) async fn fetch_any(
        &self,
        model: &str,
        files: &[&str],
    ) -> Result<Option<PathBuf>, Error> {
        let cache = Cache::new(&self.cache, model);
        if let Some(path) = files.iter().find_map(|file| cache.find(file)) {
            return Ok(Some(path));
        }
        for file in files {
            match download::run(self, model, file).await {
                Ok(path) => return Ok(Some(path)),
                Err(Failure::Status(404)) => {}
                Err(failure) => return Err(self.explain(model, file, failure)),
            }
        }
        Ok(None)
    }

    fn explain(&self, model: &str, file: &str, failure: Failure) -> Error {
        let (endpoint, patience) = (&self.endpoint, self.patience);
        let cause = match failure {
            Failure::Status(404) => format!("not found: {file}"),
            Failure::Status(status @ (401 | 403)) => format!(
                "{endpoint} answered {status}. Check the name; a private or gated model needs HF_TOKEN"
            ),
            Failure::Status(status) => format!("{endpoint} answered {status}"),
            Failure::Address => "HF_ENDPOINT is not a URL, such as https://huggingface.co".into(),
            Failure::Connection(cause) => format!(
                "the connection to {endpoint} failed: {cause}. Only the first run needs the network"
            ),
            Failure::Silence => format!(
                "{endpoint} sent nothing for {patience:?}; try again, or raise HF_HUB_DOWNLOAD_TIMEOUT"
            ),
            Failure::NoHub => {
                format!("{endpoint} does not answer as a hub does; check HF_ENDPOINT")
            }
            Failure::Disk(cause) => format!(
                "cannot write to {}: {cause}. Set HF_HOME to use another folder",
                self.cache.display(),
            ),
            Failure::Stopped => "the download was stopped".into(),
        };
        let model = model.to_owned();
        Error::Download { model, cause }
    }
}

impl fmt::Debug for Hub {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Hub")
            .field("endpoint", &self.endpoint)
            .field("cache", &self.cache)
            .finish_non_exhaustive()
    }
}
