//! The client against llama.cpp's server.

use pocketflow::Retry;
use pocketflow_examples::llm::{Error, Finish, Message, retry};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::server::Next;
use crate::server::llama::{self, KEY};
use crate::server::loopback::from;

#[derive(Debug, Deserialize, JsonSchema)]
struct Verdict {
    #[expect(dead_code, reason = "the model is too small to get it right")]
    is_a_city: bool,
}

#[tokio::test]
#[ignore = "needs llama-server and a model for it, which .ci/llama-server installs"]
async fn the_client_works_with_llama_server() {
    let (mut server, origin) = llama::start("0").await;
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
