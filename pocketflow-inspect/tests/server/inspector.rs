//! Starting the inspector, and sending it requests.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub fn command() -> Command {
    Command::new(env!("CARGO_BIN_EXE_pocketflow-inspect"))
}

/// A folder, and the path of a store in it. The name has letters that a SQLite URI must escape.
pub fn folder() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my runs #1%.db");
    (folder, path)
}

pub struct Inspector {
    child: Child,
    pub host: String,
    pub token: String,
}

impl Inspector {
    pub fn start(store: &Path, options: &[&str]) -> Self {
        let mut command = command();
        command.arg(store).args(["--port", "0"]).args(options);
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap())
            .read_line(&mut line)
            .unwrap();
        let parts = Vec::from_iter(line.split('/').map(str::to_owned));
        let [_, _, host, token, _] = parts.try_into().expect("it prints its address");
        Self { child, host, token }
    }

    /// Gives the status, the head and the body of the reply.
    pub fn raw(&self, request: impl AsRef<[u8]>) -> (u16, String, String) {
        let (mut stream, mut reply) = (TcpStream::connect(&self.host).unwrap(), String::new());
        stream.write_all(request.as_ref()).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        (
            head[9..12].parse().unwrap(),
            head.to_owned(),
            body.to_owned(),
        )
    }

    /// The head of a request from the page. `framing` is the header that says where its body ends.
    pub fn head(&self, method: &str, name: &str, framing: &str) -> String {
        let Self { host, token, .. } = self;
        format!(
            "{method} /{token}/api/{name} HTTP/1.1\r\nHost: {host}\r\nOrigin: http://{host}\r\n\
             {framing}\r\n\r\n"
        )
    }

    pub fn send(&self, method: &str, name: &str, body: &str) -> (u16, String) {
        let head = self.head(method, name, &format!("Content-Length: {}", body.len()));
        let (status, _, body) = self.raw(head + body);
        (status, body)
    }

    #[track_caller]
    pub fn get(&self, name: &str) -> Value {
        let (status, body) = self.send("GET", name, "");
        assert_eq!(status, 200, "{body}");
        serde_json::from_str(&body).unwrap()
    }

    /// The address of an act on a run as it stands now, as in `cancel` and `flow=asking&id=a`.
    #[track_caller]
    pub fn on(&self, act: &str, run: &str) -> String {
        let now = self.get(&format!("run?{run}"));
        let question = &now["questions"][0];
        let mut fields = form_urlencoded::Serializer::new(String::new());
        for (name, value) in [
            ("seen", &now["seen"]),
            ("question", &question["id"]),
            ("path", &question["path"]),
        ] {
            fields.append_pair(name, value.as_str().unwrap_or_default());
        }
        format!("{act}?{run}&{}&step={}", fields.finish(), now["last"])
    }

    #[track_caller]
    pub fn act(&self, name: &str, body: &str) {
        let (status, body) = self.send("POST", name, body);
        assert_eq!(status, 200, "{body}");
    }
}

impl Drop for Inspector {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The `field` of each item of a list.
pub fn each(list: &Value, field: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[field].clone())
        .collect()
}
