//! Work that has begun keeps its inputs and its keys, whatever `prep` or a later build gives.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use pocketflow::__private::remote::remote;
use pocketflow::ErrorKind;
use pocketflow::prelude::*;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;

use super::simulation::Simulation;
use crate::message::Message;
use crate::record::{End, Record};

type Log = Vec<String>;

/// Who is unpaid, and the payments that have been made, each with its key.
#[derive(Clone, Default)]
struct Bank {
    unpaid: Arc<Mutex<Vec<&'static str>>>,
    payments: Arc<Mutex<Vec<(String, String)>>>,
    clock: Arc<AtomicU32>,
}

impl Bank {
    fn owing(names: &[&'static str]) -> Self {
        let bank = Self::default();
        bank.owe(names);
        bank
    }

    fn owe(&self, names: &[&'static str]) {
        *self.unpaid.lock().unwrap() = names.to_vec();
    }

    fn unpaid(&self) -> Vec<&'static str> {
        self.unpaid.lock().unwrap().clone()
    }

    /// The unpaid, each with a time that is never the same twice.
    fn stamped(&self) -> Vec<(String, u32)> {
        let now = self.clock.fetch_add(1, Relaxed);
        Vec::from_iter(self.unpaid().into_iter().map(|name| (name.into(), now)))
    }

    fn pay(&self, name: &str, cx: &NodeContext) -> String {
        (self.payments.lock().unwrap()).push((name.to_owned(), cx.key()));
        name.to_owned()
    }

    /// Who was paid, in order, and under how many keys.
    fn paid(&self) -> (String, usize) {
        let payments = self.payments.lock().unwrap();
        let names = Vec::from_iter(payments.iter().map(|(name, _)| &**name));
        let distinct = BTreeSet::from_iter(payments.iter());
        let keys = BTreeSet::from_iter(payments.iter().map(|(_, key)| key));
        assert_eq!(keys.len(), distinct.len(), "two share a key: {payments:?}");
        (names.join(" "), keys.len())
    }
}

struct Pay(Bank);

#[node(batch)]
impl Pay {
    fn prep(&self, _: &Log) -> Vec<String> {
        self.0.unpaid().into_iter().map(String::from).collect()
    }

    fn exec(&self, name: &str, cx: &NodeContext) -> String {
        self.0.pay(name, cx)
    }

