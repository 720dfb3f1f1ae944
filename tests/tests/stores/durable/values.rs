use std::collections::{BTreeMap, HashMap};

use pocketflow::prelude::*;
use pocketflow::{Error, ErrorKind};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::durable::fixtures::*;

struct Nothing;

#[node]
impl Nothing {
    fn exec() {}
}

/// Stores `value` as a run's state, and reads it back from the file.
pub async fn stored<T: Serialize + DeserializeOwned + Send + 'static>(
    value: T,
) -> Result<T, Error> {
    let disk = Disk::new();
    let runs = Nothing.durable(disk.open(), "f");
    if let Err(error) = runs.start("r", value).enqueue().await {
        assert_eq!(runs.list().await.unwrap(), []);
        return Err(error);
    }
    Ok(runs.state("r").await.expect("what was saved can be read"))
}

pub async fn assert_refused<T: Serialize + DeserializeOwned + Send + 'static>(value: T, why: &str) {
    assert_says(&fails(stored(value).await.map(drop), ErrorKind::Store), why);
}

#[tokio::test]
async fn numbers_that_json_cannot_hold_are_refused_by_field() {
    #[derive(Serialize, Deserialize)]
    struct Report {
        scores: Vec<f32>,
    }
    assert_refused(Some(f64::NAN), "NaN").await;
    assert_refused(
        Report {
            scores: vec![1.0, f32::NEG_INFINITY],
        },
        "`scores`",
    )
    .await;
}

#[tokio::test]
async fn an_option_that_would_come_back_as_none_is_refused() {
    #[derive(Serialize, Deserialize)]
    struct Wrapper(Option<u8>);
    assert_refused(Some(None::<u8>), "Some(None)").await;
    assert_refused(Some(Wrapper(None)), "Some(None)").await;
    assert_refused(vec![Some(())], "Some(())").await;
    assert_refused(Some(Value::Null), "Some(null)").await;
    let fine = (Some(Some(1)), Some(vec![None::<u8>]), None::<Option<u8>>);
    assert_eq!(stored(fine.clone()).await.unwrap(), fine);
}

#[tokio::test]
async fn simple_keys_come_back_and_compound_keys_are_refused() {
    let maps = (
        HashMap::from([(i64::MIN, 1), (7, 2)]),
        HashMap::from([(u128::MAX, i128::MIN)]),
        HashMap::from([(true, 'é')]),
        HashMap::from([('\0', ())]),
    );
    assert_eq!(stored(maps.clone()).await.unwrap(), maps);
    assert_refused(HashMap::from([((1, 2), 3)]), "key must be a string").await;
}

#[tokio::test]
async fn a_value_that_its_own_type_cannot_read_is_refused() {
    #[derive(Serialize, Deserialize)]
    struct Flat {
        #[serde(flatten)]
        inner: Inner,
    }
    #[derive(Serialize, Deserialize)]
    struct Inner {
        counts: BTreeMap<u32, u32>,
    }
    let inner = Inner {
        counts: [(1, 2)].into(),
    };
    assert_refused(Flat { inner }, "could not be read back").await;
}

#[tokio::test]
async fn a_state_may_nest_a_hundred_levels() {
    let nested = |levels| (0..levels).fold(json!(1), |inner, _| Value::Array(vec![inner]));
    assert_eq!(stored(nested(100)).await.unwrap(), nested(100));
    assert_refused(nested(101), "limit of 100 levels").await;
}

#[tokio::test]
async fn an_endless_state_is_refused_at_the_size_limit() {
    #[derive(Deserialize)]
    struct Endless;
    impl Serialize for Endless {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq(std::iter::repeat(&"x".repeat(1 << 20)))
        }
    }
    assert_refused(Endless, "limit of 256 MiB").await;
}

#[tokio::test]
async fn a_step_that_leaves_nan_stops_the_run_at_the_step_before() {
    fn clear(number: &mut f64) {
        *number = 0.0;
    }
    fn divide(number: &mut f64) {
        *number /= 0.0;
    }
    let disk = Disk::new();
    let runs = flow! { clear >> divide >> Nothing }.durable(disk.open(), "f");
    assert_eq!(
        fails(runs.start("r", 1.0).await, ErrorKind::Store).path(),
        "divide"
    );
    assert_eq!(runs.state("r").await.unwrap(), 0.0);
    assert_eq!(steps(&runs, "r").await, ["1 clear default"]);
}

#[tokio::test]
async fn an_item_that_cannot_be_saved_stops_even_a_batch_that_keeps_going() {
    struct Roots;
    #[node(batch, checkpoint, keep_going)]
    impl Roots {
        fn prep(numbers: &[f64; 2]) -> [f64; 2] {
            *numbers
        }
        fn exec(number: &f64) -> f64 {
            number.sqrt()
        }
        fn post(_: &mut [f64; 2], _: Vec<Result<f64, Error>>) {}
    }
    let disk = Disk::new();
    let runs = Roots.durable(disk.open(), "f");
    assert_eq!(
        fails(runs.start("r", [4.0, -4.0]).await, ErrorKind::Store).path(),
        "Roots[1]"
    );
    Roots.run(&mut [f64::NAN, -4.0]).await.unwrap();
}
