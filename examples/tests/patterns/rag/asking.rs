use super::{Fruit, Shelf, out_of_memory};
use crate::patterns::scripted::Scripted;

const FILES: &[(&str, &str)] = &[
    ("a", "An apple."),
    ("b", "\n\nA pear\nis green.\n\n"),
    ("c", "A pear and a plum."),
];

#[tokio::test]
async fn the_nearest_passages_are_given_and_cited_whatever_the_model_cites() {
    let model = Scripted::new(&[" pear\nor apple", "Green, says z:99."]);
    let found = Shelf::new(FILES).ask_with(model.llm(), "Colour?", 2).await;
    assert_eq!(found.error, None);
    assert_eq!(found.inquiry.query, "pear");
    assert_eq!(found.inquiry.answer, "Green, says z:99.");
    assert_eq!(found.citations, ["b:3-4", "c:1"]);
    let requests = model.requests();
    assert_eq!(requests[0].messages.last().unwrap().text, "Colour?");
    assert_eq!(
        requests[1].messages[1].text,
        "> A pear and a plum.\n\n> A pear\n> is green.\n\nQuestion: Colour?"
    );
}

#[tokio::test]
async fn an_empty_or_endless_query_still_finds_the_topic_of_the_question() {
    for query in [String::new(), "well ".repeat(100)] {
        let llm = Scripted::new(&[&query, "Yes."]).llm();
        let found = Shelf::new(FILES).ask_with(llm, "Any plum?", 1).await;
        assert_eq!(found.error, None);
        assert_eq!(found.citations, ["c:1"]);
    }
}

#[tokio::test]
async fn all_text_is_embedded_and_every_citation_names_the_lines_of_its_passage() {
    let mut text = "\n".repeat(1200);
    for number in 0..60 {
        let words: String = (0..number * 7 % 150)
            .map(|n| format!("é{number}.{n} "))
            .collect();
        text += &format!("  Line {number} {words}{}", "\n".repeat(1 + number % 3));
    }
    text.extend(('一'..).take(1300));
    let lines: Vec<&str> = text.lines().collect();
    let letters = |text: &str| text.split_whitespace().collect::<String>();

    for ending in ["\n", "\r\n", "\r"] {
        let shelf = Shelf::new(&[("a", &text.replace('\n', ending))]);
        let llm = Scripted::new(&["query", "Yes."]).llm();
        let found = shelf.ask_with(llm, "All?", usize::MAX).await;
        assert_eq!(letters(&found.embedded.concat()), letters(&text));
        assert_eq!(found.inquiry.sources.len(), found.embedded.len());
        for passage in &found.inquiry.sources {
            let cited = &lines[passage.first_line - 1..passage.last_line];
            assert!(cited.join("\n").contains(&passage.text), "{passage:?}");
            assert_eq!(cited.len(), passage.text.lines().count());
        }
    }
}

#[tokio::test]
async fn an_answer_that_is_cut_off_is_kept_and_fails_the_run() {
    let mut llm = Scripted::new(&["apple", "One two three"]).llm();
    llm.settings.max_tokens = 2;
    let found = Shelf::new(FILES).ask_with(llm, "Count?", 1).await;
    found.assert_failed("cut off at 2 tokens");
    assert_eq!(found.inquiry.answer, "One two");
    assert_eq!(found.citations, ["a:1"]);
}

#[tokio::test]
async fn an_empty_answer_is_tried_three_times() {
    let shelf = Shelf::new(FILES);
    let llm = Scripted::new(&["apple", "", " ", "Yes."]).llm();
    assert_eq!(shelf.ask_with(llm, "Any?", 1).await.inquiry.answer, "Yes.");
    let llm = Scripted::new(&["apple", "", "", ""]).llm();
    let found = shelf.ask_with(llm, "Any?", 1).await;
    found.assert_failed("it is blank");
}

#[tokio::test]
async fn a_model_that_fails_stops_the_run_and_leaves_what_was_found() {
    for (failing, node, citations) in [(0, "`extract_query`", &[][..]), (1, "`answer`", &["a:1"])] {
        let model = Scripted::with(move |number, _| match number == failing {
            true => Err(out_of_memory()),
            false => Ok("apple".to_owned()),
        });
        let found = Shelf::new(FILES).ask_with(model.llm(), "Any?", 1).await;
        found.assert_failed(node);
        assert_eq!(found.citations, citations);
    }

    let mut shelf = Shelf::new(FILES);
    shelf.embedder = Fruit::failing_on("Any?");
    shelf.ask("Any?").await.assert_failed("`retrieve`");
}
