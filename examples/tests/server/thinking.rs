//! Models that reason before they answer.

use serde_json::json;

use crate::server::Next;
use crate::server::loopback::*;

#[tokio::test]
async fn opening_thoughts_are_neither_shown_nor_kept_wherever_the_pieces_are_cut() {
    for (whole, answer) in [
        (
            "\n<think>Is it 日本語 </thin or not?</think>\n\nYes. ",
            "Yes. ",
        ),
        (
            "<think></think>Use </think> to end it",
            "Use </think> to end it",
        ),
        (
            "The tag is <think>, then </think>",
            "The tag is <think>, then </think>",
        ),
        (" <thing>", " <thing>"),
        ("<th", "<th"),
    ] {
        for size in [1, 3, 100] {
            let characters = Vec::from_iter(whole.chars());
            let pieces = characters
                .chunks(size)
                .map(|piece| text(&String::from_iter(piece)));
            let llm = answering(events(pieces.chain([finish("stop")]))).await;
            let mut shown = String::new();
            let reply = llm
                .stream(&question(), |piece| shown += piece)
                .await
                .unwrap();
            assert_eq!(
                (&*reply.text, &*shown),
                (answer, answer),
                "in pieces of {size}"
            );
        }
    }
}

#[tokio::test]
async fn a_label_is_read_after_the_thoughts() {
    let llm = answering(says(
        r#"<think>{"reply": "search"}?</think>{"reply": "answer"}"#,
    ))
    .await;
    assert_eq!(llm.choose::<Next>(&question()).await.unwrap(), Next::Answer);
}

#[tokio::test]
async fn thoughts_that_use_up_the_limit_give_an_error_that_names_it() {
    for thoughts in [
        text("<think>Well,"),
        delta(json!({ "reasoning_content": "Well," })),
    ] {
        let error = chat(events([thoughts, finish("length")]))
            .await
            .unwrap_err();
        assert!(
            error
                .to_string()
                .contains("at 256 tokens; raise --max-tokens"),
            "{error}"
        );
    }
}
