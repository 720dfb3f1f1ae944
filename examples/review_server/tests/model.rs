//! A model that the test speaks for, a piece at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use futures_util::future::BoxFuture;
use pocketflow_examples::llm::{Backend, Error, Finish, Llm, Reply, Request};
use tokio::sync::mpsc::{self, Sender, UnboundedReceiver, UnboundedSender};

use super::client::soon;

pub struct Model {
    calls: UnboundedReceiver<Call>,
    peak: Arc<AtomicUsize>,
}

/// Dropping it completes the reply.
pub struct Call(Sender<Result<String, Error>>);

struct Line {
    calls: UnboundedSender<Call>,
    open: AtomicUsize,
    peak: Arc<AtomicUsize>,
}

impl Model {
    pub fn new() -> (Self, Llm) {
        let (sender, calls) = mpsc::unbounded_channel();
        let peak = Arc::default();
        let line = Line {
            calls: sender,
            open: AtomicUsize::new(0),
            peak: Arc::clone(&peak),
        };
        (Self { calls, peak }, Llm::new(line))
    }

    pub async fn call(&mut self) -> Call {
        soon(self.calls.recv()).await.unwrap()
    }

    pub fn most_calls_at_once(&self) -> usize {
        self.peak.load(SeqCst)
    }
}

impl Call {
    /// Returns once the run has taken the piece.
    pub async fn say(&self, piece: &str) {
        self.0.send(Ok(piece.into())).await.unwrap();
        drop(soon(self.0.reserve()).await);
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
            let open = self.open.fetch_add(1, SeqCst) + 1;
            self.peak.fetch_max(open, SeqCst);
            let (sender, mut pieces) = mpsc::channel(1);
            assert!(self.calls.send(Call(sender)).is_ok());
            let reply = async {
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
            };
            let reply = reply.await;
            self.open.fetch_sub(1, SeqCst);
            reply
        })
    }
}
