//! An input needs `Send` or `Sync` only where it really crosses a wait or a thread.

use std::cell::Cell;
use std::rc::Rc;

use pocketflow::prelude::*;

#[test]
fn a_retried_sync_exec_takes_an_input_that_is_not_sync() {
    struct Count;
    #[node(attempts = 3)]
    impl Count {
        fn prep(_: &u32) -> Cell<u32> {
            Cell::new(0)
        }
        fn exec(calls: &Cell<u32>) -> Result<u32, &'static str> {
            calls.set(calls.get() + 1);
            Err("again")
        }
        fn fallback(calls: &Cell<u32>, _: pocketflow::Error) -> u32 {
            calls.get()
        }
        fn post(total: &mut u32, calls: u32) {
            *total = calls;
        }
    }
    let mut total = 0;
    Count.run(&mut total).blocking().unwrap();
    assert_eq!(total, 3);
}

#[test]
fn a_node_that_never_waits_takes_an_input_that_is_not_send() {
    struct Double;
    #[node]
    impl Double {
        fn prep(number: &u32) -> Rc<u32> {
            Rc::new(*number)
        }
        fn exec(_: &u32) -> Result<u32, &'static str> {
            Err("offline")
        }
        fn fallback(number: &u32, _: pocketflow::Error) -> u32 {
            number * 2
        }
        fn post(number: &mut u32, doubled: u32) {
            *number = doubled;
        }
    }
    let mut number = 4;
    Double.run(&mut number).blocking().unwrap();
    assert_eq!(number, 8);
}

#[test]
fn an_async_exec_borrows_only_the_part_of_its_input_that_it_takes() {
    struct Counted(String, Cell<u32>);
    impl std::ops::Deref for Counted {
        type Target = str;
        fn deref(&self) -> &str {
            self.1.set(self.1.get() + 1);
            &self.0
        }
    }
    struct Shout;
    #[node(attempts = 2)]
    impl Shout {
        fn prep(_: &String) -> Counted {
            Counted("hi".into(), Cell::new(0))
        }
        async fn exec(_: &str) -> Result<String, &'static str> {
            Err("offline")
        }
        async fn fallback(text: &str, _: pocketflow::Error) -> String {
            text.to_uppercase()
        }
        fn post(text: &mut String, shouted: String) {
            *text = shouted;
        }
    }
    let mut text = String::new();
    Shout.run(&mut text).blocking().unwrap();
    assert_eq!(text, "HI");
}
