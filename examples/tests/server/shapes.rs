//! Labels and JSON, from servers that follow a schema and from those that ignore it.

use pocketflow_examples::llm::Error;
use schemars::schema_for;
use serde_json::json;

use crate::server::loopback::*;
use crate::server::{Next, Search, search};

#[tokio::test]
async fn the_schema_goes_to_the_server_and_into_the_prompt() {
    let server = Loopback::start([says(r#"{"query": "a", "limit": 1}"#)]).await;
    server.llm().json::<Search>(&question()).await.unwrap();
    let (body, schema) = (&server.asked()[0].body, schema_for!(Search).to_value());
    assert_eq!(body["response_format"]["json_schema"]["schema"], schema);
    let prompt = body["messages"][0]["content"].as_str().unwrap();
    assert!(prompt.starts_with("Well?") && prompt.ends_with(&schema.to_string()));
}

#[tokio::test]
async fn a_list_is_asked_for_in_an_object_and_read_with_or_without_one() {
    let list = r#"[{"query": "a", "limit": 1}]"#;
    for reply in [&format!(r#"{{"reply": {list}}}"#), list] {
        let server = Loopback::start([says(reply)]).await;
        let found: Vec<Search> = server.llm().json(&question()).await.unwrap();
        assert_eq!(found, [search("a", 1)]);

        let schema = &server.asked()[0].body["response_format"]["json_schema"]["schema"];
        let schema = jsonschema::validator_for(schema).unwrap();
        assert!(schema.is_valid(&json!({ "reply": [{ "query": "a", "limit": 1 }] })));
        assert!(!schema.is_valid(&json!({ "reply": [{ "query": 1 }] })));
    }
}

#[tokio::test]
async fn json_in_a_fence_is_parsed_with_its_strings_intact() {
    let query = "run ```sh\nls\n``` or `dir`";
    let json = json!({ "query": query, "limit": 1 });
    for reply in [
        format!("{json}"),
        format!("```json\n{json:#}\n```"),
        format!("```\r\n{json}\r\n```\r\n"),
        format!("```JSON{json}```"),
        format!("````json\n{json}\n````"),
        format!("```json\n{json}"),
        format!("Here it is:\n\n```json\n{json}\n```\nAnything else?"),
    ] {
        let found = answering(says(&reply))
            .await
            .json::<Search>(&question())
            .await;
        assert_eq!(found.unwrap(), search(query, 1), "{reply}");
    }
}

#[tokio::test]
async fn broken_json_is_not_mined_for_a_part_that_parses() {
    for reply in [
        "",
        "```json\n```",
        "```json\n{\"a\": \n```",
        "```json\n{} {}\n```",
        r#"{"code": "```json {} ```", "#,
    ] {
        let llm = answering(says(reply)).await;
        let result = llm
            .json_value(&question(), json!({ "type": "object" }))
            .await;
        assert!(
            matches!(result, Err(Error::Invalid { .. })),
            "{reply}: {result:?}"
        );
    }
}

#[tokio::test]
async fn a_label_is_read_as_meant() {
    for reply in [
        r#"{"reply": "answer"}"#,
        "```json\n{\"reply\": \"answer\"}\n```",
        " answer\n",
        "\"answer\"",
        "Answer.",
        "'answer.'",
        "“ANSWER”.",
        "**answer**",
        "```answer```",
        "```text\nanswer\n```",
    ] {
        let choice = answering(says(reply))
            .await
            .choose::<Next>(&question())
            .await;
        assert_eq!(choice.unwrap(), Next::Answer, "{reply}");
    }
}

#[tokio::test]
async fn a_label_is_not_guessed_from_other_words() {
    for reply in ["", "Do not answer.", "search or answer", "answers"] {
        let choice = answering(says(reply))
            .await
            .choose::<Next>(&question())
            .await;
        assert!(matches!(choice, Err(Error::Invalid { .. })), "{reply}");
    }
}
