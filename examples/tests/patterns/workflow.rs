use pocketflow::prelude::*;
use pocketflow_examples::patterns::workflow::{Article, Section, workflow};

use crate::patterns::agents::out_of_memory;
use crate::patterns::replay::replayed;
use crate::patterns::scripted::Scripted;

const OUTLINE: &str = r#"{"headings":["Lamp","Lens"]}"#;

/// Each heading, with its best version if it has one.
fn best(article: Article) -> Vec<String> {
    let show = |section: &Section| match section.best() {
        Some(prose) => format!("{}: {}", section.title, prose.text),
        None => section.title.clone(),
    };
    article.sections.iter().map(show).collect()
}

async fn write(model: &Scripted, sections: usize) -> Vec<String> {
    let flow = |llm| workflow(llm, sections, 2);
    replayed(model.clone(), flow, || Article::new("Lighthouses"), best).await
}

#[tokio::test]
async fn each_heading_is_written_and_then_polished() {
    let model = Scripted::new(&[OUTLINE, "it burns", "it bends", "It burns.", "It bends."]);
    assert_eq!(
        write(&model, 3).await,
        ["Lamp: It burns.", "Lens: It bends."]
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
    assert_eq!(write(&model, 2).await, ["The lamp: A", "Lens: B"]);
}

#[tokio::test]
async fn an_empty_outline_or_section_is_asked_for_again() {
    let model = Scripted::new(&[r#"{"headings":[]}"#, "[1]", OUTLINE, " ", "a", "A"]);
    assert_eq!(write(&model, 1).await, ["Lamp: A"]);
}

#[tokio::test]
async fn a_section_that_fails_stops_the_run_but_the_others_are_kept() {
    let model = Scripted::with(|number, _| match number {
        0 => Ok(OUTLINE.into()),
        1 => Err(out_of_memory()),
        _ => Ok("it bends".into()),
    });
    let mut article = Article::new("Lighthouses");
    let flow = workflow(model.llm(), 2, 1);
    let error = flow.run(&mut article).await.unwrap_err();

    assert!(error.to_string().contains("out of memory"), "{error}");
    assert_eq!(best(article), ["Lamp", "Lens: it bends"]);
    assert_eq!(model.requests().len(), 3);
}

#[tokio::test]
async fn a_whole_draft_is_better_than_a_rewrite_that_was_cut_off() {
    let mut llm = Scripted::new(&[OUTLINE, "it burns", "It burns all night."]).llm();
    llm.settings.max_tokens = 2;
    let mut article = Article::new("Lighthouses");
    workflow(llm, 1, 1).run(&mut article).await.unwrap();
    assert_eq!(best(article), ["Lamp: it burns"]);
}
