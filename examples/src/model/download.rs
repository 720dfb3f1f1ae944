//! Gets a model's files from the Hugging Face cache, or else from the hub.

use std::path::PathBuf;
use std::sync::{Arc, Once};
use std::time::Duration;
use std::{env, iter};

use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, HFError};
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::Error;
use super::progress::LINES;

const DEFAULT_PATIENCE: Duration = Duration::from_secs(60);

pub(crate) async fn fetch(hub: &HFClient, model: &str, file: &str) -> Result<PathBuf, Error> {
    match cached(hub, model, file).await {
        Some(path) => Ok(path),
        None => download(hub, model, file)
            .await
            .map_err(|error| explain(hub, model, error)),
    }
}

/// One of `files`, if the model has any: the first in the cache, or else the first on the hub.
pub(super) async fn fetch_any(
    hub: &HFClient,
    model: &str,
    files: &[&str],
) -> Result<Option<PathBuf>, Error> {
    for file in files {
        if let Some(path) = cached(hub, model, file).await {
            return Ok(Some(path));
        }
    }
    for file in files {
        match download(hub, model, file).await {
            Ok(path) => return Ok(Some(path)),
            Err(HFError::EntryNotFound { .. }) => {}
            Err(error) => return Err(explain(hub, model, error)),
        }
    }
    Ok(None)
}

/// Left to itself, the client asks the hub first, and is slow to give up when offline.
async fn cached(hub: &HFClient, model: &str, file: &str) -> Option<PathBuf> {
    let (owner, name) = hf_hub::split_id(model);
    let repository = hub.model(owner, name);
    let request = repository.download_file().filename(file);
    request.local_files_only(true).send().await.ok()
}

async fn download(hub: &HFClient, model: &str, file: &str) -> Result<PathBuf, HFError> {
    let (owner, name) = hf_hub::split_id(model);
    let repository = hub.model(owner, name);
    let request = || repository.download_file().filename(file);
    let progress = Arc::new(Progress::new(format!("{model}/{file}")));
    let patience = patience();
    let result = loop {
        // The client has no time limit of its own.
        let result = tokio::select! {
            result = request().progress(progress.clone()).send() => result,
            () = progress.silence(patience) => Err(HFError::Other(format!(
                "{} sent nothing for {patience:?}; try again, or raise HF_HUB_DOWNLOAD_TIMEOUT",
                hub.endpoint(),
            ))),
        };
        match result {
            Err(HFError::CacheLockTimeout { .. }) => {
                progress.note("Waiting for another download of the same file")
            }
            result => break result,
        }
    };
    progress.bar.finish_and_clear();
    result
}

fn explain(hub: &HFClient, model: &str, error: HFError) -> Error {
    Error::Download {
        model: model.to_owned(),
        cause: match &error {
            HFError::Request { .. } => format!(
                "the connection to {} failed: {}. Only the first run needs the network",
                hub.endpoint(),
                root_cause(&error),
            ),
            HFError::Io(cause) => format!(
                "cannot write to {}: {cause}. Set HF_HOME to use another folder",
                hub.cache_dir().display(),
            ),
            other => other.to_string(),
        },
    }
}

pub(crate) fn connect(model: &str) -> Result<HFClient, Error> {
    HFClient::new().map_err(|error| Error::Download {
        model: model.to_owned(),
        cause: match error {
            HFError::Url(cause) => format!("HF_ENDPOINT is not a URL: {cause}"),
            other => root_cause(&other),
        },
    })
}

/// The outer layers of a network error only say that a request failed.
fn root_cause(error: &dyn std::error::Error) -> String {
    let chain = iter::successors(Some(error), |error| error.source());
    chain.last().unwrap_or(error).to_string()
}

fn patience() -> Duration {
    env::var("HF_HUB_DOWNLOAD_TIMEOUT")
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds.parse().ok()?).ok())
        .unwrap_or(DEFAULT_PATIENCE)
}

struct Progress {
    file: String,
    bar: ProgressBar,
    started: Once,
    activity: Notify,
}

impl Progress {
    fn new(file: String) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")
            .expect("the template is valid");
        Self {
            file,
            bar: ProgressBar::hidden().with_style(style),
            started: Once::new(),
            activity: Notify::new(),
        }
    }

    /// Prints also when standard error is not a terminal, and the bar is hidden.
    fn note(&self, note: &str) {
        LINES.suspend(|| eprintln!("{note}"));
    }

    fn start(&self, total_bytes: u64) {
        self.note(&format!(
            "Downloading {} ({})",
            self.file,
            HumanBytes(total_bytes)
        ));
        self.bar.set_length(total_bytes);
        LINES.add(self.bar.clone());
    }

    /// Some transfers report on a timer, so only a higher count shows that they are alive.
    fn advance(&self, bytes: u64) {
        if bytes > self.bar.position() {
            self.bar.set_position(bytes);
            self.activity.notify_one();
        }
    }

    async fn silence(&self, length: Duration) {
        while timeout(length, self.activity.notified()).await.is_ok() {}
    }
}

impl ProgressHandler for Progress {
    fn on_progress(&self, event: &ProgressEvent) {
        let ProgressEvent::Download(event) = event else {
            return;
        };
        match event {
            DownloadEvent::Start { total_bytes, .. } => {
                self.started.call_once(|| self.start(*total_bytes))
            }
            DownloadEvent::Progress { files } => files
                .iter()
                .for_each(|file| self.advance(file.bytes_completed)),
            DownloadEvent::AggregateProgress {
                bytes_completed, ..
            } => self.advance(*bytes_completed),
            DownloadEvent::Complete => {}
        }
    }
}
