//! The bytes by which an input is recognised, and from which the key of its work is derived.

use serde::Serialize;

use crate::canonical::canonical;
use crate::json::{Decode, write};
use crate::limits::{MAX_BYTES, too_large};
use crate::round_trip::encode;
use crate::survey::{Survey, survey};
use crate::tree_builder::tree_of;

/// How a stored run turns inputs into bytes. A run keeps its scheme for life, and so its keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyScheme {
    /// Of the runs that were begun in format version 1.
    V1,
    /// Of the runs that were begun in version 2 of SQLite's format, or version 1 of Postgres's.
    V2,
    /// Of all newer runs. Its bytes are those of `V2`, and it differs in how keys follow from them.
    V3,
}

/// Bytes that are the same for two values exactly when they serialise the same. Keys are sorted,
/// because a `HashMap` has another order in every process.
pub(crate) fn identity(value: &impl Serialize, scheme: KeyScheme) -> Result<Vec<u8>, String> {
    match scheme {
        KeyScheme::V1 => version_1(value),
        KeyScheme::V2 | KeyScheme::V3 => version_2(value, &survey(value)?),
    }
}

/// The identity of a sub-flow's state, which is read back from these bytes.
pub(crate) fn state_identity<T: Serialize>(
    state: &T,
    scheme: KeyScheme,
    decode: Decode<T>,
) -> Result<Vec<u8>, String> {
    if scheme == KeyScheme::V1 {
        return version_1(state);
    }
    let survey = survey(state)?;
    if survey.has_null_in_some() {
        encode(state, decode)?;
    }
    version_2(state, &survey)
}

fn version_1(value: &impl Serialize) -> Result<Vec<u8>, String> {
    survey(value)?.refuse_nulls_lost_in(&Survey::default())?;
    // A `Value` cannot hold the largest 128-bit integers.
    let Ok(mut sorted) = serde_json::to_value(value) else {
        return write(value);
    };
    sorted.sort_all_objects();
    survey(&sorted)?;
    write(&sorted)
}

fn version_2(value: &impl Serialize, survey: &Survey) -> Result<Vec<u8>, String> {
    survey.refuse_deep_raw_value()?;
    let json = canonical(&tree_of(value)?);
    if json.len() > MAX_BYTES {
        return Err(too_large());
    }
    Ok(json.into_bytes())
}

/// Stored runs depend on these bytes. If a test here fails, fix the library.
#[cfg(test)]
mod tests {
    use std::collections::{BTreeSet, HashMap, HashSet};

    use serde::ser::{SerializeStruct, Serializer};
    use serde_json::{Value, json};

    use super::*;
    use crate::tree::{NUMBER, RAW_VALUE};

    fn v1(value: impl Serialize) -> String {
        String::from_utf8(identity(&value, KeyScheme::V1).unwrap()).unwrap()
    }

    fn v2(value: impl Serialize) -> String {
        String::from_utf8(identity(&value, KeyScheme::V2).unwrap()).unwrap()
    }

    /// A struct by its name and fields.
    struct Struct<'a>(&'static str, &'a [(&'static str, &'a str)]);

