//! From the variables to the request.

use pocketflow::Retry;
use pocketflow_examples::llm::{Error, Llm, Message};
use serde_json::json;

use crate::server::loopback::*;

#[tokio::test]
async fn a_request_has_the_conversation_the_settings_and_the_key() {
    let server = Loopback::start([says("Hi")]);
    let mut llm = server.llm_with(&[("LLM_API_KEY", " sk-test-1234\r\n")]);
    (llm.settings.max_tokens, llm.settings.temperature) = (7, 0.5);
    let messages = [
        Message::system("a"),
        Message::user("b"),
        Message::assistant("c"),
    ];
    llm.chat(&messages).await.unwrap();

    let asked = &server.asked()[0];
    assert_eq!(asked.headers["authorization"], "Bearer sk-test-1234");
    let wanted = json!({
        "model": "small",
        "messages": [
            { "role": "system", "content": "a" },
            { "role": "user", "content": "b" },
            { "role": "assistant", "content": "c" },
        ],
        "max_tokens": 7,
        "temperature": 0.5,
        "stream": true,
        "stream_options": { "include_usage": true },
    });
    assert_eq!(asked.body, wanted);
}

#[tokio::test]
async fn any_name_goes_to_the_users_server_unchanged_and_with_no_key() {
    for name in ["claude-x", "gpt-4o", "mistral-medium", "qwen:7b", "a::b"] {
        let server = Loopback::start([says("Hi")]);
        let llm = server.llm_with(&[("LLM_MODEL", name), ("LLM_API_KEY", "")]);
        llm.chat(&question()).await.unwrap();
        let asked = &server.asked()[0];
        assert_eq!(asked.body["model"], name);
        assert_eq!(asked.body.get("reasoning_effort"), None);
        assert_eq!(asked.headers.get("authorization"), None);
    }
}

#[tokio::test]
async fn the_url_may_be_written_in_the_usual_ways() {
    for (path, wanted) in [
        ("", "/chat/completions"),
        ("/v1", "/v1/chat/completions"),
        ("/v1/", "/v1/chat/completions"),
        ("/v1/chat/completions", "/v1/chat/completions"),
        ("/ai?version=2", "/ai/chat/completions?version=2"),
    ] {
        let server = Loopback::start([says("Hi")]);
        let llm = server.llm_with(&[("LLM_BASE_URL", &format!("{}{path}", server.origin))]);
        llm.chat(&question()).await.unwrap();
        assert_eq!(server.asked()[0].uri, wanted);
    }
}

#[tokio::test]
async fn a_model_with_no_url_is_an_embedded_one() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().to_str().unwrap();
    let llm = from(&[("LLM_MODEL", path), ("LLM_BASE_URL", "")]).unwrap();
    let error = llm.chat(&question()).await.unwrap_err();
    assert!(matches!(error, Error::Embedded(_)), "{error}");
    assert!(error.to_string().contains(path), "{error}");
}

#[test]
fn a_wrong_setting_is_named_and_its_value_is_not() {
    let url = "http://localhost/v1";
    let cases: [(&[&str], _); _] = [
        (&[url, " "], "LLM_MODEL is not"),
        (&["", "m", "secret"], "LLM_BASE_URL is not"),
        (&["", "", "secret"], "LLM_BASE_URL is not"),
        (&["", "claude", "", "", "anthropic"], "LLM_BASE_URL is not"),
        (&["secret", "m"], "LLM_BASE_URL must be a URL"),
        (&["localhost:8080/v1", "m"], "with http://"),
        (&["http://localhost:99999", "m"], "invalid port"),
        (&["http://u:secret@localhost", "m"], "or password"),
        (&[url, "m", "Bearer secret"], "LLM_API_KEY must"),
        (&[url, "m", "“secret”"], "LLM_API_KEY must"),
        (&[url, "m", "", "0"], "LLM_TIMEOUT must"),
        (&[url, "m", "", "5s"], "LLM_TIMEOUT must"),
        (&[url, "m", "", "", "morse"], "LLM_PROTOCOL must be"),
    ];
    let names = "LLM_BASE_URL LLM_MODEL LLM_API_KEY LLM_TIMEOUT LLM_PROTOCOL";
    for (values, wanted) in cases {
        let result = from(&Vec::from_iter(names.split(' ').zip(values.to_vec())));
        assert!(!format!("{result:?}").contains("secret"), "{result:?}");
        assert_fails(result, wanted, Retry::Never);
    }
}

#[cfg(unix)]
#[test]
fn a_url_that_is_not_text_is_not_taken_for_unset() {
    use std::os::unix::ffi::OsStringExt;

    let bytes = |name: &str| (name == "LLM_BASE_URL").then(|| OsStringExt::from_vec(vec![0xff]));
    let error = Llm::from_variables(bytes).unwrap_err();
    assert_eq!(error.to_string(), "LLM_BASE_URL is not valid UTF-8");
}
