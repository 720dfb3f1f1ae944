use pocketflow::prelude::*;
use pocketflow::{ErrorKind, Outcome};
use serde::{Deserialize, Serialize};

use crate::durable::fixtures::*;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Order {
    item: String,
    count: u128,
}

#[derive(Action, Debug, PartialEq)]
enum Next {
    Buy(Order),
}

fn order() -> Order {
    let item = "nul\0 \"tea\"".to_owned();
    Order {
        item,
        count: u128::MAX,
    }
}

fn choose(trail: &mut Trail) -> Next {
    trail.push("chose".into());
    Next::Buy(order())
}

struct Buy(Calls);

#[node]
impl Buy {
    fn prep(_: &Trail, order: Order) -> Order {
        order
    }
    fn exec(&self, given: &Order, cx: &NodeContext) -> Result<String, String> {
        assert_eq!(*given, order());
        self.0.call("buy", cx)
    }
    fn post(trail: &mut Trail, word: String) {
        trail.push(word);
    }
}

fn shop(calls: &Calls) -> impl Node<Trail> + use<> {
    let (inner, buy) = (flow! { choose }.boxed(), Buy(calls.clone()));
    let nested = flow! { inner - "buy" >> buy };
    flow! { nested }
}

/// Leaves the run "r" failed at `buy`.
async fn stuck(disk: &Disk, calls: &Calls) {
    calls.fail_once("buy");
    let runs = shop(calls).durable(disk.open(), "shop");
    runs.start("r", Trail::new()).await.unwrap_err();
}

#[tokio::test]
async fn data_outlives_a_restart_an_edit_and_a_fork() {
    let (disk, calls) = (Disk::new(), Calls::default());
    stuck(&disk, &calls).await;
    let runs = shop(&calls).durable(disk.open(), "shop");
    runs.update("r", |trail| trail.push("edited".into()))
        .await
        .unwrap();
    assert_eq!(finished(runs.resume("r").await), ["chose", "edited", "buy"]);
    runs.fork("r", 1, "copy").await.unwrap();
    assert_eq!(finished(runs.resume("copy").await), ["chose", "buy"]);
}

#[tokio::test]
async fn a_gate_keeps_its_data_while_the_run_is_paused() {
    struct Confirm;
    #[node(ask)]
    impl Confirm {
        fn prep(_: &Trail, order: Order) -> String {
            order.item
        }
        fn post(trail: &mut Trail, item: String, word: String) {
            trail.extend([item, word]);
        }
    }
    let disk = Disk::new();
    let open = || flow! { choose - "buy" >> Confirm }.durable(disk.open(), "shop");
    let asked = questions(open().start("r", Trail::new()).await).remove(0);
    let trail = finished(open().answer("r", &asked.id, "yes").await);
    assert_eq!(trail, ["chose", &order().item, "yes"]);
}

#[tokio::test]
async fn a_saved_sub_flow_keeps_the_data_of_its_position() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let open = || for_each(&["a"], shop(&calls)).durable(disk.open(), "shop");
    calls.fail_once("buy");
    open().start("r", Trail::new()).await.unwrap_err();
    assert_eq!(finished(open().resume("r").await), ["a chose buy"]);
}

struct Choices(Calls);

#[node(checkpoint)]
impl Choices {
    fn prep(_: &Trail) -> Trail {
        Trail::new()
    }
    fn flow(&self) -> impl Node<Trail, Next> {
        let think = self.0.work("think");
        flow! { think >> choose }
    }
    fn post(&self, _: &mut Trail, _: Trail, next: Next, cx: &NodeContext) -> Result<Next, String> {
        self.0.call("post", cx).map(|_| next)
    }
}

#[tokio::test]
async fn sub_flows_and_runs_keep_the_data_that_they_end_with() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let open = || Choices(calls.clone()).durable(disk.open(), "shop");
    calls.fail_once("post");
    open().start("r", Trail::new()).await.unwrap_err();
    for outcome in [
        open().resume("r").await,
        open().resume("r").await,
        open().wait("r").await,
    ] {
        let Ok(Outcome::Finished { action, .. }) = outcome else {
            panic!("{outcome:?}")
        };
        assert_eq!(action, Next::Buy(order()));
    }
    assert_eq!(calls.names(), ["think", "post", "post"]);
}

#[derive(Action, Debug)]
enum Changed {
    Buy(u8),
}

