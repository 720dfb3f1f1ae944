//! A model that the test speaks for, a piece at a time.

use futures_util::future::BoxFuture;
use pocketflow_examples::llm::{Backend, Error, Finish, Llm, Reply, Request};
use tokio::sync::mpsc::{self, Sender, UnboundedReceiver, UnboundedSender};

use super::client::soon;

pub struct Model(UnboundedReceiver<Call>);

/// Dropping it completes the reply.
pub struct Call(Sender<Result<String, Error>>);

struct Line(UnboundedSender<Call>);

impl Model {
    pub fn new() -> (Self, Llm) {
        let (sender, calls) = mpsc::unbounded_channel();
        (Self(calls), Llm::new(Line(sender)))
    }

    pub async fn call(&mut self) -> Call {
        soon(self.0.recv()).await.unwrap()
    }
}

impl Call {
    /// Returns once the run has taken the piece.
    pub async fn say(&self, piece: &str) {
        self.0.send(Ok(piece.into())).await.unwrap();
        drop(soon(self.0.reserve()).await);
    }

    pub async fn end(self, last_piece: &str) {
        self.say(last_piece).await;
    }

    pub async fn fail(self, error: Error) {
        self.0.send(Err(error)).await.unwrap();
    }
}

impl Backend for Line {
    fn complete<'a>(
        &'a self,
        _: Request,
        on_text: &'a mut (dyn FnMut(&str) + Send),
    ) -> BoxFuture<'a, Result<Reply, Error>> {
        Box::pin(async move {
            let (sender, mut pieces) = mpsc::channel(1);
            assert!(self.0.send(Call(sender)).is_ok());
            let mut text = String::new();
            while let Some(piece) = pieces.recv().await.transpose()? {
                on_text(&piece);
                text += &piece;
            }
            Ok(Reply {
                calls: Vec::new(),
                text,
                finish: Finish::Complete,
                prompt_tokens: 0,
                reply_tokens: 0,
            })
        })
    }
}
