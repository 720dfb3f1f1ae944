//! The client against llama.cpp's server.

use pocketflow::Retry;
use pocketflow_examples::llm::{Finish, Message};
use serde_json::json;

use crate::server::llama::{self, KEY};
use crate::server::loopback::{AT_ONCE, assert_fails, choice, fitting, from};

#[tokio::test]
#[ignore = "needs llama-server and a model for it, which .ci/llama-server installs"]
async fn the_client_works_with_llama_server() {
    let (mut server, origin) = llama::start("0").await;
    let url = format!("{origin}/v1");
    let place = [("LLM_BASE_URL", &*url), ("LLM_MODEL", "smol")];
    let connect = |key| from(&[place[0], place[1], ("LLM_API_KEY", key)]).unwrap();
    let mut llm = connect(KEY);
    llm.settings.max_tokens = 32;

    let capital = [Message::user("What is the capital of France?")];
    let mut pieces = Vec::new();
    let reply = llm.stream(&capital, |piece| pieces.push(piece.to_owned()));
    let reply = reply.await.unwrap();
    assert!(reply.text.contains("Paris"), "{reply:?}");
    assert!(pieces.len() > 1, "{pieces:?}");
    assert_eq!(pieces.concat(), reply.text);
    assert!(reply.prompt_tokens > 0);

    // Only the server's grammar makes so small a model keep to these shapes.
    choice(&llm).await.unwrap();
    let fields = json!({ "is_a_city": { "type": "boolean" } });
    let schema = json!({ "type": "object", "properties": fields, "required": ["is_a_city"] });

    let verdict = fitting(&llm, &schema).await.unwrap();
    assert!(verdict["is_a_city"].is_boolean(), "{verdict}");

    llm.settings.max_tokens = 2;
    let reply = llm.chat(&capital).await.unwrap();
    assert_eq!((reply.finish, reply.reply_tokens), (Finish::TokenLimit, 2));
    assert_fails(fitting(&llm, &schema).await, "cut off", AT_ONCE);

    let too_long = [Message::user("word ".repeat(1000))];
    assert_fails(llm.chat(&too_long).await, "answered 400", Retry::Never);
    let stranger = connect("another-key");
    assert_fails(stranger.chat(&capital).await, "answered 401", Retry::Never);
    server.kill().await.unwrap();
}
