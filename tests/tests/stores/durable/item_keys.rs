//! The items of a `repeatable` batch keep their keys, in whatever order they come back.

use std::collections::{BTreeSet, HashMap};

use pocketflow::prelude::*;
use pocketflow::{Error, ErrorKind};
use pocketflow_tests::Random;

use crate::durable::fixtures::*;

struct Pay(Calls, Inbox);

#[node(batch, repeatable)]
impl Pay {
    fn prep(&self, _: &Trail) -> Trail {
        self.1.items()
    }

    fn exec(&self, person: &str, cx: &NodeContext) -> Result<String, String> {
        self.0.call(person, cx)
    }

    fn post(trail: &mut Trail, paid: Trail) {
        *trail = paid;
    }
}

#[track_caller]
fn assert_one_key_each(calls: &Calls, people: &[&str]) {
    let mut all = BTreeSet::new();
    for person in people {
        let keys = BTreeSet::from_iter(calls.keys(person));
        assert_eq!(keys.len(), 1, "{person} has {keys:?}");
        all.extend(keys);
    }
    assert_eq!(all.len(), people.len(), "a key is shared");
}

/// Fails `flow` at the third person, and resumes it with the people in reverse.
async fn assert_keys_survive_reversal<N: Node<Trail> + 'static>(flow: impl FnOnce(Pay) -> N) {
    let (disk, calls, inbox) = (
        Disk::new(),
        Calls::default(),
        Inbox::of(&["a", "b", "c", "d"]),
    );
    let runs = flow(Pay(calls.clone(), inbox.clone())).durable(disk.open(), "f");
    calls.fail_once("c");
    fails(runs.start("r", vec![]).await, ErrorKind::Failed);
    inbox.set(&["d", "c", "b", "a"]);
    finished(runs.resume("r").await);
    assert_eq!(calls.count("a"), 2);
    assert_one_key_each(&calls, &["a", "b", "c", "d"]);
}

#[tokio::test]
async fn a_batch_over_a_hash_map_pays_each_person_under_one_key() {
    struct Payroll(Calls);
    #[node(batch, repeatable)]
    impl Payroll {
        fn prep(owed: &HashMap<String, u32>) -> impl Iterator<Item = (&String, &u32)> {
            owed.iter()
        }
        fn exec(&self, (person, _): &(&String, &u32), cx: &NodeContext) -> Result<(), String> {
            self.0.call(person, cx).map(drop)
        }
    }
    let (disk, calls) = (Disk::new(), Calls::default());
    let owed: HashMap<String, u32> = (0..20).map(|n| (format!("person {n}"), n)).collect();
    calls.fail_once(owed.keys().nth(10).unwrap());
    let runs = Payroll(calls.clone()).durable(disk.open(), "f");
    fails(runs.start("r", owed.clone()).await, ErrorKind::Failed);
    finished(runs.resume("r").await);
    assert_one_key_each(&calls, &Vec::from_iter(owed.keys().map(String::as_str)));
}

#[tokio::test]
async fn so_does_one_in_a_branch_or_in_a_saved_sub_flow() {
    assert_keys_survive_reversal(|pay| flow! { [pay, Nothing] }).await;
    assert_keys_survive_reversal(|pay| for_each(&["x"], pay)).await;
}

struct Nothing;

#[node]
impl Nothing {
    fn exec() {}
}

#[tokio::test]
async fn so_does_one_in_a_sub_flow_that_is_not_saved() {
    struct Around(Pay);
    #[node(repeatable)]
    impl Around {
        fn prep(trail: &Trail) -> Trail {
            trail.clone()
        }
        fn flow(&self) -> impl Node<Trail> {
            &self.0
        }
    }
    assert_keys_survive_reversal(Around).await;
}

#[tokio::test]
async fn so_does_one_in_a_run_within_a_node() {
    struct Around(Pay);
    #[node]
    impl Around {
        async fn exec(&self, cx: &NodeContext) -> Result<(), Error> {
            self.0.run(&mut vec![]).within(cx).await
        }
    }
    assert_keys_survive_reversal(Around).await;
}

#[tokio::test]
async fn it_goes_on_with_the_items_that_it_began_with() {
    let (disk, calls, inbox) = (
        Disk::new(),
        Calls::default(),
        Inbox::of(&["a", "at 9:00", "c"]),
    );
    let runs = Pay(calls.clone(), inbox.clone()).durable(disk.open(), "f");
    calls.fail_once("c");
    fails(runs.start("r", vec![]).await, ErrorKind::Failed);
    inbox.set(&["new", "at 9:05", "a", "c"]);
    assert_eq!(finished(runs.resume("r").await), ["a", "at 9:00", "c"]);
    assert_one_key_each(&calls, &["a", "at 9:00", "c"]);
}

#[tokio::test]
async fn keys_hold_through_any_series_of_orders_and_additions() {
    let people = ["a", "b", "c", "d", "e", "f", "g", "h"];
    for seed in 0..20 {
        let mut random = Random::new(seed);
        let (disk, calls, inbox) = (Disk::new(), Calls::default(), Inbox::of(&[]));
        let runs = Pay(calls.clone(), inbox.clone()).durable(disk.open(), "f");
        runs.start("r", vec![]).enqueue().await.unwrap();
        for count in [3, 3, 5, 8, 8] {
            let mut present = people[..count].to_vec();
            random.shuffle(&mut present);
            inbox.set(&present);
            calls.fail_once(people[random.below(3)]);
            fails(runs.resume("r").await, ErrorKind::Failed);
        }
        finished(runs.resume("r").await);
        assert_one_key_each(&calls, &people[..3]);
    }
}

#[tokio::test]
async fn items_without_serde_are_refused_if_their_keys_can_be_seen() {
    struct Person(String);
    struct Opaque(Calls);
    #[node(batch, repeatable)]
    impl Opaque {
        fn prep(trail: &Trail) -> Vec<Person> {
            trail.iter().cloned().map(Person).collect()
        }
        fn exec(&self, person: &Person, cx: &NodeContext) -> Result<(), String> {
            self.0.call(&person.0, cx).map(drop)
        }
    }
    let (disk, calls) = (Disk::new(), Calls::default());
    let runs = Opaque(calls.clone()).durable(disk.open(), "f");
    let error = fails(
        runs.start("r", trail(&["a"])).await,
        ErrorKind::Incompatible,
    );
    assert_says(&error, "`Opaque` can see its items' keys");
    assert_eq!(calls.count("a"), 0);
}
