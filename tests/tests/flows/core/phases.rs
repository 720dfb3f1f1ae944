use pocketflow::prelude::*;
use tokio::task::yield_now;

use crate::core::fixtures::{Log, Status};

type Text = String;

async fn after(node: impl Node<Text>, text: &str) -> String {
    let mut text = text.to_owned();
    node.run(&mut text).await.unwrap();
    text
}

struct Shout;

#[node]
impl Shout {
    fn prep(text: &Text) -> &str {
        text
    }
    fn exec(text: &str) -> String {
        text.to_uppercase()
    }
    fn post(text: &mut Text, loud: String) {
        *text = loud;
    }
}

#[tokio::test]
async fn the_input_may_borrow_from_the_state() {
    assert_eq!(after(Shout, "hi").await, "HI");
}

#[test]
fn phases_stay_plain_functions() {
    let mut text = "hi".to_owned();
    let loud = Shout::exec(Shout::prep(&text));
    Shout::post(&mut text, loud);
    assert_eq!(text, "HI");
}

#[tokio::test]
async fn post_may_take_the_input_and_the_output() {
    struct Measure;
    #[node]
    impl Measure {
        fn prep(text: &Text) -> String {
            text.trim().to_owned()
        }
        fn exec(word: &str) -> usize {
            word.len()
        }
        fn post(text: &mut Text, word: String, length: usize) {
            *text = format!("{word}:{length}");
        }
    }
    assert_eq!(after(Measure, " hi ").await, "hi:2");
}

#[tokio::test]
async fn with_no_exec_post_gets_the_input() {
    struct Measure;
    #[node]
    impl Measure {
        fn prep(text: &Text) -> usize {
            text.len()
        }
        fn post(text: &mut Text, length: usize) {
            *text = length.to_string();
        }
    }
    assert_eq!(after(Measure, "four").await, "4");
}

#[tokio::test]
async fn with_no_prep_exec_may_take_unit_or_nothing() {
    struct Bare;
    #[node]
    impl Bare {
        fn exec() -> char {
            'a'
        }
        fn post(text: &mut Text, letter: char) {
            text.push(letter);
        }
    }
    struct Unit;
    #[node]
    impl Unit {
        fn exec(_: &()) -> char {
            'b'
        }
        fn post(text: &mut Text, letter: char) {
            text.push(letter);
        }
    }
    assert_eq!(after(flow! { Bare >> Unit }, "").await, "ab");
}

#[tokio::test]
async fn post_may_stand_alone() {
    struct Clear;
    #[node]
    impl Clear {
        fn post(text: &mut Text) {
            text.clear();
        }
    }
    assert_eq!(after(Clear, "hi").await, "");
}

#[tokio::test]
async fn a_node_may_have_no_post() {
    struct Send(std::sync::mpsc::Sender<String>);
    #[node]
    impl Send {
        fn prep(text: &Text) -> &str {
            text
        }
        fn exec(&self, text: &str) {
            self.0.send(text.to_owned()).unwrap();
        }
    }
    let (sender, sent) = std::sync::mpsc::channel();
    assert_eq!(after(Send(sender), "hi").await, "hi");
    assert_eq!(sent.try_iter().collect::<Vec<_>>(), ["hi"]);
}

#[tokio::test]
async fn a_node_with_neither_prep_nor_post_fits_any_state() {
    struct Ping(std::sync::mpsc::Sender<()>);
    #[node]
    impl Ping {
        fn exec(&self) {
            self.0.send(()).unwrap();
        }
    }
    let (sender, pings) = std::sync::mpsc::channel();
    let ping = Ping(sender);
    ping.run(&mut 7).await.unwrap();
    assert_eq!(after(flow! { ping >> Shout }, "hi").await, "HI");
    assert_eq!(pings.try_iter().count(), 2);
}

