//! A value that would lose data by accident is refused. One that drops data on purpose is saved.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

use crate::durable::values::{assert_refused, stored};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
enum Part {
    Picture { url: String },
    Link { url: String, title: Option<String> },
    Quote { text: String, author: String },
    Data(Value),
}

#[derive(Serialize, Deserialize)]
struct Message<T> {
    parts: T,
}

fn picture(url: &str) -> Part {
    Part::Picture { url: url.into() }
}

fn link(title: Option<&str>) -> Part {
    Part::Link {
        url: "u".into(),
        title: title.map(Into::into),
    }
}

#[tokio::test]
async fn a_field_that_another_variant_drops_is_refused() {
    for part in [
        Part::Data(json!({"url": "u", "title": "t"})),
        link(Some("t")),
    ] {
        let parts = vec![picture("a"), part.clone(), picture("b")];
        assert_refused(Message { parts }, "`title` would be lost").await;
        let parts = HashSet::from([picture("a"), part.clone(), picture("b")]);
        assert_refused(Message { parts }, "(in the field `parts`)").await;
        let parts = HashMap::from([(1, picture("a")), (2, part)]);
        assert_refused(Message { parts }, "(in the field `parts.2`)").await;
    }
}

#[tokio::test]
async fn another_variant_that_holds_all_the_data_is_saved() {
    let parts = [Part::Data(json!({"url": "u"})), link(None)];
    assert_eq!(stored(parts).await.unwrap(), [picture("u"), picture("u")]);

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Versions {
        New {
            #[serde(alias = "text")]
            body: String,
        },
        Old {
            text: String,
        },
    }
    let back = stored(Versions::Old { text: "a".into() }).await.unwrap();
    assert_eq!(back, Versions::New { body: "a".into() });
}

#[tokio::test]
async fn keys_that_collide_are_refused() {
    #[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Id {
        Number(u32),
        Text(String),
    }
    let parts = HashMap::from([(Id::Number(7), 1), (Id::Text("7".into()), 2)]);
    let why = "both \"7\" in JSON, so an entry would be lost; save a list of pairs instead \
               (in the field `parts`)";
    assert_refused(Message { parts }, why).await;
}

#[tokio::test]
async fn fields_that_are_skipped_or_defaulted_are_saved() {
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    struct Fields {
        #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
        shown: Option<u8>,
        #[serde(skip_deserializing)]
        cache: BTreeMap<String, u8>,
        #[serde(skip_serializing, default)]
        secret: String,
    }
    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Holder {
        Both {
            plain: Fields,
            #[serde(flatten)]
            flat: Fields,
        },
    }
    let fields = Fields {
        shown: Some(1),
        cache: [("a".into(), 1)].into(),
        secret: "s".into(),
    };
    let holder = Holder::Both {
        plain: fields.clone(),
        flat: fields,
    };
    let Holder::Both { plain, flat } = stored(holder).await.unwrap();
    assert_eq!((plain, flat), Default::default());
}

#[tokio::test]
async fn a_field_that_is_only_written_and_only_sometimes_is_saved() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Text {
        #[serde(skip)]
        words: Option<u8>,
    }
    impl Serialize for Text {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            let mut fields = serializer.serialize_struct("Text", 1)?;
            if let Some(words) = self.words {
                fields.serialize_field("words", &words)?;
            }
            fields.end()
        }
    }
    let back = stored([Text { words: Some(2) }]).await.unwrap();
    assert_eq!(back, [Text { words: None }]);
}

#[tokio::test]
async fn a_type_that_tidies_as_it_reads_is_saved() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Tidy {
        #[serde(deserialize_with = "lowercase")]
        headers: BTreeMap<String, u8>,
        #[serde(deserialize_with = "pictures_first")]
        sorted: Vec<Part>,
        #[serde(deserialize_with = "pictures_first")]
        repeated: Vec<Part>,
    }
    fn lowercase<'de, D: Deserializer<'de>>(json: D) -> Result<BTreeMap<String, u8>, D::Error> {
        let entries = BTreeMap::<String, u8>::deserialize(json)?.into_iter();
        Ok(entries
            .map(|(key, value)| (key.to_lowercase(), value))
            .collect())
    }
    fn pictures_first<'de, D: Deserializer<'de>>(json: D) -> Result<Vec<Part>, D::Error> {
        let mut parts = Vec::deserialize(json)?;
        parts.sort_by_key(|part| !matches!(part, Part::Picture { .. }));
        parts.dedup();
        Ok(parts)
    }
    let quote = Part::Quote {
        text: "t".into(),
        author: "a".into(),
    };
    let tidy = Tidy {
        headers: [("A".into(), 1), ("a".into(), 2)].into(),
        sorted: vec![quote.clone(), picture("a")],
        repeated: vec![quote.clone(), quote.clone(), picture("a")],
    };
    let parts = vec![picture("a"), quote];
    let tidied = Tidy {
        headers: [("a".into(), 2)].into(),
        sorted: parts.clone(),
        repeated: parts,
    };
    assert_eq!(stored(tidy).await.unwrap(), tidied);
}

#[tokio::test]
async fn a_null_inside_some_is_saved_only_where_its_field_keeps_it() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Reply {
        #[serde(
            default,
            deserialize_with = "present",
            skip_serializing_if = "Option::is_none"
        )]
        result: Option<Value>,
        error: Option<Value>,
    }
    fn present<'de, D: Deserializer<'de>>(json: D) -> Result<Option<Value>, D::Error> {
        Value::deserialize(json).map(Some)
    }
    let reply = |result, error| Reply { result, error };
    let kept = [reply(Some(Value::Null), None), reply(None, None)];
    assert_eq!(stored(kept.clone()).await.unwrap(), kept);
    let why = "write `None`, or an enum with a variant for each case (in the field `error`)";
    assert_refused(reply(Some(Value::Null), Some(Value::Null)), why).await;
}
