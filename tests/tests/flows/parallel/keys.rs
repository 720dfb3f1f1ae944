use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use pocketflow::prelude::*;

use crate::parallel::fixtures::Numbers;

/// Notes the key of every try, for three equal items that each fail once.
#[derive(Clone, Default)]
struct Charge(Arc<Mutex<Vec<String>>>);

#[node(batch, attempts = 2)]
impl Charge {
    fn prep(_: &Numbers) -> [u64; 3] {
        [7; 3]
    }
    fn exec(&self, _: &u64, cx: &NodeContext) -> Result<(), &'static str> {
        self.0.lock().unwrap().push(cx.key());
        if cx.attempt() == 1 {
            Err("the reply was lost")
        } else {
            Ok(())
        }
    }
}

impl Charge {
    /// How many keys there were, each of which must have served exactly two tries.
    fn distinct_keys(&self) -> usize {
        let keys = self.0.lock().unwrap();
        let distinct = BTreeSet::from_iter(keys.iter());
        for &key in &distinct {
            assert_eq!(keys.iter().filter(|&other| other == key).count(), 2);
        }
        distinct.len()
    }
}

#[tokio::test]
async fn equal_items_have_their_own_keys_which_last_through_retries() {
    let charge = Charge::default();
    charge.run(&mut vec![]).await.unwrap();
    assert_eq!(charge.distinct_keys(), 3);
    charge.run(&mut vec![]).await.unwrap();
    assert_eq!(charge.distinct_keys(), 6);
}

#[tokio::test]
async fn keys_differ_between_branches_and_between_visits() {
    let charge = Charge::default();
    let (a, b) = (&charge, &charge);
    let flow = flow! { [a, b] - _ >> [a, b] };
    flow.run(&mut vec![]).max_steps(4).await.unwrap_err();
    assert_eq!(charge.distinct_keys(), 2 * 2 * 3);
}

#[tokio::test]
async fn keys_differ_between_the_sub_flows_of_a_batch() {
    struct Shops(Charge);
    #[node(batch, concurrency = 4)]
    impl Shops {
        fn prep(_: &()) -> Vec<Numbers> {
            vec![vec![]; 4]
        }
        fn flow(&self) -> impl Node<Numbers> {
            self.0.clone()
        }
    }
    let shops = Shops(Charge::default());
    shops.run(&mut ()).await.unwrap();
    assert_eq!(shops.0.distinct_keys(), 4 * 3);
}