#[tokio::test]
async fn data_that_no_longer_fits_is_incompatible_and_the_run_is_untouched() {
    let (disk, calls) = (Disk::new(), Calls::default());
    stuck(&disk, &calls).await;
    let (inner, buy) = (|_: &mut Trail| Changed::Buy(1), |_: &mut Trail, _: u8| {});
    let nested = flow! { inner - "buy" >> buy };
    let changed = flow! { nested }.durable(disk.open(), "shop");
    let error = changed.resume("r").await.unwrap_err();
    assert_eq!(
        (error.kind(), error.path()),
        (ErrorKind::Incompatible, "nested/buy")
    );
    assert!(error.to_string().contains("it is no `u8`"), "{error}");
    assert_eq!(changed.check().await.unwrap().len(), 1);
    finished(shop(&calls).durable(disk.open(), "shop").resume("r").await);
}

#[tokio::test]
async fn an_ending_that_no_longer_fits_is_incompatible() {
    let store = in_memory();
    let old = flow! { choose }.durable(store.clone(), "shop");
    old.start("r", Trail::new()).await.unwrap();
    let choose = |_: &mut Trail| Changed::Buy(1);
    let error = flow! { choose }
        .durable(store, "shop")
        .resume("r")
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Incompatible);
}

#[tokio::test]
async fn a_node_may_stop_taking_saved_data_but_not_begin_to() {
    let (store, calls) = (in_memory(), Calls::default());
    let taking = || {
        let buy = Buy(calls.clone());
        flow! { choose - "buy" >> buy }.durable(store.clone(), "shop")
    };
    let buy = calls.work("buy");
    let dropping = flow! { choose - "buy" >> buy }.durable(store.clone(), "shop");
    calls.fail_once("buy");
    taking().start("with", Trail::new()).await.unwrap_err();
    finished(dropping.resume("with").await);
    calls.fail_once("buy");
    dropping.start("without", Trail::new()).await.unwrap_err();
    let error = taking().resume("without").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Incompatible);
    assert!(
        error.to_string().ends_with("no `Order` was saved"),
        "{error}"
    );
}

#[derive(Debug)]
struct Handle;

#[derive(Action, Debug)]
enum Opened {
    File(Handle),
}

fn open(trail: &mut Trail) -> Opened {
    trail.push("opened".into());
    Opened::File(Handle)
}

fn read(_: &mut Trail, _: Handle) {}

#[tokio::test]
async fn data_without_serde_is_refused_before_the_first_step_wherever_it_would_be_saved() {
    async fn refusal<A: Action + std::fmt::Debug>(flow: impl Node<Trail, A> + 'static) -> String {
        let runs = flow.durable(in_memory(), "files");
        let error = runs.start("r", Trail::new()).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Incompatible);
        assert!(runs.list().await.unwrap().is_empty());
        assert!(runs.worker().run().await.is_err());
        error.to_string()
    }
    let edge = "the edge `open - \"file\" >> read` carries `Handle`";
    let reading = || flow! { open - "file" >> read };
    assert!(refusal(reading()).await.starts_with(edge));
    assert!(refusal(for_each(&["a"], reading())).await.starts_with(edge));
    let ending = "the flow may end with \"file\", which carries `Handle`";
    assert!(refusal(flow! { open }).await.starts_with(ending));
}

#[tokio::test]
async fn data_that_is_never_saved_needs_no_serde() {
    struct Unsaved;
    #[node(repeatable)]
    impl Unsaved {
        fn prep(_: &Trail) -> Trail {
            Trail::new()
        }
        fn flow() -> impl Node<Trail> {
            flow! { open - "file" >> read }
        }
    }
    let runs = flow! { open - "file" >> Unsaved }.durable(in_memory(), "files");
    assert_eq!(finished(runs.start("r", Trail::new()).await), ["opened"]);
}

#[tokio::test]
async fn data_that_json_would_change_fails_its_step() {
    #[derive(Action)]
    enum Score {
        Is(f64),
    }
    let (score, take) = (
        |_: &mut Trail| Score::Is(f64::NAN),
        |_: &mut Trail, _: f64| {},
    );
    let runs = flow! { score - "is" >> take }.durable(in_memory(), "scores");
    let error = runs.start("r", Trail::new()).await.unwrap_err();
    assert_eq!((error.kind(), error.path()), (ErrorKind::Store, "score"));
}
