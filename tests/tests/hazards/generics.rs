use std::fmt::Display;

use pocketflow::prelude::*;

struct Repeat<'a, T, const TIMES: usize>(&'a T);

#[node(attempts = TIMES)]
impl<'a, T, const TIMES: usize> Repeat<'a, T, TIMES>
where
    T: Display + Sync,
{
    async fn exec(&self) -> String {
        self.0.to_string().repeat(TIMES)
    }
    fn post(text: &mut String, repeated: String) {
        *text += &repeated;
    }
}

#[tokio::test]
async fn a_node_has_type_lifetime_and_const_parameters() {
    let seven = 7;
    let repeat = Repeat::<_, 3>(&seven);
    let mut text = String::new();
    flow! { repeat }.run(&mut text).await.unwrap();
    assert_eq!(text, "777");
}

struct Choose<A>(A);

#[node]
impl<A: Action + Copy> Choose<A> {
    fn post(&self, _: &mut ()) -> Result<A, String> {
        Ok(self.0)
    }
}

#[derive(Action, Clone, Copy, Debug, PartialEq)]
enum Side {
    Left,
    Right,
}

#[tokio::test]
async fn the_action_is_a_type_parameter() {
    let choose = Choose(Side::Right);
    let flow =
        flow! { choose - "left" >> return Side::Right; choose - "right" >> return Side::Left };
    assert_eq!(flow.run(&mut ()).await.unwrap(), Side::Left);
}

struct Count;

#[node]
impl Count {
    fn prep(bytes: &impl AsRef<[u8]>) -> usize {
        bytes.as_ref().len()
    }
    fn post(bytes: &mut impl Extend<u8>, count: usize) {
        bytes.extend([count as u8]);
    }
}

fn push_default<T: Default>(items: &mut Vec<T>) {
    items.push(T::default());
}

fn twice<S: Send, A: Action>(node: impl Node<S, A> + Clone) -> impl Node<S, A> {
    let (first, second) = (node.clone(), node);
    flow! { first - _ >> second }
}

#[tokio::test]
async fn phases_functions_and_flows_are_generic_over_the_state() {
    let mut bytes = vec![9_u8];
    let count = twice(&Count);
    flow! { push_default >> count }
        .run(&mut bytes)
        .await
        .unwrap();
    assert_eq!(bytes, [9, 0, 2, 3]);
}

struct Coerce;

#[node]
impl Coerce {
    fn prep(_: &String) -> Box<[u8; 2]> {
        Box::new([1, 2])
    }
    fn exec(bytes: &[u8]) -> Result<&'static str, &'static str> {
        Err(if bytes == [1, 2] {
            "expected"
        } else {
            "unexpected"
        })
    }
    fn fallback(input: &dyn std::fmt::Debug, error: pocketflow::Error) -> &'static str {
        assert_eq!(format!("{input:?}"), "[1, 2]");
        assert!(error.to_string().ends_with(": expected"));
        "coerced"
    }
    fn post(text: &mut String, output: &str) {
        *text += output;
    }
}

#[tokio::test]
async fn an_input_coerces_as_it_would_in_a_plain_call() {
    let mut text = String::new();
    Coerce.run(&mut text).await.unwrap();
    assert_eq!(text, "coerced");
}
