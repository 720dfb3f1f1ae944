//! The client against llama.cpp's server.

use std::env;
use std::process::Stdio;
use std::time::Duration;

use pocketflow::Retry;
use pocketflow_examples::llm::{Error, Finish, Message, retry};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::time::timeout;

use crate::Next;
use crate::loopback::from;

const KEY: &str = "key-for-this-test";

/// Gives the server, which is killed when it is dropped, and its origin.
async fn start() -> (Child, String) {
    let setting = |name| {
        env::var_os(name).unwrap_or_else(|| panic!("{name} is not set; .ci/llama-server prints it"))
    };
    let mut server = Command::new(setting("LLAMA_SERVER"))
        .arg("--model")
        .arg(setting("LLAMA_MODEL"))
        // With port 0 the system picks a free one, and the log names it.
        .args(["--host", "127.0.0.1", "--port", "0", "--api-key", KEY])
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

#[derive(Debug, Deserialize, JsonSchema)]
struct Verdict {
    #[expect(dead_code, reason = "the model is too small to get it right")]
    is_a_city: bool,
}

#[tokio::test]
#[ignore = "needs llama-server and a model for it, which .ci/llama-server installs"]
async fn the_client_works_with_llama_server() {
    let started = timeout(Duration::from_secs(120), start()).await;
    let (mut server, origin) = started.expect("the server did not start");
    let url = format!("{origin}/v1");
    let connect = |key| {
        from(&[
            ("LLM_BASE_URL", &url),
            ("LLM_MODEL", "smol"),
            ("LLM_API_KEY", key),
        ])
        .unwrap()
    };
    let mut llm = connect(KEY);
    llm.settings.max_tokens = 32;

    let capital = [Message::user("What is the capital of France?")];
    let mut pieces = Vec::new();
    let reply = llm
        .stream(&capital, |piece| pieces.push(piece.to_owned()))
        .await
        .unwrap();
    assert!(reply.text.contains("Paris"), "{reply:?}");
    assert!(
        pieces.len() > 1 && pieces.concat() == reply.text,
        "{pieces:?}"
    );
    assert!(reply.prompt_tokens > 0);

    // Only the server's grammar makes so small a model keep to these shapes.
    llm.choose::<Next>(&[Message::user("Search, or answer?")])
        .await
        .unwrap();
    llm.json::<Verdict>(&[Message::user("Is Paris a city?")])
        .await
        .unwrap();

    llm.settings.max_tokens = 2;
    let reply = llm.chat(&capital).await.unwrap();
    assert_eq!((reply.finish, reply.reply_tokens), (Finish::TokenLimit, 2));
    let cut = llm.json::<Verdict>(&capital).await;
    assert!(matches!(cut, Err(Error::CutOff { .. })), "{cut:?}");

    let too_long = [Message::user("word ".repeat(1000))];
    for (result, wanted) in [
        (llm.chat(&too_long).await, 400),
        (connect("another-key").chat(&capital).await, 401),
    ] {
        let error = result.unwrap_err();
        assert!(
            matches!(error, Error::Status { status, .. } if status == wanted),
            "{error}"
        );
        assert_eq!(retry(&error), Retry::Never);
    }
    server.kill().await.unwrap();
}
