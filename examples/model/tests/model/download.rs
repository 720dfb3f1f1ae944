//! Downloads from a hub on the loopback interface.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, thread};

use pocketflow_model::{Error, Model};
use tempfile::TempDir;

use crate::{ask, assert_fails, tiny};

#[derive(Clone, Copy, PartialEq)]
enum Behaviour {
    Serve,
    NotFound,
    HangUp,
    CutWeightsShort,
    /// Wants the token, has renamed the model, and keeps its files on this port of another host.
    Redirect(u16),
    /// Is that other host, which must not see the token.
    Store,
    TagOutsideTheCache,
}

struct Hub {
    url: String,
    cache: TempDir,
    behaviour: Arc<Mutex<Behaviour>>,
}

impl Hub {
    fn start(behaviour: Behaviour) -> Self {
        Self::with(&tiny::reciting_folder("ok"), behaviour)
    }

    fn with(folder: &TempDir, behaviour: Behaviour) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let hub = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            cache: tempfile::tempdir().unwrap(),
            behaviour: Arc::new(Mutex::new(behaviour)),
        };
        // The thread outlives the test, so it holds the files in memory.
        let mut files = Vec::new();
        for file in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let name = file.file_name().into_string().unwrap();
            files.push((name, fs::read(file.path()).unwrap()));
        }
        let behaviour = hub.behaviour.clone();
        thread::spawn(move || {
            for stream in listener.incoming() {
                respond(&stream.unwrap(), &files, *behaviour.lock().unwrap());
            }
        });
        hub
    }

    fn switch_to(&self, behaviour: Behaviour) {
        *self.behaviour.lock().unwrap() = behaviour;
    }

    async fn load(&self) -> Result<Model, Error> {
        load(&self.url, self.cache.path()).await
    }
}

fn respond(mut stream: &TcpStream, files: &[(String, Vec<u8>)], behaviour: Behaviour) {
    let lines = BufReader::new(stream).lines().map(Result::unwrap);
    let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let file = files
        .iter()
        .find(|(name, _)| request[0].contains(&format!("/{name} ")));
    let is_signed = request
        .iter()
        .any(|line| line.ends_with("Bearer token-of-this-test"));
    let (status, name, bytes) = match (behaviour, file) {
        (Behaviour::Redirect(_), _) if !is_signed => ("401 Unauthorized", "", &[][..]),
        (Behaviour::Store, _) if is_signed => ("400 Bad Request", "", &[][..]),
        (Behaviour::Redirect(port), Some((name, _))) => {
            let headers = match request[0].contains("/renamed/") {
                false => format!("Location: /tests/renamed/resolve/main/{name}"),
                true => format!(
                    "Location: http://localhost:{port}/{name}\r\nETag: \"of-the-redirect\"\r\n\
                     X-Linked-ETag: \"linked-{name}\"\r\nX-Repo-Commit: b"
                ),
            };
            let head = "HTTP/1.1 302 Found\r\nConnection: close\r\nContent-Length: 0";
            return write!(stream, "{head}\r\n{headers}\r\n\r\n").unwrap();
        }
        (Behaviour::TagOutsideTheCache, _) => ("200 OK", "../../outside", &[][..]),
        (Behaviour::HangUp, _) => return,
        (Behaviour::NotFound, _) | (_, None) => ("404 Not Found", "", &[][..]),
        (_, Some((name, bytes))) => ("200 OK", &**name, &**bytes),
    };
    let (length, commit) = (bytes.len(), "a".repeat(40));
    let head = format!(
        "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\
         ETag: \"{name}\"\r\nX-Repo-Commit: {commit}\r\n\r\n"
    );
    stream.write_all(head.as_bytes()).unwrap();
    if request[0].starts_with("GET") {
        let cut = behaviour == Behaviour::CutWeightsShort && name == "model.safetensors";
        stream
            .write_all(&bytes[..if cut { length / 2 } else { length }])
            .unwrap();
    }
}

fn client(url: &str, cache: &Path) -> pocketflow_model::Hub {
    pocketflow_model::Hub {
        endpoint: url.to_owned(),
        cache: cache.to_owned(),
        token: Some("token-of-this-test".into()),
        patience: Duration::from_secs(120),
    }
}

async fn load(url: &str, cache: &Path) -> Result<Model, Error> {
    Model::from_hub(&client(url, cache), "tests/tiny").await
}

async fn assert_works(model: Result<Model, Error>) {
    assert_eq!(ask(&model.unwrap(), "Hi", 9).await.text, "ok");
}

