//! Models that reason before they answer.

use pocketflow::{Node, NodeContext, node};
use pocketflow_examples::llm::{Llm, TOKENS};
use serde_json::json;

use crate::server::loopback::*;

#[tokio::test]
async fn opening_thoughts_are_neither_shown_nor_kept_wherever_the_pieces_are_cut() {
    for (thoughts, answer) in [
        ("\n<think>Is it 日本語 </thin or not?</think>\n\n", "Yes. "),
        ("<think></think>", "Use </think> to end it"),
        ("", "The tag is <think>, then </think>"),
        ("", "End it with `</think>`"),
        ("", r#"{"tag": "a</think>"}"#),
        ("", " <thing>"),
        ("", "<th"),
    ] {
        for size in [1, 3, 100] {
            let llm = answering(spells(&format!("{thoughts}{answer}"), size));
            let (reply, pieces) = streamed(&llm).await;
            assert_eq!([reply.text, pieces.concat()], [answer; 2], "by {size}");
        }
    }
}

#[tokio::test]
async fn thoughts_that_use_up_the_limit_give_an_error_that_names_it() {
    let apart = delta(json!({ "reasoning_content": "Well," }));
    for thoughts in [text("<think>Well,"), apart] {
        let result = chat(events([thoughts, finish("length")])).await;
        assert_fails(result, "at 256 tokens; raise --max-tokens", AT_ONCE);
    }
}

#[tokio::test]
async fn thoughts_with_no_opening_tag_are_left_out_and_from_then_on_not_shown() {
    let thinks = || events([text("Hmm.\n</th"), text("ink>\n\nYes."), finish("stop")]);
    let llm = Loopback::start([thinks(), thinks(), says("No.")]).llm();
    assert_eq!(llm.chat(&question()).await.unwrap().text, "Yes.");
    for answer in ["Yes.", "No."] {
        let (reply, pieces) = streamed(&llm).await;
        assert_eq!([reply.text, pieces.concat()], [answer; 2]);
    }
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
        let llm = answering(events([text(words), finish(reason), usage]));
        let mut seen = (false, 0);
        Ask(llm).run(&mut seen).await.unwrap();
        assert_eq!(seen, (reason == "stop", 200));
    }
}
