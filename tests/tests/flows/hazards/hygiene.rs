#![allow(non_camel_case_types, non_upper_case_globals, dead_code)]

use pocketflow::prelude::*;

#[derive(Action, Debug, PartialEq)]
enum Keyword {
    r#loop,
    r#type,
}

struct r#loop;

#[node]
impl r#loop {
    fn post(count: &mut u32) -> Keyword {
        *count += 1;
        if *count < 2 {
            Keyword::r#loop
        } else {
            Keyword::r#type
        }
    }
}

#[tokio::test]
async fn raw_identifiers_lose_their_prefix() {
    let r#type = |_: &mut u32| Err::<(), _>("stop");
    let flow = flow! { r#loop - "loop" >> r#loop; r#loop - "type" >> r#type };
    assert_eq!(flow.run(&mut 0).await.unwrap_err().path(), "type");
    assert_eq!(
        r#loop.run(&mut 0).max_steps(0).await.unwrap_err().path(),
        "loop"
    );
    assert_eq!(Keyword::LABELS, ["loop", "type"]);
}

mod shadowed {
    #[allow(unused_imports)]
    use ::anyhow::Context;
    use ::pocketflow::prelude::*;

    mod pocketflow {}
    mod core {}
    mod std {}
    struct Result;
    struct Ok;
    struct Err;
    struct Option;
    struct Some;
    struct None;
    struct Box;
    struct Error;
    struct Send;
    struct Future;
    struct Default;
    struct Flow;
    struct Branch;
    struct Pair;
    struct Data;
    struct Sync;
    struct Permit;
    struct data;
    struct held;
    struct permit;
    struct state;
    struct action;
    struct scope;
    struct input;
    const cx: u8 = 0;
    const next: u8 = 0;
    const label: u8 = 0;
    const error: u8 = 0;

    #[derive(Action)]
    enum Checker {
        Ok,
        Err,
    }

    struct S;

    #[node(attempts = 2, wait = "1ms", backoff = 2, timeout = "1s")]
    impl S {
        async fn exec(_: &NodeContext) -> ::anyhow::Result<()> {
            ::core::result::Result::Err(::anyhow::Error::msg("no"))
        }
        fn fallback(_: ::pocketflow::Error) {}
    }

    #[node]
    fn decide(count: &mut u32) -> Checker {
        *count += 1;
        if *count < 3 {
            Checker::Err
        } else {
            Checker::Ok
        }
    }

    pub fn flow() -> impl Node<u32> {
        let (exit, node0) = (S, decide);
        flow! { exit >> node0; node0 - "err" >> exit }
    }

    #[derive(Action)]
    enum Wrapped {
        Some(Box),
        Err(Option),
        None,
    }

    struct Unwrap;

    #[node(attempts = 2, permit = ::core::future::ready(Permit))]
    impl Unwrap {
        fn prep(_: &u32, _: Box) {}
        async fn exec() -> ::core::result::Result<(), &'static str> {
            ::core::result::Result::Err("no")
        }
    }

    fn wrap(count: &mut u32) -> Wrapped {
        match *count {
            0 => Wrapped::Some(Box),
            2 => Wrapped::Err(Option),
            _ => Wrapped::None,
        }
    }

    fn recover(count: &mut u32, failure: ::pocketflow::Error) {
        *count += failure.attempts();
    }

    fn optional(count: &mut u32, _: Option) {
        *count += 10;
    }

    pub fn flow_with_data() -> impl Node<u32> {
        flow! {
            wrap - "some" >> Unwrap - Err >> recover >> wrap;
            wrap - "err" >> optional >> wrap;
            wrap - "none" >> return;
            wrap - Err >> return;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn names_in_the_users_scope_do_not_reach_generated_code() {
    let mut count = 0;
    shadowed::flow().run(&mut count).await.unwrap();
    assert_eq!(count, 3);
}

#[tokio::test]
async fn names_in_the_users_scope_do_not_reach_edges_or_permits() {
    let mut count = 0;
    shadowed::flow_with_data().run(&mut count).await.unwrap();
    assert_eq!(count, 12);
}

#[tokio::test]
async fn everything_is_declared_inside_a_function_with_clashing_locals() {
    #[derive(Action, Clone, Copy, Debug, PartialEq)]
    enum Done {
        Yes,
    }
    struct Add(u32);
    #[node]
    impl Add {
        fn post(&self, total: &mut u32) {
            *total += self.0;
        }
    }
    let (state, cx, next, action) = (Add(1), Add(10), Add(100), Done::Yes);
    let mut total = 0;
    let result = flow! { state >> cx >> next >> return action }
        .run(&mut total)
        .await;
    assert_eq!((result.unwrap(), total), (Done::Yes, 111));
}

pub mod library {
    use pocketflow::prelude::*;

    struct Input(u32);
    struct Output(u32);

    #[derive(Action)]
    enum Private {
        Only,
    }

    pub struct Double;

    #[node]
    impl Double {
        fn prep(value: &u32) -> Input {
            Input(*value)
        }
        async fn exec(input: &Input) -> Output {
            Output(input.0 * 2)
        }
        fn post(value: &mut u32, output: Output) -> Private {
            *value = output.0;
            Private::Only
        }
    }

    pub fn doubling() -> impl Node<u32> {
        flow! { Double - _ >> return }
    }
}

#[tokio::test]
async fn a_public_node_has_private_types() {
    let mut value = 4;
    library::doubling().run(&mut value).await.unwrap();
    assert_eq!(value, 8);
}
