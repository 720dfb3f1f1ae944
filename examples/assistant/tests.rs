//! The page and the routes are tested in a browser, in `browser`.

use futures_util::future::BoxFuture;
use pocketflow::{Rehearsal, Store};
use pocketflow_examples::llm::{Backend, Error, Finish, Llm, Reply, Request, Role, ToolCall};

use crate::chat::{self, Think};
use crate::state::Chat;
use crate::tools::Act;

/// Calls every tool and one that does not exist, and then replies. Like a server, it refuses a call with no result.
struct StandIn;

impl Backend for StandIn {
    fn complete<'a>(
        &'a self,
        request: Request,
        _: &'a mut (dyn FnMut(&str) + Send),
    ) -> BoxFuture<'a, Result<Reply, Error>> {
        let messages = request.messages;
        let calls: usize = messages.iter().map(|it| it.calls.len()).sum();
        assert_eq!(
            calls,
            messages.iter().filter(|it| it.role == Role::Tool).count()
        );
        let calls = [
            ("calculate", r#"{"expression": "6 * 7"}"#),
            ("now", ""),
            ("save_note", r#"{"text": "Buy tea"}"#),
            ("save_note", r#"{"text": "Sell the house"}"#),
            ("fly", "{}"),
        ];
        let calls = (calls.into_iter().enumerate())
            .filter(|_| messages.last().unwrap().role == Role::User)
            .map(|(id, (name, arguments))| ToolCall::new(id.to_string(), name, arguments));
        let reply = Reply {
            text: "Done.".into(),
            calls: calls.collect(),
            finish: Finish::Complete,
            prompt_tokens: 1,
            reply_tokens: 1,
        };
        Box::pin(async { Ok(reply) })
    }
}

#[tokio::test]
async fn a_conversation_survives_every_crash_failure_and_interruption() {
    let (store, notes) = (
        Store::open(":memory:").unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let flow = || {
        let (llm, limit) = (Llm::new(StandIn), store.limit("model").at_once(1));
        chat::flow(
            Think { llm, limit },
            Act {
                notes: notes.path().into(),
            },
        )
    };
    let rehearsal = Rehearsal::new(flow, Chat::default()).send("message", "Hello");
    let report =
        rehearsal.answer_with(|question| async move { question.value["text"] == "Buy tea" });
    let report = report.await.unwrap();
    assert!(report.faults().is_empty(), "{report}");
    assert!(report.untaken_edges().is_empty(), "{report}");
    assert!(
        report.to_string().starts_with("The run waits at `Listen`."),
        "{report}"
    );
}
