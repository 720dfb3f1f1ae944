//! Models that reason before they answer.

use pocketflow::{Node, NodeContext, node};
use pocketflow_examples::llm::{Llm, TOKENS};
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
        ("End it with `</think>`", "End it with `</think>`"),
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

#[tokio::test]
async fn thoughts_with_no_opening_tag_are_left_out_and_from_then_on_not_shown() {
    let thinks = || events([text("Hmm.\n</th"), text("ink>\n\nYes."), finish("stop")]);
    let llm = Loopback::start([thinks(), thinks(), says("No.")])
        .await
        .llm();
    assert_eq!(llm.chat(&question()).await.unwrap().text, "Yes.");
    for answer in ["Yes.", "No."] {
        let mut shown = String::new();
        let reply = llm.stream(&question(), |piece| shown += piece).await;
        assert_eq!([reply.unwrap().text, shown], [answer, answer]);
    }
}

#[tokio::test]
async fn a_closing_tag_within_json_is_no_end_of_thoughts() {
    let llm = answering(says(r#"{"tag": "a</think>"}"#)).await;
    let value = llm
        .json_value(&question(), json!({ "type": "object" }))
        .await;
    assert_eq!(value.unwrap(), json!({ "tag": "a</think>" }));
}

struct Ask(Llm);

#[node]
impl Ask {
    async fn exec(&self, cx: &NodeContext) -> bool {
        self.0.paid_by(cx).chat(&question()).await.is_ok()
    }

    fn post(&self, seen: &mut (bool, u64), is_ok: bool, cx: &NodeContext) {
        *seen = (is_ok, cx.spent(TOKENS));
    }
}

#[tokio::test]
async fn thoughts_are_paid_for_if_only_the_total_has_them_and_if_they_are_cut_off() {
    let usage = json!({ "prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 200 });
    for (words, reason) in [("Yes", "stop"), ("<think>Well,", "length")] {
        let usage = frame(json!({ "choices": [], "usage": usage }));
        let llm = answering(events([text(words), finish(reason), usage])).await;
        let mut seen = (false, 0);
        Ask(llm).run(&mut seen).await.unwrap();
        assert_eq!(seen, (reason == "stop", 200));
    }
}
