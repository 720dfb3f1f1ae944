//! The model that runs in this process, as a backend.

use futures_util::future::BoxFuture;
use tokio::sync::OnceCell;

use super::{Backend, Error, Reply, Request};
use crate::model::Model;

/// A model that runs in this process, and is loaded on its first call.
pub(super) struct Embedded {
    /// A folder, or else `owner/name` on the hub.
    pub name: String,
    pub model: OnceCell<Model>,
}

impl Backend for Embedded {
    fn complete<'a>(
        &'a self,
        request: Request,
        on_text: &'a mut (dyn FnMut(&str) + Send),
    ) -> BoxFuture<'a, Result<Reply, Error>> {
        Box::pin(async move {
            let load = || Model::named(&self.name);
            let model = self.model.get_or_try_init(load).await?;
            let reply = model.write(&request.messages, request.settings, request.format, on_text);
            Ok(reply.await?)
        })
    }
}
