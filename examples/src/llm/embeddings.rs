//! Turns text into vectors, for a search by meaning.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::sync::OnceCell;

use super::Error;
use crate::model::Encoder;

/// Where vectors come from: [`MiniLm`], or a script in a test.
pub trait Embedder: Send + Sync {
    /// The model's name. Only vectors of one model can be compared.
    fn name(&self) -> &str;

    /// A vector of length 1 for the whole text. Texts that are alike have a high dot product.
    fn embed<'a>(&'a self, text: &'a str) -> BoxFuture<'a, Result<Vec<f32>, Error>>;
}

/// `all-MiniLM-L6-v2`, which knows English. It is downloaded and loaded on its first call, and runs
/// in this process even when replies come from a server.
#[derive(Default)]
pub struct MiniLm(OnceCell<Arc<Encoder>>);

impl Embedder for MiniLm {
    fn name(&self) -> &str {
        Encoder::NAME
    }

    fn embed<'a>(&'a self, text: &'a str) -> BoxFuture<'a, Result<Vec<f32>, Error>> {
        Box::pin(async move {
            let encoder = self.0.get_or_try_init(Encoder::load).await?;
            Ok(encoder.clone().embed(text).await?)
        })
    }
}
