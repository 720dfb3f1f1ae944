//! What `post` is handed, for each mix of options. The inputs are 1 and 13, which fails.

use pocketflow::Error;
use pocketflow::prelude::*;

use crate::parallel::fixtures::{Numbers, double, lucky};

/// The input or inputs, and the debug form of what `post` was handed.
struct Probe<In>(In, String);

#[derive(Action, Debug)]
enum Size {
    Small,
    Large,
}

fn size(number: &mut u64) -> Size {
    if *number < 10 {
        Size::Small
    } else {
        Size::Large
    }
}

fn add_one(number: &mut u64) {
    *number += 1;
}

/// Defines a test of one node: its options, input, functions, `post` parameters and outcome.
macro_rules! shape {
    ($name:ident: [$($option:tt)*], $input:ty = $value:expr, {$($work:tt)*}, ($($parameter:ident: $type:ty),*) => $expected:expr) => {
        #[tokio::test]
        async fn $name() {
            struct N;
            #[node($($option)*)]
            impl N {
                fn prep(probe: &Probe<$input>) -> $input {
                    Clone::clone(&probe.0)
                }
                $($work)*
                fn post(probe: &mut Probe<$input>, $($parameter: $type),*) {
                    probe.1 += &format!("{:?}", ($($parameter),*));
                }
            }
            let mut probe = Probe($value, String::new());
            N.run(&mut probe).await.unwrap();
            assert_eq!(probe.1, $expected);
        }
    };
}

