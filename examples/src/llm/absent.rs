//! The model of a replay, which is never called.

use futures_util::future::BoxFuture;
use pocketflow::Recording;

use super::{Backend, Error, Llm, Reply, Request};

impl Llm {
    /// It has the name of the model in `recording`, so that its requests match. Every call fails.
    pub fn absent(recording: &Recording) -> Self {
        let inputs = Vec::from_iter(
            recording
                .entries()
                .into_iter()
                .flat_map(|entry| entry.input),
        );
        let name = inputs.iter().find_map(|input| input["model"].as_str());
        let was_offered_tools = inputs
            .iter()
            .any(|input| input["format"]["tools"].is_array());
        Self::named(
            name.unwrap_or_default().into(),
            Absent { was_offered_tools },
        )
    }
}

struct Absent {
    was_offered_tools: bool,
}

impl Backend for Absent {
    fn is_on_server(&self) -> bool {
        self.was_offered_tools
    }

    fn complete<'a>(
        &'a self,
        _: Request,
        _: &'a mut (dyn FnMut(&str) + Send),
    ) -> BoxFuture<'a, Result<Reply, Error>> {
        let cause = "a replay has no model; put `record` on the node that calls it";
        Box::pin(async { Err(Error::Settings(cause.into())) })
    }
}