#[tokio::test]
async fn a_downloaded_model_no_longer_needs_the_hub_whether_whole_or_sharded() {
    for folder in [tiny::reciting_folder("ok"), tiny::sharded_folder("ok")] {
        let hub = Hub::with(&folder, Behaviour::Serve);
        for behaviour in [Behaviour::Serve, Behaviour::HangUp, Behaviour::NotFound] {
            hub.switch_to(behaviour);
            assert_works(hub.load().await).await;
        }
    }
}

#[tokio::test]
async fn a_model_is_refused_before_its_weights_are_downloaded() {
    let folder = tiny::reciting_folder("ok");
    fs::write(folder.path().join("tokenizer_config.json"), "{}").unwrap();
    let hub = Hub::with(&folder, Behaviour::CutWeightsShort);
    assert_fails(hub.load().await, "it has no chat template");
}

#[tokio::test]
async fn a_failed_connection_names_the_model_and_the_hub() {
    let hub = Hub::start(Behaviour::HangUp);
    let error = hub.load().await.unwrap_err().to_string();
    let expected = format!(
        "cannot download the model tests/tiny: the connection to {} failed",
        hub.url
    );
    assert!(error.starts_with(&expected), "{error}");
}

#[tokio::test]
async fn a_file_that_the_hub_lacks_is_named() {
    let hub = Hub::start(Behaviour::NotFound);
    assert_fails(hub.load().await, "not found: config.json");
}

#[tokio::test]
async fn a_download_that_breaks_off_does_not_spoil_the_next() {
    let hub = Hub::start(Behaviour::CutWeightsShort);
    let error = hub.load().await.unwrap_err();
    assert!(matches!(error, Error::Download { .. }), "{error}");
    hub.switch_to(Behaviour::Serve);
    assert_works(hub.load().await).await;
}

#[tokio::test]
async fn a_cache_that_cannot_be_written_is_named() {
    let hub = Hub::start(Behaviour::Serve);
    let not_a_folder = tempfile::NamedTempFile::new().unwrap();
    let expected = format!("cannot write to {}", not_a_folder.path().display());
    assert_fails(load(&hub.url, not_a_folder.path()).await, &expected);
}

#[tokio::test]
async fn a_silent_hub_is_given_up_on() {
    let never_accepts = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", never_accepts.local_addr().unwrap());
    let cache = tempfile::tempdir().unwrap();
    let mut hub = client(&url, cache.path());
    hub.patience = Duration::from_millis(100);
    let result = Model::from_hub(&hub, "tests/tiny").await;
    assert_fails(result, "sent nothing for");
}

#[tokio::test]
async fn redirects_are_followed_and_only_the_hub_sees_the_token() {
    let store = Hub::start(Behaviour::Store);
    let port = store.url.rsplit_once(':').unwrap().1.parse().unwrap();
    let hub = Hub::start(Behaviour::Redirect(port));
    assert_works(hub.load().await).await;
    let folder = hub.cache.path().join("models--tests--tiny");
    assert_eq!(fs::read_to_string(folder.join("refs/main")).unwrap(), "b");
    assert_eq!(
        fs::read(folder.join("snapshots/b/config.json")).unwrap(),
        fs::read(folder.join("blobs/linked-config.json")).unwrap()
    );
}

#[tokio::test]
async fn a_model_that_another_client_cached_needs_no_hub() {
    let hub = Hub::start(Behaviour::HangUp);
    let folder = hub.cache.path().join("models--tests--tiny");
    for part in ["refs", "snapshots/abc"] {
        fs::create_dir_all(folder.join(part)).unwrap();
    }
    fs::write(folder.join("refs/main"), "abc").unwrap();
    let files = tiny::reciting_folder("ok");
    for file in fs::read_dir(&files).unwrap().map(Result::unwrap) {
        let copy = folder.join("snapshots/abc").join(file.file_name());
        fs::copy(file.path(), copy).unwrap();
    }
    assert_works(hub.load().await).await;
}

#[tokio::test]
async fn two_downloads_of_one_model_both_work() {
    let hub = Hub::start(Behaviour::Serve);
    let (first, second) = tokio::join!(hub.load(), hub.load());
    assert_works(first).await;
    assert_works(second).await;
}

#[tokio::test]
async fn what_is_no_hub_is_named() {
    let hub = Hub::start(Behaviour::TagOutsideTheCache);
    for url in [&hub.url, "no address"] {
        assert_fails(load(url, hub.cache.path()).await, "HF_ENDPOINT");
    }
    assert_eq!(fs::read_dir(&hub.cache).unwrap().count(), 0);
}
