use pocketflow_examples::patterns::extract::Extract;

use crate::contact::Contact;

#[test]
fn a_null_is_refused_only_if_the_text_holds_the_detail() {
    let bare = Contact {
        name: "Holmes".into(),
        email: None,
        phone: None,
    };
    for (text, missed) in [
        (
            "Holmes <holmes@example.com>.",
            Some("\"holmes@example.com\""),
        ),
        (
            "Holmes. Call me on +44 20 7946 0221.",
            Some("\"+44 20 7946 0221\""),
        ),
        ("Holmes, Tel.: (020) 7946-0221", Some("\"(020) 7946-0221\"")),
        ("Holmes, @holmes, about order 12345678 of 2024-01-02", None),
        ("Holmes has no phone. His order is 12345678.", None),
    ] {
        match (bare.verify(text), missed) {
            (Err(fault), Some(missed)) => assert!(fault.ends_with(missed), "{fault}"),
            (result, missed) => assert_eq!((result, missed), (Ok(()), None), "{text}"),
        }
    }
}
