//! What must hold of a run however often it has crashed.

use std::collections::{BTreeSet, HashMap};

use crate::crash::shipping::Order;

/// The batch's `concurrency`, and the width of the fan-out.
const IN_FLIGHT: usize = 2;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breach {
    WrongState,
    SavedWorkRanAgain,
    /// More than can have been in flight. This is what catches work that is never saved.
    TooMuchRanAgain,
    KeyChanged,
    KeyShared,
}

#[derive(Debug)]
pub enum Entry {
    Work {
        name: String,
        key: String,
    },
    /// With all the text that the store held just after it.
    Crash {
        saved: String,
    },
}

pub fn audit(entries: &[Entry], state: &Order, expected: &Order) -> BTreeSet<Breach> {
    let mut breaches = BTreeSet::new();
    let mut require = |holds: bool, breach| breaches.extend((!holds).then_some(breach));
    require(state == expected, Breach::WrongState);
    let (mut keys, mut names) = (HashMap::new(), HashMap::new());
    let (mut crashes, mut repeats) = (Vec::<&String>::new(), 0);
    for entry in entries {
        match entry {
            Entry::Crash { saved } => crashes.push(saved),
            Entry::Work { name, key } => {
                let was_saved = crashes.iter().any(|saved| saved.contains(name.as_str()));
                require(!was_saved, Breach::SavedWorkRanAgain);
                if let Some(earlier) = keys.insert(name, key) {
                    repeats += 1;
                    require(earlier == key, Breach::KeyChanged);
                    require(
                        repeats <= IN_FLIGHT * crashes.len(),
                        Breach::TooMuchRanAgain,
                    );
                }
                let owner = *names.entry(key).or_insert(name);
                require(owner == name, Breach::KeyShared);
            }
        }
    }
    breaches
}

mod can_fail {
    use super::*;
    use crate::crash::trial::Trial;

    /// Stops at the last parcel of the second round, and audits the run after `tamper` is run.
    async fn breaches_after(tamper: &str) -> BTreeSet<Breach> {
        let trial = Trial::new(0);
        let orders = trial.open();
        assert!(
            trial
                .stop_when(&orders, || trial.count("weigh-1c") > 0)
                .await
        );
        trial.crashed(&orders).await;
        trial.connect().execute_batch(tamper).unwrap();
        trial.breaches(&trial.finish(&orders).await.unwrap()).await
    }

    #[tokio::test]
    async fn an_untouched_store_passes() {
        assert_eq!(breaches_after("").await, BTreeSet::new());
    }

    #[tokio::test]
    async fn lost_items_are_noticed() {
        let breaches = breaches_after("DELETE FROM pieces").await;
        assert!(
            breaches.contains(&Breach::SavedWorkRanAgain),
            "{breaches:?}"
        );
    }

    #[tokio::test]
    async fn lost_steps_are_noticed() {
        let breaches = breaches_after("UPDATE runs SET last_step = 1").await;
        let expected = [Breach::SavedWorkRanAgain, Breach::TooMuchRanAgain];
        assert_eq!(breaches, expected.into());
    }

    #[tokio::test]
    async fn changed_keys_are_noticed() {
        let breaches = breaches_after("UPDATE runs SET key = zeroblob(16)").await;
        assert!(breaches.contains(&Breach::KeyChanged), "{breaches:?}");
    }

    #[tokio::test]
    async fn skipped_work_is_noticed() {
        let trial = Trial::new(0);
        let orders = trial.open();
        let late = Order {
            round: 1,
            ..Order::default()
        };
        orders.start("order", late).enqueue().await.unwrap();
        let state = trial.finish(&orders).await.unwrap();
        assert_eq!(trial.breaches(&state).await, [Breach::WrongState].into());
    }

    #[test]
    fn one_key_for_two_pieces_of_work_is_noticed() {
        let entries = ["pick-0", "pick-1"].map(|name| Entry::Work {
            name: name.to_owned(),
            key: "same".to_owned(),
        });
        let state = Order::default();
        assert_eq!(audit(&entries, &state, &state), [Breach::KeyShared].into());
    }
}
