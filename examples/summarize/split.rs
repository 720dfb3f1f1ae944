//! The node that cuts a text into parts that the model reads quickly.

use pocketflow::prelude::*;
use pocketflow_examples::model::{self, Model};

use crate::job::Document;

/// The model's context is far larger, but its reading slows a lot past 2,000 tokens.
pub const PART_TOKENS: usize = 1000;

/// [`Model::split`], as a trait so that a test can stand in for the model.
pub trait Splitter: Send + Sync {
    fn split<'t>(
        &self,
        text: &'t str,
        max_tokens: usize,
    ) -> impl Future<Output = Result<Vec<&'t str>, model::Error>> + Send;
}

impl Splitter for Model {
    async fn split<'t>(
        &self,
        text: &'t str,
        max_tokens: usize,
    ) -> Result<Vec<&'t str>, model::Error> {
        Model::split(self, text, max_tokens).await
    }
}

pub struct Split<M>(pub M);

#[node]
impl<M: Splitter> Split<M> {
    fn prep(document: &Document) -> String {
        document.parts.concat()
    }

    async fn exec(&self, text: &str) -> Result<Vec<String>, model::Error> {
        let parts = self.0.split(text, PART_TOKENS).await?.into_iter();
        let with_words = parts.filter(|part| !part.trim().is_empty());
        Ok(with_words.map(str::to_owned).collect())
    }

    fn post(document: &mut Document, parts: Vec<String>) {
        document.parts = parts;
    }
}