    fn post(log: &mut Log, paid: Vec<String>) {
        *log = paid;
    }
}

#[derive(Serialize)]
struct Unreadable(&'static str);

struct PayUnreadable(Bank);

#[node(batch)]
impl PayUnreadable {
    fn prep(&self, _: &Log) -> Vec<Unreadable> {
        self.0.unpaid().into_iter().map(Unreadable).collect()
    }

    fn exec(&self, name: &Unreadable, cx: &NodeContext) -> String {
        self.0.pay(name.0, cx)
    }

    fn post(log: &mut Log, paid: Vec<String>) {
        *log = paid;
    }
}

/// Takes steps until the task with this `label` is in flight.
async fn run_until(simulation: &mut Simulation, label: &str) {
    simulation.hand_out();
    while simulation.in_flight[0].1.label != label {
        simulation.finish(0).await;
        simulation.hand_out();
    }
}

/// Takes every step twice, as if its first worker had died just before it could report.
async fn run_with_crashes(simulation: &mut Simulation) {
    simulation.hand_out();
    while !simulation.in_flight.is_empty() {
        simulation.work(0).await;
        simulation.finish(0).await;
        simulation.hand_out();
    }
}

fn of_format(format: u32, flow: impl Node<Log> + 'static) -> Simulation {
    let mut simulation = Simulation::of(flow, json!([]));
    let mut stored = json!(simulation.schedule.record);
    stored["format"] = json!(format);
    simulation.schedule.record = Record::read(&Message::of(&stored)).unwrap();
    simulation
}

#[tokio::test]
async fn a_step_ends_with_the_items_that_it_began_with() {
    for format in [2, 3] {
        for later in [&["zed", "bob"][..], &["zed"], &[], &["bob", "zed", "ann"]] {
            let bank = Bank::owing(&["ann", "bob"]);
            let mut simulation = of_format(format, Pay(bank.clone()));
            run_until(&mut simulation, "Pay[1]").await;
            bank.owe(later);
            simulation.run().await;
            assert_eq!(simulation.finished(), json!(["ann", "bob"]));
            assert_eq!(bank.paid(), ("ann bob".into(), 2));
        }
    }
}

#[tokio::test]
async fn results_follow_a_new_order_of_the_same_items() {
    for format in [2, 3] {
        let bank = Bank::owing(&["ann", "bob", "ann", "cy"]);
        let mut simulation = of_format(format, PayUnreadable(bank.clone()));
        run_until(&mut simulation, "PayUnreadable[1]").await;
        bank.owe(&["cy", "ann", "ann", "bob"]);
        simulation.run().await;
        assert_eq!(simulation.finished(), json!(["cy", "ann", "ann", "bob"]));
        assert_eq!(bank.paid(), ("ann bob ann cy".into(), 4));
    }
}

#[tokio::test]
async fn changed_items_that_cannot_be_read_back_are_left_to_another_worker() {
    let bank = Bank::owing(&["ann", "bob"]);
    let mut simulation = Simulation::of(PayUnreadable(bank.clone()), json!([]));
    run_until(&mut simulation, "PayUnreadable[1]").await;
    bank.owe(&["ann", "zed"]);
    let error = simulation.try_work(0).await.err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Incompatible);
    assert!(
        error.to_string().contains(r#""zed" in place of "bob""#),
        "{error}"
    );
    bank.owe(&["ann", "bob"]);
    simulation.run().await;
    assert_eq!(bank.paid(), ("ann bob".into(), 2));
}

#[tokio::test]
async fn items_that_never_stay_and_see_no_key_fail_the_run() {
    #[derive(Serialize)]
    struct Time(u32);

    struct Look(AtomicU32);

    #[node(batch)]
    impl Look {
        fn prep(&self, _: &Log) -> [Time; 1] {
            [Time(self.0.fetch_add(1, Relaxed))]
        }

        fn exec(_: &Time) {}
    }

    let mut simulation = Simulation::of(Look(AtomicU32::new(0)), json!([]));
    simulation.run().await;
    let end = &simulation.schedule.record.end;
    assert!(matches!(end, Some(End::Failed(fault)) if fault.message.contains("repeatable")));
}

#[tokio::test]
async fn inputs_that_hold_the_time_keep_their_keys_in_every_kind_of_work() {
    macro_rules! batch {
        ($name:ident $(, $option:ident)?) => {
            struct $name(Bank);

            #[node(batch $(, $option)?)]
            impl $name {
                fn prep(&self, _: &Log) -> Vec<(String, u32)> {
                    self.0.stamped()
                }

                fn exec(&self, item: &(String, u32), cx: &NodeContext) {
                    self.0.pay(&format!("{}@{}", item.0, item.1), cx);
                }
            }
        };
    }
    batch!(Saved);
    batch!(Repeated, repeatable);

    struct Flows(Bank);

    #[node(batch)]
    impl Flows {
        fn prep(&self, _: &Log) -> Vec<(String, u32)> {
            self.0.stamped()
        }

        fn flow(&self) -> impl Node<(String, u32)> {
            let pay = |item: &mut (String, u32), cx: &NodeContext| {
                self.0.pay(&format!("{}@{}", item.0, item.1), cx);
            };
            flow! { pay }
        }
    }

    let banks = [(); 3].map(|()| Bank::owing(&["ann", "bob"]));
    let flows = [
        Saved(banks[0].clone()).boxed(),
        Repeated(banks[1].clone()).boxed(),
        Flows(banks[2].clone()).boxed(),
    ];
    for (bank, flow) in banks.into_iter().zip(flows) {
        let mut simulation = Simulation::of(flow, json!([]));
        run_with_crashes(&mut simulation).await;
        simulation.finished();
        let (names, keys) = bank.paid();
        assert_eq!((names.split(' ').count(), keys), (4, 2), "{names}");
    }
}

#[tokio::test]
async fn an_item_s_task_serialises_no_other_item() {
    static SERIALISED: AtomicU32 = AtomicU32::new(0);

    #[derive(Deserialize)]
    struct Counted(u32);

    impl Serialize for Counted {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            SERIALISED.fetch_or(1 << self.0, Relaxed);
            self.0.serialize(serializer)
        }
    }

    struct Each;

    #[node(batch)]
    impl Each {
        fn prep(_: &Log) -> Vec<Counted> {
            (0..8).map(Counted).collect()
        }

        fn exec(_: &Counted) {}
    }

    let mut simulation = Simulation::of(Each, json!([]));
    run_until(&mut simulation, "Each[5]").await;
    SERIALISED.store(0, Relaxed);
    simulation.work(0).await;
    assert_eq!(SERIALISED.load(Relaxed), 1 << 5);
}

#[tokio::test]
async fn items_that_copy_a_large_state_do_not_fail_the_run() {
    struct Measure;

    #[node(batch)]
    impl Measure {
        fn prep(pages: &Log) -> Log {
            pages.clone()
        }

        fn exec(page: &str) -> usize {
            page.len()
        }

        fn post(pages: &mut Log, sizes: Vec<usize>) {
            *pages = vec![format!("{sizes:?}")];
        }
    }

    for bytes in [499_950, 900_000] {
        let pages = json!(["a".repeat(bytes), "b".repeat(bytes)]);
        let mut simulation = Simulation::of(Measure, pages);
        simulation.run().await;
        assert_eq!(simulation.finished(), json!([format!("{:?}", [bytes; 2])]));
    }
}

#[tokio::test]
async fn a_begun_first_step_is_not_taken_again_under_another_name() {
    macro_rules! build {
        ($bank:expr, $name:ident) => {{
            let bank = $bank.clone();
            let $name = move |_: &mut Log, cx: &NodeContext| _ = bank.pay("ann", cx);
            flow! { $name }.boxed()
        }};
    }

    struct Inner(pocketflow::BoxNode<Log>);

    #[node]
    impl Inner {
        fn prep(_: &Log) -> Log {
            Log::new()
        }

        fn flow(&self) -> impl Node<Log> {
            &self.0
        }
    }

    for is_inner in [false, true] {
        let place = |flow| if is_inner { Inner(flow).boxed() } else { flow };
        let bank = Bank::default();
        let mut simulation = Simulation::of(place(build!(bank, pay)), json!([]));
        loop {
            simulation.hand_out();
            simulation.work(0).await;
            if bank.paid().1 > 0 {
                break;
            }
            simulation.finish(0).await;
        }
        simulation.flow = remote(place(build!(bank, settle)));
        let error = simulation.try_work(0).await.err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Incompatible);
        simulation.flow = remote(place(build!(bank, pay)));
        simulation.run().await;
        assert_eq!(bank.paid(), ("ann ann".into(), 1));
    }
}

