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
        ("Holmes <holmes@example.com>.", Some("holmes@example.com")),
        ("Call me on +44 20 7946 0221.", Some("+44 20 7946 0221")),
        ("Tel.: (020) 7946-0221", Some("(020) 7946-0221")),
        ("@holmes, about order 12345678 of 2024-01-02", None),
        ("He has no phone. His order is 12345678.", None),
    ] {
        let faults = bare.verify(&format!("Holmes. {text}")).err();
        let found = faults.as_ref().map(|text| text.rsplit('"').nth(1).unwrap());
        assert_eq!(found, missed, "{faults:?}");
    }
}

#[test]
fn a_no_break_space_is_read_as_a_space() {
    assert_eq!(crate::tidy("020\u{a0}7946\u{202f}0221\n"), "020 7946 0221");
}
