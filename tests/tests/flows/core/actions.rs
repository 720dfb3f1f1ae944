use pocketflow::prelude::*;

#[derive(Action, Debug, PartialEq)]
enum Review {
    Accept,
    NeedsRevision,
    #[action(rename = "ask a person")]
    Escalate,
}

#[test]
fn labels_are_the_variants_in_snake_case_and_in_order() {
    assert_eq!(Review::LABELS, ["accept", "needs_revision", "ask a person"]);
    assert_eq!(Review::NeedsRevision.label(), "needs_revision");
}

#[test]
fn an_acronym_is_one_word() {
    #[derive(Action)]
    enum Tool {
        HTTPError,
        CallLLM,
        ParseJSONBody,
        Utf8Text,
        V2,
    }
    assert_eq!(
        Tool::LABELS,
        [
            "http_error",
            "call_llm",
            "parse_json_body",
            "utf8_text",
            "v2"
        ]
    );
}

#[test]
fn every_label_leads_back_to_its_variant() {
    for action in [Review::Accept, Review::NeedsRevision, Review::Escalate] {
        assert_eq!(Review::from_label(action.label()), Some(action));
    }
}

#[test]
fn only_an_exact_label_is_an_action() {
    for text in ["", "Accept", " accept", "needs", "default", "escalate"] {
        assert_eq!(Review::from_label(text), None, "{text:?}");
    }
}

#[test]
fn unit_is_the_action_labelled_default() {
    assert_eq!(<()>::LABELS, ["default"]);
    assert_eq!(().label(), "default");
    assert_eq!(<()>::from_label("default"), Some(()));
    assert_eq!(<()>::from_label("retry"), None);
}

#[test]
fn a_renamed_action_is_wired_by_its_new_label() {
    let review = |_: &mut bool| Review::Escalate;
    let ask = |asked: &mut bool| *asked = true;
    let mut asked = false;
    let flow = flow! { review - "ask a person" >> ask; review - _ >> return };
    flow.run(&mut asked).blocking().unwrap();
    assert!(asked);
}
