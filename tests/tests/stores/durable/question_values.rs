//! What a question shows, and which answers come through.

use std::collections::{BTreeMap, HashSet};

use pocketflow::prelude::*;
use pocketflow::{Durable, ErrorKind};
use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use crate::durable::fixtures::*;
use crate::durable::values::{assert_refused, stored};

/// Asks what its function makes, and keeps the answer.
struct Ask<Q>(fn() -> Q);

#[node(ask)]
impl<Q: Serialize + Send + Sync + 'static> Ask<Q> {
    fn prep(&self, _: &u128) -> Q {
        self.0()
    }
    fn post(kept: &mut u128, answer: u128) {
        *kept = answer;
    }
}

fn asking<Q: Serialize + Send + Sync + 'static>(disk: &Disk, make: fn() -> Q) -> Durable<u128> {
    Ask(make).durable(disk.open(), "f")
}

#[tokio::test]
async fn a_question_with_a_hash_set_is_asked_once() {
    let disk = Disk::new();
    let runs = asking(&disk, || HashSet::<char>::from_iter('a'..='z'));
    let asked = question(runs.start("r", 0).await);
    assert_eq!(asked.value, json!(Vec::from_iter('a'..='z')));
    assert_eq!(finished(runs.answer("r", asked.id, 1).await), 1);
}

#[tokio::test]
async fn the_largest_integers_can_be_asked_and_answered() {
    let disk = Disk::new();
    let runs = asking(&disk, || (7_u128, u128::MAX, i128::MIN));
    let asked = question(runs.start("r", 0).await);
    // With `arbitrary_precision`, they fit in a `Value`.
    let digits = json!([7, u128::MAX.to_string(), i128::MIN.to_string()]);
    let shown = serde_json::to_value((7, u128::MAX, i128::MIN)).unwrap_or(digits);
    assert_eq!(asked.value, shown);
    assert_eq!(
        finished(runs.answer("r", asked.id, u128::MAX).await),
        u128::MAX
    );
    let in_place = runs.start("s", 0).answer_with(|_| async { u128::MAX });
    assert_eq!(finished(in_place.await), u128::MAX);
}

#[tokio::test]
async fn other_questions_are_what_serde_json_makes_of_them() {
    #[derive(Serialize)]
    enum Shape {
        Unit,
        Tuple(f32, Option<()>),
        Struct { z: BTreeMap<i8, char>, a: Value },
    }
    let shapes = || {
        let (z, a) = ([(-1, 'é')].into(), json!({"n": [1e300, 1, -1]}));
        [
            Shape::Unit,
            Shape::Tuple(0.7, Some(())),
            Shape::Struct { z, a },
        ]
    };
    let disk = Disk::new();
    let asked = question(asking(&disk, shapes).start("r", 0).await);
    assert_eq!(asked.value, serde_json::to_value(shapes()).unwrap());
}

#[tokio::test]
async fn a_bad_answer_is_explained_without_a_line_and_column() {
    let disk = Disk::new();
    let runs = Approve.durable(disk.open(), "f");
    let id = question(runs.start("r", Trail::new()).await).id;
    let saved = runs.answer("r", id, "perhaps").await;
    let in_place = runs.resume("r").answer_with(|_| async { "perhaps" }).await;
    for result in [saved, in_place] {
        assert_eq!(
            fails(result, ErrorKind::BadAnswer).to_string(),
            "`Approve` cannot read the answer: unknown variant `perhaps`, expected `approved` or `rejected`"
        );
    }
}

/// Serialises as a `RawValue` of this many levels does, without serde_json's feature `raw_value`.
struct Raw(usize);

impl Serialize for Raw {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        const NAME: &str = "$serde_json::private::RawValue";
        let json = format!(r#"{}"\"[{{"{}"#, "[".repeat(self.0), "]".repeat(self.0));
        let mut raw = serializer.serialize_struct(NAME, 1)?;
        raw.serialize_field(NAME, &json)?;
        raw.end()
    }
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: serde::Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        serde::de::IgnoredAny::deserialize(json).map(|_| Self(0))
    }
}

#[tokio::test]
async fn the_levels_inside_a_raw_value_count_towards_the_limit() {
    let disk = Disk::new();
    let deep = asking(&disk, || Raw(127)).start("deep", 0).await;
    assert_says(&fails(deep, ErrorKind::Failed), "limit of 100 levels");
    let runs = asking(&disk, || Raw(100));
    let asked = question(runs.start("r", 0).await);
    assert_eq!(runs.list().await.unwrap().len(), 2);
    assert_eq!(finished(runs.answer("r", asked.id, 1).await), 1);

    assert!(stored([Raw(99)]).await.is_ok());
    assert_refused([Raw(100)], "limit of 100 levels").await;
}