    impl Serialize for Struct<'_> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            let mut fields = serializer.serialize_struct(self.0, self.1.len())?;
            for (name, value) in self.1 {
                fields.serialize_field(name, value)?;
            }
            fields.end()
        }
    }

    #[test]
    fn version_1_keeps_its_bytes() {
        let fields = || Struct("S", &[("b", "\u{8}"), ("a", "")]);
        assert_eq!(v1((fields(), 1.0, 7)), r#"[{"a":"","b":"\b"},1.0,7]"#);
        assert!(identity(&Some(()), KeyScheme::V1).is_err());
        if serde_json::to_value(u128::MAX).is_err() {
            assert_eq!(v1(0.7_f32), "0.699999988079071");
            assert_eq!(
                v1((fields(), 1_u128 << 64)),
                r#"[{"b":"\b","a":""},18446744073709551616]"#
            );
        } else {
            assert_eq!(v1(0.7_f32), "0.7");
        }
    }

    #[test]
    fn numbers_have_one_form() {
        assert_eq!(
            v2((0, -7, 1_u128 << 64, i128::MIN)),
            "[0,-7,18446744073709551616,-170141183460469231731687303715884105728]"
        );
        assert_eq!(
            v2([0.0, -0.0, 1.0, 0.7, -12.5, 1e300, 5e-324]),
            "[0e0,-0e0,1e0,7e-1,-1.25e1,1e300,5e-324]"
        );
        assert_eq!(v2(0.7_f32), "6.99999988079071e-1");
        assert_eq!(v2(1.0 / f64::from(1 << 25)), "2.9802322387695313e-8");
    }

    #[test]
    fn a_number_is_the_same_with_arbitrary_precision() {
        let as_text = |text| v2(Struct(NUMBER, &[(NUMBER, text)]));
        for text in [
            "0",
            "-0",
            "-7",
            "0.00",
            "1.0",
            "0.70",
            "1e+300",
            "120E-3",
            "2.9802322387695312e-8",
        ] {
            let value: Value = serde_json::from_str(text).unwrap();
            assert_eq!(as_text(text), v2(value), "{text}");
        }
        assert_eq!(
            as_text("0.100000000000000000010"),
            "1.0000000000000000001e-1"
        );
        assert_eq!(as_text("10e999"), "1e1000");
        assert_eq!(as_text("18446744073709551616"), "18446744073709551616");
    }

    #[test]
    fn text_is_escaped_one_way() {
        assert_eq!(
            v2("\"\\/\n\r\t\0\u{8}\u{1f}é🦀"),
            r#""\"\\/\n\r\t\u0000\u0008\u001fé🦀""#
        );
    }

    #[test]
    fn keys_and_hash_sets_are_sorted_and_lists_are_not() {
        assert_eq!(
            v2(Struct("S", &[("b", ""), ("a", "2"), ("a", "1")])),
            r#"{"a":"1","a":"2","b":""}"#
        );
        let map = HashMap::from([(9, 1_u128 << 64), (10, 0), (-1, 0)]);
        assert_eq!(v2(map), r#"{"-1":0,"10":0,"9":18446744073709551616}"#);
        assert_eq!(v2([HashSet::from([9, 10, 3, 2, 1, 5])]), "[[1,10,2,3,5,9]]");
        assert_eq!(v2(BTreeSet::from([9, 10])), "[9,10]");
        assert_eq!(
            v2(vec![HashSet::from([2]), HashSet::from([1])]),
            "[[2],[1]]"
        );
        assert_eq!(
            v2(json!({"b": [true, null], "a": 1.5})),
            r#"{"a":1.5e0,"b":[true,null]}"#
        );
        assert_eq!(v2(Ok::<_, ()>('x')), r#"{"Ok":"x"}"#);
    }

    #[test]
    fn a_raw_value_is_kept_as_it_is() {
        let json = r#"{"b": 1.50, "a": []}"#;
        assert_eq!(
            v2([Struct(RAW_VALUE, &[(RAW_VALUE, json)])]),
            format!("[{json}]")
        );
    }

    #[test]
    fn a_null_inside_some_is_another_input_than_none() {
        assert_eq!(
            v2([None, Some(None), Some(Some(()))]),
            "[null, null,  null]"
        );
        assert!(state_identity(&Some(()), KeyScheme::V2, crate::json::decode).is_err());
    }

    #[test]
    fn an_input_reads_back() {
        let input = (
            HashMap::from([(u128::MAX, 7.038_531e-26_f32)]),
            HashMap::from([(true, HashSet::from([-1, 2]))]),
            json!({"a": [1, -1, "\u{1}"]}),
        );
        assert_eq!(serde_json::from_str(&v2(&input)).ok(), Some(input));
    }
}