#[tokio::test]
async fn a_batch_that_has_become_repeatable_goes_on_with_its_keys() {
    let bank = Bank::owing(&["ann", "bob"]);
    let mut simulation = Simulation::of(Pay(bank.clone()), json!([]));
    run_until(&mut simulation, "Pay[1]").await;
    simulation.flow = {
        struct Pay(Bank);

        #[node(batch, repeatable)]
        impl Pay {
            fn prep(&self, _: &Log) -> Vec<String> {
                self.0.unpaid().into_iter().map(String::from).collect()
            }

            fn exec(&self, name: &str, cx: &NodeContext) {
                self.0.pay(name, cx);
            }
        }

        remote(Pay(bank.clone()))
    };
    simulation.run().await;
    simulation.finished();
    assert_eq!(bank.paid(), ("ann ann bob".into(), 2));
}

#[tokio::test]
async fn an_older_run_keeps_an_answer_whose_input_prep_no_longer_gives() {
    struct Approve;

    #[node(ask)]
    impl Approve {
        fn prep(log: &Log) -> usize {
            log.len()
        }

        fn post(log: &mut Log, word: String) {
            log.push(word);
        }
    }

    struct Order(&'static str);

    #[node(checkpoint)]
    impl Order {
        fn prep(&self, _: &Log) -> Log {
            vec![self.0.to_owned()]
        }

        fn flow() -> impl Node<Log> {
            Approve
        }

        fn post(log: &mut Log, order: Log) {
            *log = order;
        }
    }

    let mut simulation = of_format(2, Order("first"));
    simulation.run().await;
    simulation.accept_answer("ok");
    simulation.hand_out();
    simulation.flow = remote(Order("second"));
    let error = simulation.try_work(0).await.err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Incompatible);
    simulation.flow = remote(Order("first"));
    simulation.run().await;
    assert_eq!(simulation.finished(), json!(["first", "ok"]));
}
