use pocketflow::prelude::*;
use pocketflow_examples::patterns::workflow::{Article, workflow};
use pocketflow_examples::{llm, model};

use crate::patterns::scripted::Scripted;

const OUTLINE: &str = r#"{"headings":["Lamp","Lens"]}"#;

fn best(article: &Article) -> Vec<(&str, Option<&str>)> {
    let sections = article.sections.iter();
    sections
        .map(|section| (&*section.title, section.best().map(|prose| &*prose.text)))
        .collect()
}

#[tokio::test]
async fn each_heading_is_written_and_then_polished() {
    let model = Scripted::new(&[OUTLINE, "it burns", "it bends", "It burns.", "It bends."]);
    let mut article = Article::new("Lighthouses");
    workflow(model.llm(), 3, 2).run(&mut article).await.unwrap();

    assert_eq!(
        best(&article),
        [("Lamp", Some("It burns.")), ("Lens", Some("It bends."))]
    );
    let parts = ["Lighthouses", "Lamp", "Lens", "it burns", "it bends"];
    for (request, part) in model.requests().iter().zip(parts) {
        assert!(request.messages[0].text.contains(part), "{request:?}");
    }
}

#[tokio::test]
async fn an_outline_loses_its_blank_repeated_and_surplus_headings() {
    let outline = r#"{"headings":[" ","The\nlamp","The lamp","Lens","Tower"]}"#;
    let model = Scripted::new(&[outline, "a", "b", "A", "B"]);
    let mut article = Article::new("Lighthouses");
    workflow(model.llm(), 2, 1).run(&mut article).await.unwrap();
    assert_eq!(
        best(&article),
        [("The lamp", Some("A")), ("Lens", Some("B"))]
    );
}

#[tokio::test]
async fn an_empty_outline_or_section_is_asked_for_again() {
    let model = Scripted::new(&[r#"{"headings":[]}"#, "[1]", OUTLINE, " ", "a", "A"]);
    let mut article = Article::new("Lighthouses");
    workflow(model.llm(), 1, 1).run(&mut article).await.unwrap();
    assert_eq!(best(&article), [("Lamp", Some("A"))]);
}

#[tokio::test]
async fn a_section_that_fails_stops_the_run_but_the_others_are_kept() {
    let model = Scripted::with(|number, _| match number {
        0 => Ok(OUTLINE.into()),
        1 => Err(llm::Error::Embedded(model::Error::Compute(
            "no memory".into(),
        ))),
        _ => Ok("it bends".into()),
    });
    let mut article = Article::new("Lighthouses");
    let error = workflow(model.llm(), 2, 1)
        .run(&mut article)
        .await
        .unwrap_err();

    assert!(error.to_string().contains("no memory"), "{error}");
    assert_eq!(best(&article), [("Lamp", None), ("Lens", Some("it bends"))]);
    assert_eq!(model.requests().len(), 3);
}

#[tokio::test]
async fn a_whole_draft_is_better_than_a_rewrite_that_was_cut_off() {
    let mut llm = Scripted::new(&[OUTLINE, "it burns", "It burns all night."]).llm();
    llm.settings.max_tokens = 2;
    let mut article = Article::new("Lighthouses");
    workflow(llm, 1, 1).run(&mut article).await.unwrap();
    assert_eq!(best(&article), [("Lamp", Some("it burns"))]);
}
