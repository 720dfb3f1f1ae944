//! The node that runs a sub-flow for each file.

use pocketflow::prelude::*;

use crate::job::{Document, Job, Outcome};

pub struct EachFile<F>(pub F);

// One file at a time: the model uses every core, and the drafts stream to one terminal.
#[node(batch, keep_going)]
impl<F: Node<Document, Outcome>> EachFile<F> {
    fn prep(job: &Job) -> Vec<Document> {
        job.documents.clone()
    }

    fn flow(&self) -> impl Node<Document, Outcome> {
        &self.0
    }

    fn post(
        job: &mut Job,
        documents: Vec<Document>,
        outcomes: Vec<Result<Outcome, pocketflow::Error>>,
    ) {
        for (document, outcome) in documents.iter().zip(outcomes) {
            job.failures.extend(document.failure(outcome));
        }
        job.documents = documents;
    }
}