#[tokio::test]
async fn every_phase_may_be_async_and_take_self_and_a_context() {
    struct Tag(&'static str);
    #[node(attempts = 2)]
    impl Tag {
        async fn prep(&self, text: &Text, cx: &NodeContext) -> Result<String, Status> {
            yield_now().await;
            Ok(format!("{text} prep{}{}", self.0, cx.attempt()))
        }
        async fn exec(&self, _: &str, cx: &NodeContext) -> Result<String, String> {
            yield_now().await;
            Err(format!("exec{}{}", self.0, cx.attempt()))
        }
        async fn fallback(
            &self,
            text: &str,
            error: pocketflow::Error,
            cx: &NodeContext,
        ) -> Result<String, Status> {
            yield_now().await;
            let cause = error.source().unwrap();
            Ok(format!("{text} {cause} fallback{}{}", self.0, cx.attempt()))
        }
        async fn post(&self, text: &mut Text, out: String, cx: &NodeContext) -> Result<(), Status> {
            yield_now().await;
            *text = format!("{out} post{}{}", self.0, cx.attempt());
            Ok(())
        }
    }
    assert_eq!(
        after(Tag("#"), "go").await,
        "go prep#1 exec#2 fallback#2 post#1"
    );
}

#[tokio::test]
async fn a_result_is_seen_through_any_alias() {
    type Reply<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;
    struct Double;
    #[node]
    impl Double {
        fn prep(text: &Text) -> Reply<u32> {
            Ok(text.parse()?)
        }
        fn exec(number: &u32) -> std::io::Result<u32> {
            Ok(number * 2)
        }
        fn post(text: &mut Text, number: u32) -> anyhow::Result<()> {
            *text = number.to_string();
            Ok(())
        }
    }
    assert_eq!(after(Double, "21").await, "42");
}

#[tokio::test]
async fn an_alias_of_result_may_have_the_name_of_a_standard_type() {
    type Vec<T> = Result<T, &'static str>;
    type Option<T> = Result<T, &'static str>;
    type String = Result<(), &'static str>;
    #[expect(non_camel_case_types)]
    type bool = Result<(), &'static str>;

    /// Fails in the phase that the state names.
    struct Picky;
    #[node]
    impl Picky {
        fn prep(text: &Text) -> Vec<Text> {
            refuse(text, "prep").map(|()| text.clone())
        }
        fn exec(text: &Text) -> Option<usize> {
            refuse(text, "exec").map(|()| text.len())
        }
        fn post(text: &mut Text, length: usize) -> String {
            refuse(text, "post").map(|()| *text = length.to_string())
        }
    }
    fn refuse(text: &str, phase: &str) -> bool {
        if text == phase {
            Err("refused")
        } else {
            Ok(())
        }
    }
    assert_eq!(after(Picky, "three").await, "5");
    for phase in ["prep", "exec", "post"] {
        let error = Picky
            .run(&mut phase.to_owned())
            .await
            .unwrap_err()
            .to_string();
        assert!(
            error.contains(phase) && error.ends_with("refused"),
            "{error}"
        );
    }

    struct Rescued;
    #[node]
    impl Rescued {
        async fn exec() -> bool {
            Err("refused")
        }
        fn fallback(_: pocketflow::Error) -> String {
            Ok(())
        }
        fn post(text: &mut Text) {
            text.push_str("rescued");
        }
    }
    assert_eq!(after(Rescued, "").await, "rescued");
}

#[tokio::test]
async fn an_option_is_a_value_and_not_a_failure() {
    struct Find;
    #[node]
    impl Find {
        fn exec() -> Option<usize> {
            None
        }
        fn post(text: &mut Text, found: Option<usize>) {
            *text = format!("{found:?}");
        }
    }
    assert_eq!(after(Find, "").await, "None");
}

#[tokio::test]
async fn functions_and_closures_are_nodes_inside_a_flow() {
    fn plain(log: &mut Log) {
        log.push("plain");
    }
    fn with_context(log: &mut Log, _: &NodeContext) {
        log.push("with_context");
    }
    async fn later(log: &mut Log) -> Result<(), Status> {
        yield_now().await;
        log.push("later");
        Ok(())
    }
    #[node]
    async fn checked(log: &mut Log, _: &NodeContext) {
        log.push("checked");
    }
    let captured = "closure";
    let closure = move |log: &mut Log| log.push(captured);

    let mut log = Log::new();
    flow! { plain >> with_context >> later >> checked >> closure }
        .run(&mut log)
        .await
        .unwrap();
    assert_eq!(
        log,
        ["plain", "with_context", "later", "checked", "closure"]
    );

    checked(&mut log, &NodeContext::default()).await;
    assert_eq!(log.last(), Some(&"checked"));
}
