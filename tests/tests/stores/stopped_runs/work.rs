//! The work of the stopped runs: what the release did of it, and what is left to do.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use pocketflow::Question;
use pocketflow::prelude::*;
use serde::Deserialize;

/// Every call and question of a whole run.
const WORK: &str = "price book, price book, price lamp, price vase, \
    reserve book, reserve book, reserve lamp, reserve vase, weigh, measure, insure, label, \
    print card, fold card, wrap gift, tie gift, wrap sample, tie sample, \
    fill box, tape box, inspect box, fill crate, tape crate, inspect crate, \
    charge, invoice 4200, apologise, approve";

/// The values of a whole run's signals, in order. Each is also its own `once` key.
const SCANS: [&str; 2] = ["depot", "porch"];

/// What the release had done of a run when it stopped. A JSON file beside each fixture holds these.
#[derive(Deserialize)]
pub struct StoppedRun {
    pub id: String,
    pub saved_steps: usize,
    signals_sent: usize,
    missed_deadline: bool,
    begun: Vec<Begun>,
}

/// A call that the release made, or a question that it asked.
#[derive(Deserialize)]
struct Begun {
    work: String,
    /// The call's idempotency key, or the question's id.
    key: String,
    /// Whether the store has its result, its answer or its missed deadline.
    is_saved: bool,
    /// How many failed tries a worker has saved.
    failed_tries: u32,
}

impl StoppedRun {
    /// The `once` key and the value of each signal to send now. One that the release had accepted
    /// comes again with a value that must not reach the state.
    pub fn signals(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let repeats = SCANS[..self.signals_sent].iter().map(|&key| (key, "again"));
        repeats.chain(SCANS[self.signals_sent..].iter().map(|&key| (key, key)))
    }

    pub fn final_log(&self) -> [&'static str; 14] {
        [
            "price book, price book, price lamp, price vase",
            "Failed, reserve book, reserve book, reserve lamp",
            "weigh",
            "measure",
            "insure",
            "label",
            "fold card, print card",
            "tie gift, tie sample, wrap gift, wrap sample",
            "fill box, fill crate, inspect box, inspect crate, tape box, tape crate",
            "charge",
            "Failed at billing/invoice: `billing/invoice` failed in exec: out of paper",
            match self.missed_deadline {
                true => "nobody approved",
                false => "approve",
            },
            "depot",
            "porch",
        ]
    }
}

#[derive(Debug)]
struct Call {
    work: String,
    key: String,
    attempt: u32,
}

/// Stands for all that the flow calls or asks, and notes what each run wanted of it.
#[derive(Clone, Default)]
pub struct Services {
    reverses_items: bool,
    calls: Arc<Mutex<BTreeMap<String, Vec<Call>>>>,
}

impl Services {
    /// With these, each `prep` gives its items in the opposite order to the release's.
    pub fn reversing_items() -> Self {
        Self {
            reverses_items: true,
            ..Self::default()
        }
    }

    pub fn items(&self, names: &[&str]) -> Vec<String> {
        let mut items: Vec<_> = names.iter().map(|&name| name.to_owned()).collect();
        if self.reverses_items {
            items.reverse();
        }
        items
    }

    /// Replies with the name of the work.
    pub async fn call(&self, work: String, cx: &NodeContext) -> Result<String, String> {
        self.note(
            cx.run_id().expect("a replay makes no call"),
            &work,
            cx.key(),
            cx.attempt(),
        );
        Ok(work)
    }

    /// Answers with the question.
    pub fn answer(&self, id: &str, question: &Question) -> String {
        let work = question.value.as_str().unwrap();
        self.note(id, work, question.id.clone(), 1);
        work.to_owned()
    }

    fn note(&self, id: &str, work: &str, key: String, attempt: u32) {
        let work = work.to_owned();
        let mut calls = self.calls.lock().unwrap();
        let calls = calls.entry(id.to_owned()).or_default();
        calls.push(Call { work, key, attempt });
    }

    /// The work and the key of each call that the run has made.
    pub fn calls_of(&self, id: &str) -> Vec<[String; 2]> {
        let calls = self.calls.lock().unwrap();
        let calls = calls.get(id).into_iter().flatten();
        Vec::from_iter(calls.map(|call| [call.work.clone(), call.key.clone()]))
    }

    /// Checks that the run did just the work that was not saved, once, and that begun work kept its
    /// key. Work that had not begun may have any key of its own.
    pub fn assert_did_the_rest(&self, run: &StoppedRun) {
        let (id, all_calls) = (&run.id, self.calls.lock().unwrap());
        let calls = all_calls.get(id).map_or(&[][..], Vec::as_slice);
        let (saved, unsaved): (Vec<_>, Vec<_>) = run.begun.iter().partition(|work| work.is_saved);

        let mut done: Vec<_> = calls.iter().map(|call| call.work.as_str()).collect();
        done.extend(saved.iter().map(|begun| begun.work.as_str()));
        let mut expected: Vec<_> = WORK.split(", ").collect();
        done.sort_unstable();
        expected.sort_unstable();
        assert_eq!(done, expected, "`{id}` repeated work, or left some out");

        for Begun { work, key, .. } in unsaved {
            let has_key = |call: &Call| call.work == *work && call.key == *key;
            assert!(
                calls.iter().any(has_key),
                "`{id}` began `{work}` with the key {key}, but went on with {calls:#?}"
            );
        }

        let keys = calls.iter().map(|call| &call.key);
        let keys: BTreeSet<_> = keys.chain(saved.iter().map(|begun| &begun.key)).collect();
        assert_eq!(keys.len(), expected.len(), "`{id}` used a key twice");
    }

    /// Checks that each call went on from the tries that a worker had saved.
    pub fn assert_counted_saved_tries(&self, run: &StoppedRun) {
        let calls = self.calls.lock().unwrap();
        for call in calls.get(&run.id).into_iter().flatten() {
            let begun = run.begun.iter().find(|begun| begun.key == call.key);
            let failed_tries = begun.map_or(0, |begun| begun.failed_tries);
            assert_eq!(call.attempt, failed_tries + 1, "`{}`: {call:?}", run.id);
        }
    }
}
