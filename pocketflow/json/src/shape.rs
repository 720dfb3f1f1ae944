//! What JSON a type takes, found by asking its `Deserialize`. It lets the inspector offer controls.
//!
//! A probe leads the type to one of its parts, and fails there with a note of what was asked for.

use std::panic::catch_unwind;

use serde::de::value::{BorrowedStrDeserializer, Error};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Error as _, Visitor};
use serde_json::{Value, json};

/// The fields and variants of a part that lies deeper than this are not listed.
const MAX_DEPTH: usize = 2;

/// Gives a type's shape, which `pocketflow/recording/src/README.md` describes.
pub type Shaper = fn() -> Value;

/// The shape of a `T`. It is null if any JSON might do.
pub fn shape<T: DeserializeOwned>() -> Value {
    let probe = |probe: Probe<'_>| drop(T::deserialize(probe));
    // A `Deserialize` that unwraps an error must not fail the run.
    catch_unwind(|| shape_at(&[], probe)).unwrap_or_default()
}

fn shape_at(path: &[&'static str], probe: fn(Probe<'_>)) -> Value {
    let mut found = Found::default();
    probe(Probe {
        path,
        found: &mut found,
    });
    let Some(kind) = found.kind else {
        return Value::Null;
    };
    let mut shape = json!({ "type": kind });
    if found.is_optional {
        shape["optional"] = true.into();
    }
    if let Some((least, most)) = found.range {
        // As numbers, the widest would be rounded.
        shape["range"] = json!([least.to_string(), most.to_string()]);
    }
    if path.len() < MAX_DEPTH && !found.parts.is_empty() {
        let part = |name: &&'static str| json!([name, shape_at(&[path, &[*name]].concat(), probe)]);
        shape["parts"] = found.parts.iter().map(part).collect();
    }
    shape
}

#[derive(Default)]
struct Found {
    kind: Option<&'static str>,
    is_optional: bool,
    range: Option<(i128, u128)>,
    parts: &'static [&'static str],
}

struct Probe<'a> {
    /// The names of the fields and variants that are still to be entered.
    path: &'a [&'static str],
    found: &'a mut Found,
}

impl Probe<'_> {
    fn note<T>(self, kind: &'static str) -> Result<T, Error> {
        self.found.kind = Some(kind);
        stop()
    }

    fn name<'de>(&self) -> BorrowedStrDeserializer<'de, Error> {
        BorrowedStrDeserializer::new(self.path[0])
    }

    fn inside(&mut self) -> Probe<'_> {
        Probe {
            path: &self.path[1..],
            found: self.found,
        }
    }
}

fn stop<T>() -> Result<T, Error> {
    Err(Error::custom("this is only a probe of the type"))
}

macro_rules! plain {
    ($($method:ident => $kind:literal $(as $integer:ty)?),*) => {$(
        fn $method<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
            $(self.found.range = Some((<$integer>::MIN as i128, <$integer>::MAX as u128));)?
            self.note($kind)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Probe<'_> {
    type Error = Error;

    plain! {
        deserialize_bool => "boolean", deserialize_unit => "null",
        deserialize_f32 => "number", deserialize_f64 => "number",
        deserialize_char => "text", deserialize_str => "text", deserialize_string => "text",
        deserialize_seq => "list", deserialize_map => "object",
        deserialize_i8 => "integer" as i8, deserialize_u8 => "integer" as u8,
        deserialize_i16 => "integer" as i16, deserialize_u16 => "integer" as u16,
        deserialize_i32 => "integer" as i32, deserialize_u32 => "integer" as u32,
        deserialize_i64 => "integer" as i64, deserialize_u64 => "integer" as u64,
        deserialize_i128 => "integer" as i128, deserialize_u128 => "integer" as u128
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        stop()
    }

    serde::forward_to_deserialize_any! { bytes byte_buf identifier ignored_any unit_struct }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.found.is_optional |= self.path.is_empty();
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        // Such a name is a private sign to `serde_json`, as from a `RawValue`.
        if name.starts_with('$') {
            stop()
        } else {
            visitor.visit_newtype_struct(self)
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, _: V) -> Result<V::Value, Error> {
        self.note("list")
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: usize,
        _: V,
    ) -> Result<V::Value, Error> {
        self.note("list")
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if !self.path.is_empty() {
            return visitor.visit_map(Field(Some(self)));
        }
        self.found.parts = fields;
        self.note("object")
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if !self.path.is_empty() {
            return visitor.visit_enum(self);
        }
        self.found.parts = variants;
        self.note("choice")
    }
}

/// A struct with only the field that the probe is to enter.
struct Field<'a>(Option<Probe<'a>>);

impl<'de> de::MapAccess<'de> for Field<'_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        self.0
            .as_ref()
            .map(|probe| seed.deserialize(probe.name()))
            .transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        self.0
            .take()
            .map_or_else(stop, |mut probe| seed.deserialize(probe.inside()))
    }
}

impl<'de> de::EnumAccess<'de> for Probe<'_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Result<(V::Value, Self), Error> {
        Ok((seed.deserialize(self.name())?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Probe<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        self.note("bare")
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(mut self, seed: T) -> Result<T::Value, Error> {
        seed.deserialize(self.inside())
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, _: V) -> Result<V::Value, Error> {
        self.note("list")
    }

    fn struct_variant<V: Visitor<'de>>(
        mut self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        de::Deserializer::deserialize_struct(self.inside(), "", fields, visitor)
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    #[derive(Deserialize)]
    #[serde(rename_all = "snake_case")]
    #[expect(dead_code, reason = "only its shape is read")]
    enum Verdict {
        Approve,
        Reject {
            note: Option<String>,
            then: Box<Verdict>,
        },
        Cut(Cents),
    }

    #[derive(Deserialize)]
    #[expect(dead_code, reason = "only its shape is read")]
    struct Cents(u8);

    #[test]
    fn a_shape_has_the_names_that_serde_reads_and_ends_where_a_type_holds_itself() {
        let reject = [
            json!(["note", { "type": "text", "optional": true }]),
            json!(["then", { "type": "choice" }]),
        ];
        let parts = json!([
            ["approve", { "type": "bare" }],
            ["reject", { "type": "object", "parts": reject }],
            ["cut", { "type": "integer", "range": ["0", "255"] }],
        ]);
        assert_eq!(
            shape::<Option<Verdict>>(),
            json!({ "type": "choice", "optional": true, "parts": parts })
        );
    }

    #[test]
    fn a_type_that_looks_at_the_value_first_has_no_shape() {
        #[derive(Deserialize)]
        #[serde(untagged)]
        #[expect(dead_code, reason = "only its shape is read")]
        enum Either {
            Yes(bool),
            Words(String),
        }
        let shapes = [
            shape::<Either>(),
            shape::<Value>(),
            shape::<Box<serde_json::value::RawValue>>(),
        ];
        assert_eq!(shapes, [Value::Null, Value::Null, Value::Null]);
    }
}
