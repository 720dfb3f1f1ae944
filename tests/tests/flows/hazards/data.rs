//! Types that a variant may hold.

use std::borrow::Cow;

use pocketflow::{BoxNode, ErrorKind, prelude::*};
use pocketflow_tests::in_memory;

/// It is well formed only once `A` is known to be an action.
struct Later<A: Action>(Box<A>);

#[derive(Action)]
enum Plan {
    Then(Box<Self>),
    Later(Later<Self>),
    Run(BoxNode<u32, Plan>),
    Add([u32; Self::WIDTH]),
}

impl Plan {
    const WIDTH: usize = 2;
}

#[tokio::test]
async fn a_variant_holds_its_own_enum() {
    let last = |_: &mut u32| Plan::Add([3, 4]);
    let start = move |_: &mut u32| {
        let run = Plan::Run(flow! { last }.boxed());
        Plan::Then(Box::new(Plan::Later(Later(Box::new(run)))))
    };
    let then = |_: &mut u32, next: Box<Plan>| *next;
    let later = |_: &mut u32, next: Later<Plan>| *next.0;
    async fn run(total: &mut u32, flow: BoxNode<u32, Plan>) -> Result<Plan, pocketflow::Error> {
        flow.run(total).await
    }
    let add = |total: &mut u32, amounts: [u32; 2]| *total += amounts.iter().sum::<u32>();
    let flow = flow! {
        start - "then" >> then - "later" >> later - "run" >> run - "add" >> add;
        start - _ >> return; then - _ >> return; later - _ >> return; run - _ >> return;
    };
    let mut total = 0;
    flow.run(&mut total).await.unwrap();
    assert_eq!(total, 7);
}

type Check = Box<dyn for<'a> Fn(&'a str) -> &'a str + Send + Sync>;

#[derive(Action)]
enum Word {
    Fixed(&'static str),
    Either(Cow<'static, str>),
    Edit(Check),
    Unit(()),
    Named(Named),
}

/// It can be read only from text that lives for ever.
#[derive(serde::Serialize, serde::Deserialize)]
struct Named {
    name: &'static str,
}

struct Fixed;

#[node]
impl Fixed {
    fn prep(_: &String, word: &'static str) -> &'static str {
        word
    }
    fn post(text: &mut String, word: &'static str) -> Word {
        *text += word;
        Word::Either(Cow::Borrowed("tide "))
    }
}

async fn either(text: &mut String, word: Cow<'static, str>) -> Word {
    *text += &word;
    Word::Edit(Box::new(str::trim))
}

fn edit(text: &mut String, edit: Check) -> Word {
    *text = edit(text).to_owned();
    Word::Unit(())
}

async fn stop(text: &mut String, (): (), _: &NodeContext) -> Word {
    *text += ".";
    Word::Fixed("!")
}

async fn shout(text: &mut String, mark: &'static str) {
    *text += mark;
}

#[tokio::test]
async fn a_variant_holds_static_references_functions_or_nothing() {
    let start = |_: &mut String| Word::Fixed(" high ");
    let flow = flow! {
        start - "fixed" >> Fixed - "either" >> either - "edit" >> edit - "unit" >> stop - "fixed" >> shout;
        start - _ >> return; Fixed - _ >> return; either - _ >> return; edit - _ >> return; stop - _ >> return;
    };
    let run = tokio::spawn(async move {
        let mut text = String::new();
        flow.run(&mut text).await.map(|()| text)
    });
    assert_eq!(run.await.unwrap().unwrap(), "high tide.!");
}

pub mod library {
    use pocketflow::prelude::*;

    struct Secret(u32);

    #[derive(Action)]
    enum Private {
        Keep(Secret),
    }

    #[derive(Action)]
    #[expect(
        private_interfaces,
        reason = "the derive must add no error to this warning"
    )]
    pub enum Public {
        Keep(Secret),
    }

    pub struct Open;

    #[node]
    impl Open {
        fn prep(_: &u32, secret: Secret) -> Secret {
            secret
        }
        fn post(_: &mut u32, secret: Secret) -> Public {
            Public::Keep(Secret(secret.0 + 1))
        }
    }

    pub fn opening() -> impl Node<u32> {
        let hide = |value: &mut u32| Private::Keep(Secret(*value * 2));
        let store = |value: &mut u32, secret: Secret| *value = secret.0;
        flow! { hide - "keep" >> Open - "keep" >> store }
    }
}

#[tokio::test]
async fn public_nodes_and_actions_have_private_data() {
    let mut value = 4;
    library::opening().run(&mut value).await.unwrap();
    assert_eq!(value, 9);
}

#[tokio::test]
async fn a_durable_run_refuses_to_carry_a_static_reference() {
    let start = |_: &mut String| Word::Fixed("!");
    let flow = flow! { start - "fixed" >> shout; start - _ >> return };
    let runs = flow.durable(in_memory(), "shout");
    let error = runs.start("run", String::new()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Incompatible);
    assert!(error.to_string().contains("`&'static str`"), "{error}");
}
