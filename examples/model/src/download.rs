//! Brings one file from the hub into the cache.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use indicatif::{HumanBytes, ProgressBar};
use tokio::sync::oneshot;
use ureq::config::RedirectAuthHeaders;
use ureq::http::{Response, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::WithoutBody;
use ureq::{Agent, Body, RequestBuilder};

use super::Hub;
use super::cache::{Cache, is_plain};
use super::progress::{self, LINES};

const PAUSES_BETWEEN_TRIES: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(2)];
const MOST_REDIRECTS: usize = 10;

pub(crate) enum Failure {
    Address,
    Connection(String),
    Silence,
    Status(u16),
    NoHub,
    Disk(io::Error),
    Stopped,
}

impl From<ureq::Error> for Failure {
    fn from(error: ureq::Error) -> Self {
        match error {
            ureq::Error::StatusCode(status) => Self::Status(status),
            ureq::Error::Timeout(_) => Self::Silence,
            ureq::Error::Io(cause) => Self::Connection(cause.to_string()),
            other => Self::Connection(other.to_string()),
        }
    }
}

/// It has a thread of its own, since a runtime that shuts down would wait for a stalled read.
pub(crate) async fn run(hub: &Hub, model: &str, file: &str) -> Result<PathBuf, Failure> {
    let (caller, result) = oneshot::channel();
    let download = Download {
        agent: agent(hub.patience),
        hub: hub.clone(),
        model: model.to_owned(),
        file: file.to_owned(),
        caller,
    };
    thread::spawn(move || {
        let mut result = download.attempt();
        for pause in PAUSES_BETWEEN_TRIES {
            if let Err(Failure::Connection(_) | Failure::Status(408 | 429 | 500..)) = result {
                thread::sleep(pause);
                result = download.attempt();
            }
        }
        let _ = download.caller.send(result);
    });
    result.await.unwrap_or(Err(Failure::Stopped))
}

/// It trusts the system's certificates, and takes a proxy from the usual variables.
fn agent(patience: Duration) -> Agent {
    #[allow(deprecated, reason = "`ring` lacks only post-quantum keys")]
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .redirect_auth_headers(RedirectAuthHeaders::SameHost)
        .timeout_resolve(Some(patience))
        .timeout_connect(Some(patience))
        .timeout_per_read(Some(patience));
    config.build().new_agent()
}

struct Download {
    agent: Agent,
    hub: Hub,
    model: String,
    file: String,
    caller: oneshot::Sender<Result<PathBuf, Failure>>,
}

/// Which content a file has now.
struct Version {
    url: String,
    commit: String,
    tag: String,
}

impl Download {
    fn attempt(&self) -> Result<PathBuf, Failure> {
        self.still_wanted()?;
        let Version { url, commit, tag } = self.version()?;
        let cache = Cache::new(&self.hub.cache, &self.model);
        let (blob, lock) = cache.blob(&tag).map_err(Failure::Disk)?;
        self.wait_for(&lock)?;
        if !blob.is_file() {
            let part = blob.with_file_name(format!("{tag}.incomplete"));
            let saved = self.save(&url, &part);
            let saved = saved.and_then(|()| fs::rename(&part, &blob).map_err(Failure::Disk));
            saved.inspect_err(|_| drop(fs::remove_file(&part)))?;
        }
        cache.link(&commit, &self.file, &tag).map_err(Failure::Disk)
    }

    /// The hub tells the version as it redirects to the content, so redirects are followed here.
    fn version(&self) -> Result<Version, Failure> {
        let endpoint = self.hub.endpoint.trim_end_matches('/');
        origin(endpoint).ok_or(Failure::Address)?;
        let mut url = format!("{endpoint}/{}/resolve/main/{}", self.model, self.file);
        for _ in 0..MOST_REDIRECTS {
            let request = self.signed(self.agent.head(&url), &url);
            let response = request.config().max_redirects(0).build().call()?;
            let moved =
                header(&response, "location").filter(|_| response.status().is_redirection());
            let own_tag = header(&response, "etag").filter(|_| moved.is_none());
            let tag = header(&response, "x-linked-etag").or(own_tag);
            url = match (header(&response, "x-repo-commit"), tag, moved) {
                (Some(commit), Some(tag), _) => {
                    let tag = tag.trim_start_matches("W/").trim_matches('"');
                    if !is_plain(tag) || !is_plain(commit) {
                        break;
                    }
                    let (commit, tag) = (commit.to_owned(), tag.to_owned());
                    return Ok(Version { url, commit, tag });
                }
                (_, _, Some(path)) if path.starts_with('/') => {
                    origin(&url).ok_or(Failure::NoHub)? + path
                }
                (_, _, Some(elsewhere)) => elsewhere.to_owned(),
                _ => break,
            };
        }
        Err(Failure::NoHub)
    }

    /// The token goes only to the hub itself.
    fn signed(
        &self,
        request: RequestBuilder<WithoutBody>,
        url: &str,
    ) -> RequestBuilder<WithoutBody> {
        match &self.hub.token {
            Some(token) if origin(url) == origin(&self.hub.endpoint) => {
                request.header("authorization", format!("Bearer {token}"))
            }
            _ => request,
        }
    }

    fn wait_for(&self, lock: &File) -> Result<(), Failure> {
        let mut waiting = Some("Waiting for another download of the same file");
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(()),
                Err(TryLockError::Error(cause)) => return Err(Failure::Disk(cause)),
                Err(TryLockError::WouldBlock) => waiting.take().into_iter().for_each(note),
            }
            self.still_wanted()?;
            thread::sleep(Duration::from_millis(200));
        }
    }

    fn save(&self, url: &str, path: &Path) -> Result<(), Failure> {
        let mut file = File::create(path).map_err(Failure::Disk)?;
        let body = self.signed(self.agent.get(url), url).call()?.into_body();
        let bar = self.announce(body.content_length());
        let (mut body, mut buffer) = (body.into_reader(), vec![0; 1 << 16]);
        loop {
            self.still_wanted()?;
            match body.read(&mut buffer).map_err(ureq::Error::from)? {
                0 => return file.sync_all().map_err(Failure::Disk),
                length => {
                    file.write_all(&buffer[..length]).map_err(Failure::Disk)?;
                    bar.inc(length as u64);
                }
            }
        }
    }

    fn announce(&self, bytes: Option<u64>) -> ProgressBar {
        let size = bytes.map_or(String::new(), |bytes| format!(" ({})", HumanBytes(bytes)));
        note(&format!("Downloading {}/{}{size}", self.model, self.file));
        let bar = progress::line("{wide_bar} {bytes}/{total_bytes}, {eta} left");
        bar.set_length(bytes.unwrap_or_default());
        bar
    }

    fn still_wanted(&self) -> Result<(), Failure> {
        match self.caller.is_closed() {
            true => Err(Failure::Stopped),
            false => Ok(()),
        }
    }
}

/// Prints also when standard error is not a terminal, and the bar is hidden.
fn note(note: &str) {
    LINES.suspend(|| eprintln!("{note}"));
}

fn origin(url: &str) -> Option<String> {
    let url: Uri = url.parse().ok()?;
    Some(format!("{}://{}", url.scheme()?, url.authority()?))
}

fn header<'r>(response: &'r Response<Body>, name: &str) -> Option<&'r str> {
    response.headers().get(name)?.to_str().ok()
}
