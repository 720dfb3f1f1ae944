use pocketflow::prelude::*;

use crate::core::fixtures::{Log, Slow, first, last};

#[derive(Action)]
enum Review {
    Accept,
    Retry,
    Unclear,
}

fn review(_: &mut Log) -> Review {
    panic!("drawing runs no step")
}

fn lines(chart: &str) -> Vec<&str> {
    chart.lines().map(str::trim).collect()
}

#[test]
fn a_lone_node_is_one_box() {
    assert_eq!(lines(&Slow.mermaid()), ["flowchart TD", r#"n1["Slow"]"#]);
}

#[test]
fn edges_carry_their_labels_and_a_wildcard_lists_the_rest() {
    let flow = flow! { first >> review; review - "accept" >> return; review - _ >> first };
    assert_eq!(
        lines(&flow.mermaid()),
        [
            "flowchart TD",
            r#"n1["first"]"#,
            r#"n2["review"]"#,
            "n1 --> n2",
            r#"n3(["end"])"#,
            r#"n2 -->|"accept"| n3"#,
            r#"n2 -->|"retry, unclear"| n1"#,
        ]
    );
}

#[test]
fn a_simple_loop_shows_its_way_out() {
    #[derive(Action)]
    enum Verdict {
        Retry,
        Accept,
    }
    let check = |_: &mut Log| Verdict::Accept;
    assert_eq!(
        lines(&flow! { check - "retry" >> check }.mermaid())[2..],
        [
            r#"n1 -->|"retry"| n1"#,
            r#"n2(["end"])"#,
            r#"n1 -->|"accept"| n2"#,
        ]
    );
}

#[test]
fn a_nested_flow_is_a_subgraph_with_ids_of_its_own_also_when_boxed() {
    let inner = flow! { first >> last }.boxed();
    assert_eq!(
        lines(&flow! { first >> inner }.mermaid()),
        [
            "flowchart TD",
            r#"n1["first"]"#,
            r#"subgraph n2 ["inner"]"#,
            r#"n3["first"]"#,
            r#"n4["last"]"#,
            "n3 --> n4",
            "end",
            "n1 --> n2",
        ]
    );
}

/// The quoted texts of a chart, with Mermaid's entity codes read back.
fn texts(chart: &str) -> Vec<String> {
    let decode = |quoted: &str| {
        let mut parts = quoted.split('#');
        let mut text = parts.next().unwrap().to_owned();
        for part in parts {
            let (code, rest) = part.split_once(';').unwrap();
            text.push(char::from_u32(code.parse().unwrap()).unwrap());
            text += rest;
        }
        text
    };
    chart.split('"').skip(1).step_by(2).map(decode).collect()
}

#[test]
fn keywords_as_names_appear_only_inside_quotes() {
    let (end, graph, style, r#loop, größe) = (first, first, first, first, first);
    let subgraph = flow! { end >> graph };
    let chart = flow! { subgraph >> style >> r#loop >> größe }.mermaid();
    assert_eq!(
        texts(&chart),
        ["subgraph", "end", "graph", "style", "loop", "größe"]
    );
    let syntax: String = chart.split('"').step_by(2).collect();
    assert_eq!(syntax.matches("end").count(), 1);
    assert!(!syntax.contains("style"));
}

#[test]
fn awkward_labels_are_escaped_and_read_back_unchanged() {
    #[derive(Action)]
    enum Awkward {
        #[action(rename = "say \"hi\" | [a](b) {c}; --> d")]
        Syntax,
        #[action(rename = "<b>x</b> &amp; #35; `y` **z** _w_")]
        Markup,
        #[action(rename = "one\n%% two\\")]
        Lines,
        #[action(rename = "direction LR")]
        Direction,
        #[action(rename = " 日本語 🎉 ")]
        Unicode,
    }
    let pick = |_: &mut Log| Awkward::Syntax;
    let chart = flow! {
        pick - "say \"hi\" | [a](b) {c}; --> d" >> last;
        pick - "<b>x</b> &amp; #35; `y` **z** _w_" >> last;
        pick - "one\n%% two\\" >> last;
        pick - "direction LR" >> last;
        pick - " 日本語 🎉 " >> last;
    }
    .mermaid();
    assert_eq!(texts(&chart)[2..], *Awkward::LABELS);
    for quoted in chart.split('"').skip(1).step_by(2) {
        assert!(
            !quoted.contains(['|', '<', '&', '`', '*', '_', '%', '\\', '\n']),
            "{quoted}"
        );
        // Mermaid reads this as a statement even inside quotes.
        assert!(!quoted.contains("direction "), "{quoted}");
    }
}

#[test]
fn each_returned_action_has_an_end_of_its_own() {
    #[derive(Action)]
    enum Patch {
        Applied,
        Refused,
    }
    let check = |_: &mut ()| Patch::Applied;
    let flow =
        flow! { check - "applied" >> return Patch::Applied; check - _ >> return Patch::Refused };
    let chart = flow.mermaid();
    assert!(
        chart.contains(r#"(["Applied"])"#) && chart.contains(r#"(["Refused"])"#),
        "{chart}"
    );
}
