use pocketflow::prelude::*;

use crate::parallel::fixtures::{Count, Each, Numbers, Push, naps, push_zero};

/// The lines of the chart, after its heading.
fn lines<S>(node: impl Node<S>) -> Vec<String> {
    node.mermaid()
        .lines()
        .skip(1)
        .map(|line| line.trim().to_owned())
        .collect()
}

#[test]
fn a_batch_is_marked_as_one() {
    assert_eq!(lines(naps(2)), [r#"n1["Naps, for each item"]"#]);
}

#[test]
fn branches_and_sub_flows_are_subgraphs() {
    let other = Push(1);
    assert_eq!(
        lines(flow! { [Each, other] >> push_zero }),
        [
            r#"subgraph n1 ["in parallel"]"#,
            r#"subgraph n2 ["Each, for each item"]"#,
            r#"n3["nap"]"#,
            r#"n4["double"]"#,
            "n3 --> n4",
            "end",
            r#"n5["other"]"#,
            "end",
            r#"n6["push_zero"]"#,
            "n1 --> n6",
        ]
    );
}

#[test]
fn drawing_stops_at_a_recursion() {
    assert_eq!(
        lines(Count),
        [
            r#"subgraph n1 ["Count, for each item"]"#,
            r#"n2[["Count, for each item, recursive"]]"#,
            "end"
        ]
    );
}

#[test]
fn drawing_stops_at_a_recursion_through_two_nodes() {
    struct Ping;
    struct Pong;
    #[node]
    impl Ping {
        fn flow() -> pocketflow::BoxNode<()> {
            Pong.boxed()
        }
    }
    #[node]
    impl Pong {
        fn flow() -> pocketflow::BoxNode<()> {
            Ping.boxed()
        }
    }
    assert_eq!(
        lines::<()>(Ping),
        [
            r#"subgraph n1 ["Ping"]"#,
            r#"subgraph n2 ["Pong"]"#,
            r#"n3[["Ping, recursive"]]"#,
            "end",
            "end"
        ]
    );
}

#[test]
fn a_node_used_twice_in_a_row_is_not_a_recursion() {
    let inner = flow! { Each };
    let chart = lines::<Numbers>(flow! { Each >> inner }).concat();
    assert_eq!(chart.matches(r#"["double"]"#).count(), 2);
}
