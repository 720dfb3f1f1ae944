//! A server that follows a script, and the programs as Cargo has built them.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::{env, thread};

use serde_json::{Value, json};

pub const KEY: &str = "key-of-this-test";

pub struct Server {
    pub url: String,
    bodies: Arc<Mutex<Vec<Vec<u8>>>>,
}

impl Server {
    /// `script` takes the number of a request, from 0, and gives the status and the body.
    pub fn with(script: impl Fn(usize) -> (u16, String) + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let bodies = Arc::new(Mutex::new(Vec::new()));
        let kept = Arc::clone(&bodies);
        thread::spawn(move || {
            for (number, stream) in listener.incoming().enumerate() {
                let mut stream = BufReader::new(stream.unwrap());
                let head =
                    (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                let lengths = head.filter_map(|line| {
                    line.strip_prefix("content-length: ")?.parse::<usize>().ok()
                });
                let mut body = vec![0; lengths.sum::<usize>()];
                stream.read_exact(&mut body).unwrap();
                kept.lock().unwrap().push(body);
                let (status, body) = script(number);
                let pause = if status == 429 { "retry-after: 3\r\n" } else { "" };
                let head = format!(
                    "HTTP/1.1 {status} -\r\nconnection: close\r\n{pause}\
                     content-type: application/json\r\ncontent-length: {}",
                    body.len()
                );
                // The client may have been killed.
                let _ = write!(stream.get_mut(), "{head}\r\n\r\n{body}");
            }
        });
        Self { url, bodies }
    }

    /// A model that gives these messages in order, for 5,000 tokens each, and then fails.
    pub fn model(messages: impl Into<Vec<Value>>) -> Self {
        let messages = messages.into();
        Self::with(move |number| match messages.get(number) {
            Some(message) => {
                let choice = json!({ "message": message, "finish_reason": "stop" });
                (200, json!({ "choices": [choice], "usage": { "total_tokens": 5000 } }).to_string())
            }
            None => (500, String::new()),
        })
    }

    pub fn asked(&self) -> Vec<String> {
        let bodies = self.bodies.lock().unwrap();
        bodies.iter().map(|body| String::from_utf8_lossy(body).into_owned()).collect()
    }

    /// The program `name`, which knows of no other server.
    pub fn command(&self, name: &str) -> Command {
        let examples = env::current_exe().unwrap().parent().unwrap().with_file_name("examples");
        let program = examples.join(name).with_extension(env::consts::EXE_EXTENSION);
        assert!(program.exists(), "run `cargo test` without `--test`, so that it builds {name}");
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap())
            .env("LLM_MODEL", "small-medium");
        command.env("LLM_BASE_URL", &self.url).env("OTEL_EXPORTER_OTLP_ENDPOINT", &self.url);
        command.env("LLM_API_KEY", KEY);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Gives standard output, or standard error if the program fails.
    pub fn run(&self, name: &str, args: &[&str], input: &str) -> Result<String, String> {
        let mut child = self.command(name).args(args).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }
}

pub fn says(text: &str) -> Value {
    json!({ "role": "assistant", "content": text })
}

pub fn calls(name: &str, arguments: Value) -> Value {
    calls_each(&[(name, &arguments.to_string())])
}

/// The calls have the ids `c0`, `c1` and so on.
pub fn calls_each(calls: &[(&str, &str)]) -> Value {
    let calls = calls.iter().enumerate().map(|(number, (name, arguments))| {
        let function = json!({ "name": name, "arguments": arguments });
        json!({ "id": format!("c{number}"), "type": "function", "function": function })
    });
    json!({ "role": "assistant", "tool_calls": Vec::from_iter(calls) })
}

#[track_caller]
pub fn has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "no {part:?} in {}", text.as_ref());
}
