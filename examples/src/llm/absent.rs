//! The model of a replay, which is never called.

use futures_util::future::BoxFuture;
use pocketflow::Recording;

use super::{Backend, Error, Llm, Reply, Request};

impl Llm {
    /// It has the name of the model in `recording`, so that its requests match. Every call fails.
    pub fn absent(recording: &Recording) -> Self {
        let mut inputs = recording
            .entries()
            .into_iter()
            .flat_map(|entry| entry.input);
        let name = inputs.find_map(|input| input["model"].as_str().map(str::to_owned));
        Self::named(name.unwrap_or_default(), Absent)
    }
}

struct Absent;

impl Backend for Absent {
    fn complete<'a>(
        &'a self,
        _: Request,
        _: &'a mut (dyn FnMut(&str) + Send),
    ) -> BoxFuture<'a, Result<Reply, Error>> {
        let cause = "a replay has no model; put `record` on the node that calls it";
        Box::pin(async { Err(Error::Settings(cause.into())) })
    }
}
