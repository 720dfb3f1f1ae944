//! The store that `:memory:` opens.

use std::fs;

use pocketflow::prelude::*;
use pocketflow::{ErrorKind, Status, Store};

fn add(n: &mut u32) {
    *n += 1;
}

#[tokio::test]
async fn a_store_in_memory_is_shared_by_its_clones_alone_and_makes_no_files() {
    let sums = |store| flow! { add }.durable(store, "sums");
    let store = Store::open(":memory:").unwrap();
    let (first, second) = (sums(store.clone()), sums(store));
    first.start("a", 1).await.unwrap();
    second.fork("a", 0, "b").await.unwrap();
    second.delete("a").await.unwrap();
    first.resume("b").await.unwrap();
    assert_eq!(second.state("b").await.unwrap(), 2);
    assert_eq!(
        second.list().await.unwrap(),
        [("b".into(), Status::Finished)]
    );

    let another = sums(Store::open(":memory:").unwrap());
    assert_eq!(another.list().await.unwrap(), []);
    for entry in fs::read_dir(".").unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(!name.starts_with([':', '-']), "{name}");
    }
}

struct Hang(tokio::sync::mpsc::UnboundedSender<()>);

#[node]
impl Hang {
    async fn exec(&self) {
        self.0.send(()).unwrap();
        std::future::pending().await
    }
    fn post(_: &mut u32) {}
}

#[tokio::test]
async fn a_run_in_memory_has_one_driver() {
    let (sender, mut hanging) = tokio::sync::mpsc::unbounded_channel();
    let runs = Hang(sender).durable(Store::open(":memory:").unwrap(), "runs");
    let driver = tokio::spawn(runs.start("a", 0));
    hanging.recv().await;
    assert_eq!(runs.resume("a").await.unwrap_err().kind(), ErrorKind::Busy);
    driver.abort();
    driver.await.unwrap_err();
    assert_eq!(runs.status("a").await.unwrap(), Status::Ready);
}
