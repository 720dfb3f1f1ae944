use std::sync::{Arc, Mutex};

use pocketflow::prelude::*;
use pocketflow::{Durable, ErrorKind, Outcome, Status, Store};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

trait Invoice: Serialize + DeserializeOwned + Default + Send + 'static {}

#[derive(Serialize, Deserialize, Default)]
struct Old {
    amount: u32,
}

#[derive(Serialize, Deserialize, Default)]
struct New {
    amount: u32,
    #[serde(default)]
    note: String,
}

#[derive(Serialize, Deserialize, Default)]
struct Unrelated {
    customer: String,
}

impl Invoice for Old {}
impl Invoice for New {}
impl Invoice for Unrelated {}

struct Confirm;

#[node(ask)]
impl Confirm {
    fn prep<I: Invoice>(_: &I) -> &'static str {
        "Sure?"
    }
    fn post<I: Invoice>(_: &mut I, _: bool) {}
}

type Keys = Arc<Mutex<Vec<String>>>;

struct PayAll<I>(Keys, std::marker::PhantomData<fn(I)>);

#[node(batch, checkpoint)]
impl<I: Invoice> PayAll<I> {
    fn prep(_: &()) -> [I; 2] {
        Default::default()
    }
    fn flow(&self) -> impl Node<I> {
        let keys = Arc::clone(&self.0);
        let pay = move |_: &mut I, cx: &NodeContext| keys.lock().unwrap().push(cx.key());
        let (before, after) = (Confirm, Confirm);
        flow! { before >> pay >> after }
    }
}

fn build<I: Invoice>(store: &Store, keys: &Keys) -> Durable<()> {
    PayAll::<I>(Arc::clone(keys), Default::default()).durable(store.clone(), "invoices")
}

#[tokio::test]
async fn a_sub_flow_keeps_its_work_and_questions_when_its_state_gains_a_field() {
    let folder = TempDir::new().unwrap();
    let (store, keys) = (
        Store::open(folder.path().join("runs.db")).unwrap(),
        Keys::default(),
    );
    let old = build::<Old>(&store, &keys);
    let Outcome::Paused { questions, .. } = old.start("run", ()).await.unwrap() else {
        panic!()
    };
    old.answer("run", &questions[0].id, true).await.unwrap();

    let refused = build::<Unrelated>(&store, &keys)
        .resume("run")
        .await
        .unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::Incompatible);

    // One item stands at its first gate and the other at its second, so three answers are left.
    let new = build::<New>(&store, &keys);
    let Status::Paused { questions, .. } = new.status("run").await.unwrap() else {
        panic!()
    };
    new.answer("run", &questions[0].id, true).await.unwrap();
    let Outcome::Paused { questions, .. } =
        new.answer("run", &questions[1].id, true).await.unwrap()
    else {
        panic!()
    };
    new.answer("run", &questions[0].id, true).await.unwrap();
    assert_eq!(new.status("run").await.unwrap(), Status::Finished);
    assert_eq!(keys.lock().unwrap().len(), 2);
}
