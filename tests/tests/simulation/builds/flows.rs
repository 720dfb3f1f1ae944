//! The two builds. They differ only in `Record`, which is the state, each item, result and sub-flow state.

use pocketflow::{Durable, Store, prelude::*};
use serde::{Deserialize, Serialize};

use super::world::{Place, World};

/// What a finished run has done, in order.
pub const CALLS: [&str; 9] = [
    "run/open",
    "a/pay",
    "b/pay",
    "c/pay",
    "x/read",
    "x/sign",
    "y/read",
    "y/sign",
    "run/close",
];

macro_rules! define_flow {
    () => {
        impl Record {
            pub fn named(name: &str) -> Self {
                let mut record = Self::default();
                record.name.push_str(name);
                record
            }

            fn take_in(&mut self, parts: Vec<Self>) {
                for part in parts {
                    self.add_notes(part.notes());
                    self.calls.extend(part.calls);
                }
            }

            /// Gives this record as it is after the call, whose result is to be saved at `place`.
            async fn after_call(
                &self,
                Call(world, verb, place): &Call,
                cx: &NodeContext,
            ) -> Result<Self, &'static str> {
                let (mut record, name) = (self.clone(), format!("{}/{verb}", self.name));
                world.expect_saved(record.notes());
                world.call(&name, cx).await?;
                record.calls.push(name);
                record = record.filled_in(*place, world);
                world.expect_saved(record.notes());
                Ok(record)
            }

            fn filled_in(mut self, place: Place, world: &World) -> Self {
                if world.facts().places.contains(&place) {
                    self.add_notes(&[format!("{place:?} of {} {}", self.name, self.calls.len())]);
                }
                self
            }
        }

        struct Step(Call);

        #[node]
        impl Step {
            fn prep(record: &Record) -> Record {
                record.clone()
            }
            async fn exec(
                &self,
                record: &Record,
                cx: &NodeContext,
            ) -> Result<Record, &'static str> {
                record.after_call(&self.0, cx).await
            }
            fn post(record: &mut Record, after: Record) {
                *record = after;
            }
        }

        struct Pay(Call);

        #[node(batch, concurrency = 1)]
        impl Pay {
            fn prep(&self, _: &Record) -> [Record; 3] {
                ["a", "b", "c"].map(|name| Record::named(name).filled_in(Place::Item, &self.0.0))
            }
            async fn exec(&self, item: &Record, cx: &NodeContext) -> Result<Record, &'static str> {
                item.after_call(&self.0, cx).await
            }
            fn post(record: &mut Record, results: Vec<Record>) {
                record.take_in(results);
            }
        }

        struct Review(World);

        #[node(batch, concurrency = 1)]
        impl Review {
            fn prep(&self, _: &Record) -> [Record; 2] {
                ["x", "y"].map(|name| {
                    let record = Record::named(name).filled_in(Place::SubFlowInput, &self.0);
                    self.0.facts().may_have_notes |= !record.notes().is_empty();
                    record
                })
            }
            fn flow(&self) -> impl Node<Record> {
                let step = |verb| Step(Call(self.0.clone(), verb, Place::SubFlowState));
                let (read, sign) = (step("read"), step("sign"));
                flow! { read >> sign }
            }
            fn post(record: &mut Record, states: Vec<Record>) {
                record.take_in(states);
            }
        }

        pub fn build(world: &World, store: Store) -> Durable<Record> {
            let step = |verb| Step(Call(world.clone(), verb, Place::State));
            let (open, close) = (step("open"), step("close"));
            let pay = Pay(Call(world.clone(), "pay", Place::Result));
            let review = Review(world.clone());
            flow! { open >> pay >> review >> close }.durable(store, "builds")
        }
    };
}

/// What a node calls, and where its result goes.
struct Call(World, &'static str, Place);

pub mod older {
    use super::*;

    #[derive(Clone, Debug, Default, Serialize, Deserialize)]
    pub struct Record {
        name: String,
        calls: Vec<String>,
    }

    impl Record {
        fn notes(&self) -> &[String] {
            &[]
        }

        fn add_notes(&mut self, _: &[String]) {}
    }

    define_flow!();
}

pub mod newer {
    use super::*;

    #[derive(Clone, Debug, Default, Serialize, Deserialize)]
    pub struct Record {
        name: String,
        pub calls: Vec<String>,
        pub notes: Option<Vec<String>>,
    }

    impl Record {
        pub fn notes(&self) -> &[String] {
            self.notes.as_deref().unwrap_or_default()
        }

        fn add_notes(&mut self, notes: &[String]) {
            if !notes.is_empty() {
                self.notes.get_or_insert_default().extend_from_slice(notes);
            }
        }
    }

    define_flow!();
}
