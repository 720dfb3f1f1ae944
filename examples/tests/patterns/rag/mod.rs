mod asking;
mod indexing;
mod real;
mod replay;

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};

use futures_util::future::BoxFuture;
use pocketflow::EventKind;
use pocketflow::prelude::*;
use pocketflow_examples::llm::{Embedder, Error, Llm};
use pocketflow_examples::patterns::rag::{Inquiry, Passage, rag};
use tempfile::TempDir;

use crate::patterns::agents::out_of_memory;
use crate::patterns::scripted::Scripted;

type Hook = dyn Fn(&str) -> Result<(), Error> + Send + Sync;

/// An embedder with one dimension for each of three fruits, and one for everything else.
struct Fruit {
    name: &'static str,
    hook: Box<Hook>,
    texts: Mutex<Vec<String>>,
}

impl Fruit {
    fn new(name: &'static str, hook: Box<Hook>) -> Arc<Self> {
        let texts = Mutex::default();
        Arc::new(Self { name, hook, texts })
    }

    fn failing_on(word: &'static str) -> Arc<Self> {
        let hook = move |text: &str| match text.contains(word) {
            true => Err(out_of_memory()),
            false => Ok(()),
        };
        Self::new("fruit", Box::new(hook))
    }
}

impl Embedder for Fruit {
    fn name(&self) -> &str {
        self.name
    }

    fn embed<'a>(&'a self, text: &'a str) -> BoxFuture<'a, Result<Vec<f32>, Error>> {
        Box::pin(async move {
            (self.hook)(text)?;
            self.texts.lock().unwrap().push(text.to_owned());
            let count = |fruit| text.matches(fruit).count() as f32;
            let vector = [count("apple"), count("pear"), count("plum"), 0.1];
            let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt();
            Ok(vector.map(|x| x / length).to_vec())
        })
    }
}

/// A folder of files, and a place for its index.
struct Shelf {
    root: TempDir,
    folder: PathBuf,
    index: PathBuf,
    embedder: Arc<Fruit>,
}

struct Outcome {
    inquiry: Inquiry,
    error: Option<String>,
    /// These two leave out the folder.
    notes: Vec<String>,
    citations: Vec<String>,
    /// The passages that were embedded.
    embedded: Vec<String>,
}

impl Shelf {
    fn new(files: &[(&str, &str)]) -> Self {
        let root = TempDir::new().unwrap();
        let shelf = Self {
            folder: root.path().join("texts"),
            index: root.path().join("cache/index"),
            embedder: Fruit::new("fruit", Box::new(|_| Ok(()))),
            root,
        };
        fs::create_dir(&shelf.folder).unwrap();
        for (name, text) in files {
            shelf.write(name, text);
        }
        shelf
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    async fn ask(&self, question: &str) -> Outcome {
        let llm = Scripted::new(&["query", "Answer."]).llm();
        self.ask_with(llm, question, 1).await
    }

    async fn ask_with(&self, llm: Llm, question: &str, passages: usize) -> Outcome {
        let mut inquiry = Inquiry::new(question, &self.folder, &self.index);
        let (sender, notes) = mpsc::channel();
        let result = rag(llm, self.embedder.clone(), passages)
            .run(&mut inquiry)
            .observe(move |event| {
                if let EventKind::Output { value, .. } = event.kind() {
                    sender.send(value.as_str().unwrap().to_owned()).unwrap();
                }
            })
            .await;
        let folder = self.folder.join("").display().to_string();
        let short = |text: String| text.replace(&folder, "");
        let mut embedded = std::mem::take(&mut *self.embedder.texts.lock().unwrap());
        embedded.retain(|text| !text.starts_with(question));
        let citations = inquiry.sources.iter().map(Passage::citation);
        Outcome {
            error: result.err().map(|error| error.to_string()),
            notes: notes.try_iter().map(short).collect(),
            citations: citations.map(short).collect(),
            embedded,
            inquiry,
        }
    }
}

impl Outcome {
    #[track_caller]
    fn assert_failed(&self, cause: &str) {
        let error = self.error.as_deref().expect("the run should fail");
        assert!(error.contains(cause), "{error}");
    }

    #[track_caller]
    fn assert_noted(&self, end: &str) {
        let notes = &self.notes;
        assert!(notes.iter().any(|note| note.ends_with(end)), "{notes:#?}");
    }
}
