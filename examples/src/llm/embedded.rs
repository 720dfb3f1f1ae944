//! The model that runs in this process, as a backend.

use futures_util::future::BoxFuture;
use tokio::sync::OnceCell;

use super::{Backend, Error, Reply, Request};
use crate::model::{DEFAULT_MODEL, Model};

/// A model that runs in this process, and is loaded on its first call.
#[derive(Debug, Default)]
pub struct Embedded {
    name: Option<String>,
    model: OnceCell<Model>,
}

impl Embedded {
    /// The model in the folder `name`, or else `owner/name` on the hub. `None` is the default model.
    pub fn named(name: Option<String>) -> Self {
        Self {
            name,
            model: OnceCell::new(),
        }
    }
}

impl Backend for Embedded {
    fn complete<'a>(
        &'a self,
        request: Request,
        on_text: &'a mut (dyn FnMut(&str) + Send),
    ) -> BoxFuture<'a, Result<Reply, Error>> {
        Box::pin(async move {
            let name = self.name.as_deref().unwrap_or(DEFAULT_MODEL);
            let model = self.model.get_or_try_init(|| Model::named(name)).await?;
            Ok(model
                .write(&request.messages, request.settings, request.format, on_text)
                .await?)
        })
    }
}
