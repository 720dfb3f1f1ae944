//! The model that runs in this process, as a backend.

use futures_util::future::BoxFuture;
use tokio::sync::OnceCell;

use super::{Backend, Error, Reply, Request};
use crate::model::{Chat, Model};

#[derive(Default)]
pub(super) struct Embedded(OnceCell<Model>);

impl Backend for Embedded {
    fn complete<'a>(
        &'a self,
        request: Request,
        on_text: &'a mut (dyn FnMut(&str) + Send),
    ) -> BoxFuture<'a, Result<Reply, Error>> {
        Box::pin(async move {
            let model = self.0.get_or_try_init(Model::load).await?;
            Ok(model
                .chat(&request.messages, request.settings, on_text)
                .await?)
        })
    }
}
