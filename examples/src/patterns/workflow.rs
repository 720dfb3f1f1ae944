//! Fixed stages: outline an article, write its sections as a batch, and polish them.

use pocketflow::{Error, prelude::*};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::ask;
use crate::llm::{self, Finish, Llm, Request};

/// Writes an article of at most `max_sections` sections, `concurrency` of them at a time.
pub fn workflow(llm: Llm, max_sections: usize, concurrency: usize) -> impl Node<Article> {
    let outline = Outline {
        llm: llm.clone(),
        max_sections,
    };
    let write = Stage {
        llm,
        concurrency,
        prompt: write_prompt,
        place: |section| &mut section.draft,
    };
    let polish = Stage {
        prompt: polish_prompt,
        place: |section| &mut section.polished,
        ..write.clone()
    };
    flow! { outline >> write >> polish }
}

/// An article, as far as it has been written.
#[derive(Debug)]
pub struct Article {
    /// What it is about.
    pub topic: String,
    /// Its sections, in order.
    pub sections: Vec<Section>,
}

impl Article {
    /// An article with no outline yet.
    pub fn new(topic: impl Into<String>) -> Self {
        Self {
            topic: topic.into(),
            sections: Vec::new(),
        }
    }
}

/// One section of an article.
#[derive(Debug, Default)]
pub struct Section {
    /// Its heading, on one line.
    pub title: String,
    /// Its first version.
    pub draft: Option<Prose>,
    /// Its second version.
    pub polished: Option<Prose>,
}

impl Section {
    /// The polished version, unless that is missing, or is cut off while the draft is whole.
    pub fn best(&self) -> Option<&Prose> {
        match (&self.draft, &self.polished) {
            (Some(draft), Some(polished)) if polished.cut_off && !draft.cut_off => Some(draft),
            (draft, polished) => polished.as_ref().or(draft.as_ref()),
        }
    }
}

/// A version of a section.
#[derive(Debug, Serialize, Deserialize)]
pub struct Prose {
    /// What the model wrote.
    pub text: String,
    /// Whether it reached the token limit.
    pub cut_off: bool,
}

struct Outline {
    llm: Llm,
    max_sections: usize,
}

#[derive(Deserialize)]
struct Headings {
    headings: Vec<String>,
}

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Outline {
    fn prep(&self, article: &Article) -> Request {
        let (most, topic) = (self.max_sections, &article.topic);
        let prompt = format!(
            "Give {most} short section headings, as JSON, for an article on this topic: {topic}"
        );
        let schema = json!({
            "type": "object",
            "properties": { "headings": {
                "type": "array",
                "items": { "type": "string", "minLength": 1, "maxLength": 80 },
                "minItems": 1,
                "maxItems": most,
            } },
            "required": ["headings"],
            "additionalProperties": false,
        });
        ask::for_json(&self.llm, prompt, schema)
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Vec<String>, llm::Error> {
        let reply = ask::json(&self.llm, request, cx).await?;
        let outline =
            Headings::deserialize(&reply).map_err(|error| llm::Error::invalid(&reply, error))?;

        let mut titles = Vec::new();
        for heading in outline.headings {
            let title = heading.split_whitespace().collect::<Vec<_>>().join(" ");
            if !title.is_empty() && !titles.contains(&title) && titles.len() < self.max_sections {
                titles.push(title);
            }
        }
        if titles.is_empty() {
            return Err(llm::Error::invalid(reply, "it has no headings"));
        }
        Ok(titles)
    }

    fn post(article: &mut Article, titles: Vec<String>) {
        let section = |title| Section {
            title,
            ..Section::default()
        };
        article.sections = titles.into_iter().map(section).collect();
    }
}

/// Takes one section at a time, since a whole article would not fit in one reply.
#[derive(Clone)]
struct Stage {
    llm: Llm,
    concurrency: usize,
    prompt: fn(&Article, &Section) -> String,
    place: fn(&mut Section) -> &mut Option<Prose>,
}

#[node(record, batch, keep_going, concurrency = self.concurrency, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Stage {
    fn prep(&self, article: &Article) -> Vec<Request> {
        let request = |section| ask::for_text(&self.llm, (self.prompt)(article, section));
        article.sections.iter().map(request).collect()
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Prose, llm::Error> {
        let reply = ask::text(&self.llm, request, cx).await?;
        Ok(Prose {
            text: reply.text.trim().to_owned(),
            cut_off: reply.finish == Finish::TokenLimit,
        })
    }

    /// Stores every section that was written before it reports the first that was not.
    fn post(&self, article: &mut Article, results: Vec<Result<Prose, Error>>) -> Result<(), Error> {
        let mut outcome = Ok(());
        for (section, result) in article.sections.iter_mut().zip(results) {
            outcome = outcome.and(result.map(|prose| *(self.place)(section) = Some(prose)));
        }
        outcome
    }
}

fn write_prompt(Article { topic, .. }: &Article, Section { title, .. }: &Section) -> String {
    format!("Write one short paragraph for an article.\nArticle: {topic}\nSection: {title}")
}

fn polish_prompt(_: &Article, section: &Section) -> String {
    let draft = section.draft.as_ref().map_or("", |draft| &draft.text);
    format!(
        "{draft}\n\nRewrite the paragraph above so that it is clear and concise. Keep its \
         facts, and reply with the new paragraph only."
    )
}
