//! Downloads from a hub on the loopback interface.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use hf_hub::HFClient;
use pocketflow_examples::model::{Chat, Error, Message, Model, Settings};
use tempfile::TempDir;

use crate::model::tiny;

#[derive(Clone, Copy, PartialEq)]
enum Behaviour {
    Serve,
    NotFound,
    HangUp,
    CutWeightsShort,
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
        let files: Vec<_> = fs::read_dir(folder)
            .unwrap()
            .map(Result::unwrap)
            .map(|file| {
                (
                    file.file_name().into_string().unwrap(),
                    fs::read(file.path()).unwrap(),
                )
            })
            .collect();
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
    let (status, name, bytes) = match (behaviour, file) {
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

async fn load(url: &str, cache: &Path) -> Result<Model, Error> {
    let client = HFClient::builder()
        .endpoint(url)
        .cache_dir(cache)
        .token("unused")
        .retry_max_attempts(0);
    Model::from_hub(&client.build().unwrap(), "tests/tiny").await
}

async fn assert_works(model: Model) {
    let reply = model
        .chat(&[Message::user("Hi")], Settings::default(), |_| {})
        .await;
    assert_eq!(reply.unwrap().text, "ok");
}

#[tokio::test]
async fn a_downloaded_model_no_longer_needs_the_hub() {
    let hub = Hub::start(Behaviour::Serve);
    assert_works(hub.load().await.unwrap()).await;
    for behaviour in [Behaviour::HangUp, Behaviour::NotFound] {
        hub.switch_to(behaviour);
        assert_works(hub.load().await.unwrap()).await;
    }
}

#[tokio::test]
async fn shards_are_downloaded_and_then_no_longer_need_the_hub() {
    let hub = Hub::with(&tiny::sharded_folder("ok"), Behaviour::Serve);
    assert_works(hub.load().await.unwrap()).await;
    hub.switch_to(Behaviour::HangUp);
    assert_works(hub.load().await.unwrap()).await;
}

#[tokio::test]
async fn a_model_is_refused_before_its_weights_are_downloaded() {
    let folder = tiny::reciting_folder("ok");
    fs::write(folder.path().join("tokenizer_config.json"), "{}").unwrap();
    let hub = Hub::with(&folder, Behaviour::CutWeightsShort);
    let error = hub.load().await.unwrap_err().to_string();
    assert!(error.contains("it has no chat template"), "{error}");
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
    let error = Hub::start(Behaviour::NotFound)
        .load()
        .await
        .unwrap_err()
        .to_string();
    assert!(error.contains("not found: config.json"), "{error}");
}

#[tokio::test]
async fn a_download_that_breaks_off_does_not_spoil_the_next() {
    let hub = Hub::start(Behaviour::CutWeightsShort);
    let error = hub.load().await.unwrap_err();
    assert!(matches!(error, Error::Download { .. }), "{error}");
    hub.switch_to(Behaviour::Serve);
    assert_works(hub.load().await.unwrap()).await;
}

#[tokio::test]
async fn a_cache_that_cannot_be_written_is_named() {
    let hub = Hub::start(Behaviour::Serve);
    let not_a_folder = tempfile::NamedTempFile::new().unwrap();
    let error = load(&hub.url, not_a_folder.path())
        .await
        .unwrap_err()
        .to_string();
    let expected = format!("cannot write to {}", not_a_folder.path().display());
    assert!(error.contains(&expected), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_silent_hub_is_given_up_on() {
    let never_accepts = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", never_accepts.local_addr().unwrap());
    let cache = tempfile::tempdir().unwrap();
    let error = load(&url, cache.path()).await.unwrap_err().to_string();
    assert!(error.contains("sent nothing for"), "{error}");
}
