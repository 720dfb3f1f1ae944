//! A build never saves over what it cannot read whole.

use std::collections::{HashMap, HashSet};
use std::fmt::Debug;

use pocketflow::prelude::*;
use pocketflow::{Durable, ErrorKind, Store};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::durable::fixtures::*;

fn build<S: Serialize + DeserializeOwned + Send + 'static>(store: &Store) -> Durable<S> {
    let step = |_: &mut S| {};
    flow! { step }.durable(store.clone(), "f")
}

/// Why a build with the state `S` cannot go on with the `stored` one, if it cannot.
async fn misfit<S>(stored: impl Serialize + DeserializeOwned + Send + 'static) -> Option<String>
where
    S: Serialize + DeserializeOwned + Send + Debug + 'static,
{
    let store = in_memory();
    build(&store).start("r", stored).enqueue().await.unwrap();
    let runs = build::<S>(&store);
    runs.state("r").await.unwrap();
    let listed = runs.check().await.unwrap().pop();
    let edited = runs.fork_with("r", 0, "fork", |_| {}).await;
    let Some((_, error)) = listed else {
        edited.unwrap();
        finished(runs.resume("r").await);
        return None;
    };
    fails(edited, ErrorKind::Incompatible);
    fails(runs.update("r", |_| {}).await, ErrorKind::Incompatible);
    fails(runs.resume("r").await, ErrorKind::Incompatible);
    assert_eq!(runs.history("r").await.unwrap(), []);
    Some(error.to_string().split('`').nth(1).unwrap().to_owned())
}

#[derive(Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Order {
    #[serde(default)]
    total: u32,
    voucher: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Nested {
    list: Vec<Order>,
    set: HashSet<Order>,
    map: HashMap<String, Order>,
    #[serde(alias = "former")]
    current: Order,
    #[serde(flatten)]
    flat: Order,
    either: Option<Either>,
    tagged: Option<Tagged>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Either {
    Text(String),
    Order(Order),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type")]
enum Tagged {
    Known { n: u8 },
}

#[tokio::test]
async fn a_field_that_would_be_dropped_is_named_wherever_it_is() {
    let order = json!({ "total": 1, "coupon": "SPRING" });
    assert_eq!(misfit::<Order>(order.clone()).await.unwrap(), "coupon");
    assert_eq!(
        misfit::<Order>(json!({ "discount": 0 })).await.unwrap(),
        "discount"
    );
    for (stored, path) in [
        (
            json!({ "list": [{ "total": 2, "voucher": null }, order] }),
            "list[1].coupon",
        ),
        (json!({ "set": [order] }), "set[0].coupon"),
        (json!({ "map": { "a": {}, "b": order } }), "map.b.coupon"),
        (json!({ "former": order }), "current.coupon"),
        (order.clone(), "coupon"),
        (json!({ "either": order }), "either.coupon"),
        (
            json!({ "tagged": { "type": "Known", "n": 1, "m": 2 } }),
            "tagged.m",
        ),
    ] {
        assert_eq!(misfit::<Nested>(stored).await.as_deref(), Some(path));
    }
}

#[tokio::test]
async fn what_is_read_or_null_fits() {
    #[derive(Debug, Serialize, Deserialize)]
    struct Tidy {
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        tags: Vec<String>,
        #[serde(default, skip_serializing, rename = "legacy")]
        _legacy: u8,
        #[serde(skip)]
        _cache: u8,
        #[serde(default)]
        big: u128,
    }
    assert_eq!(
        misfit::<Tidy>(json!({ "tags": [], "legacy": 3, "gone": null })).await,
        None
    );
    let orders = Vec::from_iter((0..200).map(|total| json!({ "total": total })));
    let map = Value::from_iter((0..200).map(|n| (n.to_string(), orders[n].clone())));
    let stored = json!({ "set": orders, "map": map, "former": { "total": 1 }, "total": 2 });
    assert_eq!(misfit::<Nested>(stored).await, None);
}

#[tokio::test]
async fn what_a_build_writes_itself_fits_it() {
    #[derive(Debug, Serialize, Deserialize)]
    struct Shown {
        #[serde(skip_deserializing)]
        counts: HashMap<String, u8>,
        #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
        label: Option<String>,
    }
    #[derive(Debug, Serialize, Deserialize)]
    struct Flat {
        #[serde(flatten)]
        shown: Shown,
    }
    let shown = || Shown {
        counts: HashMap::from([("a".into(), 1)]),
        label: Some("x".into()),
    };
    assert_eq!(misfit::<Shown>(shown()).await, None);
    assert_eq!(misfit::<Shown>(json!(shown())).await, None);
    assert_eq!(misfit::<Flat>(Flat { shown: shown() }).await, None);
}

/// A build in which the value `$ty` goes along an edge, out of a batch and through a sub-flow.
macro_rules! carrying {
    ($module:ident, $field:ident) => {
        mod $module {
            use super::*;

            #[derive(Clone, Debug, Serialize, Deserialize)]
            pub struct Offer {
                $field: Option<String>,
            }

            fn offer() -> Offer {
                Offer {
                    $field: Some("SPRING".into()),
                }
            }

            #[derive(Action)]
            enum Found {
                Offer(Offer),
            }

            struct Quote(Calls);

            #[node(batch)]
            impl Quote {
                fn prep(_: &Trail) -> [(u8, Offer); 2] {
                    [(1, offer()), (2, offer())]
                }
                fn exec(&self, item: &(u8, Offer), cx: &NodeContext) -> Result<Offer, String> {
                    self.0
                        .call(&format!("quote {}", item.0), cx)
                        .map(|_| item.1.clone())
                }
                fn post(trail: &mut Trail, offers: Vec<Offer>) {
                    trail.extend(offers.into_iter().filter_map(|offer| offer.$field));
                }
            }

            struct Review(Calls);

            #[node]
            impl Review {
                fn prep(_: &Trail) -> Offer {
                    offer()
                }
                fn flow(&self) -> impl Node<Offer> {
                    let open = |_: &mut Offer| {};
                    let close =
                        |_: &mut Offer, cx: &NodeContext| self.0.call("close", cx).map(drop);
                    flow! { open >> close }
                }
                fn post(trail: &mut Trail, offer: Offer) {
                    trail.extend(offer.$field);
                }
            }

            pub fn build(calls: &Calls, store: &Store) -> Durable<Trail> {
                let (quote, review, calls) =
                    (Quote(calls.clone()), Review(calls.clone()), calls.clone());
                let find = |_: &mut Trail| Found::Offer(offer());
                let take = move |trail: &mut Trail, offer: Offer, cx: &NodeContext| {
                    calls.call("take", cx).map(|_| trail.extend(offer.$field))
                };
                flow! { find - "offer" >> take >> quote >> review }.durable(store.clone(), "f")
            }
        }
    };
}

carrying!(old, coupon);
carrying!(new, voucher);

#[tokio::test]
async fn edge_data_and_saved_work_fit_only_after_their_own_migration() {
    let rename = |json: &mut Value| {
        let offer = if json.is_array() { &mut json[1] } else { json };
        offer["voucher"] = offer["coupon"].take();
    };
    for (failing, path) in [("take", "take"), ("quote 2", "quote"), ("close", "review")] {
        let (calls, store) = (Calls::default(), in_memory());
        let (old, new) = (old::build(&calls, &store), new::build(&calls, &store));
        calls.fail_once(failing);
        fails(old.start("r", vec![]).await, ErrorKind::Failed);
        assert_says(&new.check().await.unwrap()[0].1, "coupon`");
        assert_says(
            &fails(new.resume("r").await, ErrorKind::Incompatible),
            "coupon`",
        );

        let new = new.migrate_at(2, path, rename);
        assert!(new.check().await.unwrap().is_empty());
        // Whatever has been migrated and saved again is not migrated twice.
        new.update("r", |_| {}).await.unwrap();
        calls.fail_once(failing);
        fails(new.resume("r").await, ErrorKind::Failed);
        fails(old.resume("r").await, ErrorKind::Incompatible);
        assert_eq!(finished(new.resume("r").await), ["SPRING"; 4]);
        assert_eq!(calls.count("quote 1"), 1);
        assert_eq!(HashSet::<String>::from_iter(calls.keys(failing)).len(), 1);
    }
}

#[tokio::test]
async fn a_fork_with_an_edit_migrates_the_data_on_its_edge() {
    let (calls, store) = (Calls::default(), in_memory());
    finished(old::build(&calls, &store).start("r", vec![]).await);
    let rename = |json: &mut Value| json["voucher"] = json["coupon"].take();
    let new = new::build(&calls, &store).migrate_at(2, "take", rename);
    new.fork_with("r", 1, "fork", |_| {}).await.unwrap();
    assert_eq!(finished(new.resume("fork").await), ["SPRING"; 4]);
}

#[tokio::test]
async fn a_migration_for_a_node_that_the_flow_lacks_is_refused() {
    let runs = build::<u8>(&in_memory()).migrate_at(2, "stpe", |_| {});
    assert_says(
        &fails(runs.start("r", 0).await, ErrorKind::Incompatible),
        "stpe",
    );
    fails(runs.check().await, ErrorKind::Incompatible);
}

#[tokio::test]
async fn a_migration_keeps_numbers_of_any_size() {
    let store = in_memory();
    build(&store)
        .start("r", (u128::MAX, 1))
        .enqueue()
        .await
        .unwrap();
    let runs = build::<(u8, u128)>(&store).migrate(2, |json| *json = json!([json[1], json[0]]));
    assert_eq!(finished(runs.resume("r").await), (1, u128::MAX));
}
