//! Starts llama.cpp's server.

use std::env;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::time::timeout;

pub const KEY: &str = "key-for-this-test";

/// Gives the server, which is killed when it is dropped, and its origin.
pub async fn start(port: &str) -> (Child, String) {
    let started = timeout(Duration::from_secs(120), launch(port)).await;
    started.expect("the server did not start")
}

async fn launch(port: &str) -> (Child, String) {
    let setting = |name| {
        env::var_os(name).unwrap_or_else(|| panic!("{name} is not set; .ci/llama-server prints it"))
    };
    let mut server = Command::new(setting("LLAMA_SERVER"))
        .arg("--model")
        .arg(setting("LLAMA_MODEL"))
        // With port 0 the system picks a free one, and the log names it.
        .args(["--host", "127.0.0.1", "--port", port, "--api-key", KEY])
        // Its threads spin while they wait for each other, which is slow on a busy machine.
        .args(["--ctx-size", "512", "--parallel", "1", "--threads", "1"])
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .expect("cannot start LLAMA_SERVER");
    let mut log = BufReader::new(server.stderr.take().unwrap()).lines();
    while let Some(line) = log.next_line().await.unwrap() {
        eprintln!("{line}");
        if let Some((_, origin)) = line.split_once("server is listening on ") {
            let origin = origin.trim().to_owned();
            tokio::spawn(async move { while let Ok(Some(_)) = log.next_line().await {} });
            return (server, origin);
        }
    }
    panic!("the server ended before it listened");
}
