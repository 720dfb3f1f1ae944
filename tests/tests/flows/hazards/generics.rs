use std::fmt::Display;
use std::marker::PhantomData;
use std::time::Duration;

use pocketflow::prelude::*;
use tokio::sync::Semaphore;
use tokio::time::Instant;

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

#[derive(Action)]
enum Value {
    Number(u8),
    Text(&'static str),
}

/// Takes any data that can be shown, and waits for a limit that it borrows.
struct Show<'a, T>(&'a Semaphore, PhantomData<fn(T)>);

#[node(attempts = 2, permit = self.0.acquire())]
impl<T: Display + Sync> Show<'_, T> {
    fn prep(_: &String, value: T) -> T {
        value
    }
    async fn exec(&self, value: &T) -> String {
        format!("{value} with {} free, ", self.0.available_permits())
    }
    fn post(text: &mut String, shown: String) {
        *text += &shown;
    }
}

fn append<T: Display>(text: &mut String, value: T) {
    *text += &value.to_string();
}

#[tokio::test]
async fn nodes_and_functions_are_generic_over_their_data() {
    let limit = Semaphore::new(3);
    let show = Show(&limit, PhantomData);
    let append = append::<&str>;
    let number = |_: &mut String| Value::Number(7);
    let text = |_: &mut String| Value::Text("end");
    let flow = flow! {
        number - "number" >> show >> text - "text" >> append;
        number - _ >> return;
        text - _ >> return;
    };
    let mut shown = String::new();
    flow.run(&mut shown).await.unwrap();
    assert_eq!(shown, "7 with 2 free, end");
}

fn or_else<S: Send, A: Action>(
    first: impl Node<S, A>,
    second: impl Fn(&mut S, pocketflow::Error) -> A + Send + Sync,
) -> impl Node<S, A> {
    flow! { first - Err >> second }
}

#[tokio::test]
async fn a_flow_with_an_err_edge_is_generic_over_its_state_and_action() {
    let fail = |_: &mut String| Err::<Value, _>("no");
    let flow = or_else(flow! { fail }, |path: &mut String, error| {
        *path += error.path();
        Value::Number(1)
    });
    let mut path = String::new();
    assert!(matches!(flow.run(&mut path).await, Ok(Value::Number(1))));
    assert_eq!(path, "first/fail");
}

struct Limited<F>(F);

#[node(permit = (self.0)())]
impl<F: Fn() -> P, P: Future<Output: Send> + Send> Limited<F> {
    fn exec(&self) {}
}

#[tokio::test(start_paused = true)]
async fn a_permit_is_a_type_parameter() {
    let (start, pause) = (Instant::now(), Duration::from_secs(3));
    let limited = Limited(|| tokio::time::sleep(pause));
    limited.run(&mut ()).await.unwrap();
    assert_eq!(start.elapsed(), pause);
}