/// The shapes of a node with `exec`, which must not depend on how `exec` is called.
macro_rules! exec_shapes {
    ($module:ident: [$($option:tt)*] $($async:ident)?) => {
        mod $module {
            use super::*;

            shape!(post_takes_nothing: [$($option)*], u64 = 1,
                { $($async)? fn exec(_: &u64) {} },
                () => "()");
            shape!(post_takes_the_output: [$($option)*], u64 = 1,
                { $($async)? fn exec(n: &u64) -> u64 { n * 2 } },
                (output: u64) => "2");
            shape!(post_takes_the_input_and_a_fallback: [$($option)*], u64 = 13,
                {
                    $($async)? fn exec(n: &u64) -> Result<u64, &'static str> { lucky(*n) }
                    fn fallback(n: &u64, _: Error) -> u64 { n + 100 }
                },
                (input: u64, output: u64) => "(13, 113)");
            shape!(post_takes_a_kept_failure: [keep_going, $($option)*], u64 = 13,
                { $($async)? fn exec(n: &u64) -> Result<u64, &'static str> { lucky(*n) } },
                (output: Result<u64, Error>) => "Err(Failed: `N` failed in exec: unlucky)");
            shape!(post_takes_the_input_and_a_kept_result: [keep_going, $($option)*], u64 = 1,
                { $($async)? fn exec(n: &u64) -> u64 { n * 2 } },
                (input: u64, output: Result<u64, Error>) => "(1, Ok(2))");
            shape!(a_batchs_post_takes_nothing: [batch, $($option)*], Numbers = vec![1, 13],
                { $($async)? fn exec(_: &u64) {} },
                () => "()");
            shape!(a_batchs_post_takes_the_outputs: [batch, $($option)*], Numbers = vec![1, 13],
                { $($async)? fn exec(n: &u64) -> u64 { n * 2 } },
                (outputs: Numbers) => "[2, 26]");
            shape!(a_batchs_post_takes_inputs_and_fallbacks: [batch, attempts = 2, $($option)*], Numbers = vec![1, 13],
                {
                    $($async)? fn exec(n: &u64) -> Result<u64, &'static str> { lucky(*n) }
                    async fn fallback(n: &u64, _: Error) -> u64 { n + 100 }
                },
                (inputs: Numbers, outputs: Numbers) => "([1, 13], [1, 113])");
            shape!(a_batchs_post_takes_inputs_and_kept_failures: [batch, keep_going, $($option)*], Numbers = vec![1, 13],
                { $($async)? fn exec(n: &u64) -> Result<u64, &'static str> { lucky(*n) } },
                (inputs: Numbers, outputs: Vec<Result<u64, Error>>)
                    => "([1, 13], [Ok(1), Err(Failed: `N[1]` failed in exec: unlucky)])");
            shape!(a_batchs_post_takes_the_failure_of_a_fallback: [batch, keep_going, $($option)*], Numbers = vec![1, 13],
                {
                    $($async)? fn exec(_: &u64) -> Result<u64, &'static str> { Err("down") }
                    fn fallback(n: &u64, _: Error) -> Result<u64, &'static str> { lucky(*n) }
                },
                (outputs: Vec<Result<u64, Error>>)
                    => "[Ok(1), Err(Failed: `N[1]` failed in fallback: unlucky)]");
        }
    };
}

exec_shapes!(sync_exec: []);
exec_shapes!(async_exec: [] async);
exec_shapes!(blocking_exec: [blocking]);
exec_shapes!(blocking_exec_with_a_timeout: [blocking, timeout = "1h"]);

mod sub_flow {
    use super::*;

    shape!(post_takes_nothing: [], u64 = 1,
        { fn flow() -> impl Node<u64> { flow! { double } } },
        () => "()");
    shape!(post_takes_the_state: [], u64 = 1,
        { fn flow() -> impl Node<u64> { flow! { double } } },
        (state: u64) => "2");
    shape!(post_takes_the_state_and_the_action: [], u64 = 1,
        { fn flow() -> impl Node<u64, Size> { flow! { double >> size } } },
        (state: u64, action: Size) => "(2, Small)");
    shape!(post_takes_a_kept_failure_in_place_of_the_state: [keep_going], u64 = 13,
        { fn flow() -> impl Node<u64> { flow! { double } } },
        (state: Result<u64, Error>) => "Err(Failed: `N/double` failed in post: unlucky)");
    shape!(post_takes_the_state_as_a_failure_left_it: [keep_going], u64 = 12,
        { fn flow() -> impl Node<u64, Size> { flow! { add_one >> double >> size } } },
        (state: u64, action: Result<Size, Error>)
            => "(13, Err(Failed: `N/double` failed in post: unlucky))");
    shape!(a_fallback_sees_the_state_as_it_was_left_and_gives_the_action: [], u64 = 12,
        {
            fn flow() -> impl Node<u64, Size> { flow! { add_one >> double >> size } }
            fn fallback(state: &u64, _: Error) -> Size { if *state == 13 { Size::Large } else { Size::Small } }
        },
        (state: u64, action: Size) => "(13, Large)");
    shape!(a_batchs_post_takes_nothing: [batch], Numbers = vec![1, 7],
        { fn flow() -> impl Node<u64> { flow! { double } } },
        () => "()");
    shape!(a_batchs_post_takes_states_and_actions: [batch], Numbers = vec![1, 7],
        { fn flow() -> impl Node<u64, Size> { flow! { double >> size } } },
        (states: Numbers, actions: Vec<Size>) => "([2, 14], [Small, Large])");
    shape!(a_batchs_post_takes_states_that_a_fallback_let_through: [batch], Numbers = vec![1, 13],
        {
            fn flow() -> impl Node<u64> { flow! { double } }
            fn fallback(_: &u64, _: Error) {}
        },
        (states: Numbers) => "[2, 13]");
    shape!(a_batchs_post_takes_states_or_kept_failures: [batch, keep_going], Numbers = vec![1, 13],
        { fn flow() -> impl Node<u64> { flow! { double } } },
        (states: Vec<Result<u64, Error>>)
            => "[Ok(2), Err(Failed: `N[1]/double` failed in post: unlucky)]");
    shape!(a_batchs_post_takes_every_state_and_kept_failures: [batch, keep_going], Numbers = vec![1, 13],
        { fn flow() -> impl Node<u64, Size> { flow! { double >> size } } },
        (states: Numbers, actions: Vec<Result<Size, Error>>)
            => "([2, 13], [Ok(Small), Err(Failed: `N[1]/double` failed in post: unlucky)])");
}
