//! Labels and JSON, from servers that follow a schema and from those that ignore it.

use serde_json::json;

use crate::server::loopback::*;

#[tokio::test]
async fn the_schema_goes_to_the_server_and_into_the_prompt() {
    let server = Loopback::start([says("{}")]);
    object(&server.llm()).await.unwrap();
    let body = &server.asked()[0].body;
    assert_eq!(body["response_format"]["json_schema"]["schema"], schema());
    let prompt = body["messages"][0]["content"].as_str().unwrap();
    assert!(prompt.starts_with("Well?") && prompt.ends_with(&schema().to_string()));
}

#[tokio::test]
async fn a_list_is_asked_for_in_an_object_and_read_with_or_without_one() {
    let list = json!([{ "query": "a" }]);
    let wanted = json!({ "items": { "$ref": "#/$defs/one" }, "$defs": { "one": schema() } });
    for reply in [&json!({ "reply": list }), &list] {
        let server = Loopback::start([says(&reply.to_string())]);
        assert_eq!(fitting(&server.llm(), &wanted).await.unwrap(), list);
        let schema = &server.asked()[0].body["response_format"]["json_schema"]["schema"];
        let schema = jsonschema::validator_for(schema).unwrap();
        assert!(schema.is_valid(&json!({ "reply": list })));
        assert!(!schema.is_valid(&json!({ "reply": [{}] })));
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
        assert_eq!(
            object(&answering(says(&reply))).await.unwrap(),
            json,
            "{reply}"
        );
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
        assert_fails(object(&answering(says(reply))).await, "not fit", AT_ONCE);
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
        r#"<think>{"reply": "search"}?</think>{"reply": "answer"}"#,
    ] {
        assert_eq!(
            choice(&answering(says(reply))).await.unwrap(),
            Next::Answer,
            "{reply}"
        );
    }
}

#[tokio::test]
async fn a_label_is_not_guessed_from_other_words() {
    for reply in ["", "Do not answer.", "search or answer", "answers"] {
        assert_fails(
            choice(&answering(says(reply))).await,
            r#"not one of ["search", "answer"]"#,
            AT_ONCE,
        );
    }
}
