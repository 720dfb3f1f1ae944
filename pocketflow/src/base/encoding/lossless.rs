//! Walks a value for what `serde_json` would write without complaint but not read back: it writes
//! NaN and `Some(None)` as `null`, and nests deeper than it reads.

use std::cell::Cell;

use serde::ser::{self, Error as _, Serialize};
use serde_json::Error;

use super::limits::{MAX_BYTES, MAX_DEPTH, too_large};

pub(super) fn check(value: &impl Serialize) -> Result<(), String> {
    let (size, field) = (&Cell::new(0), &Cell::new(None));
    value
        .serialize(Walk {
            size,
            field,
            depth: 0,
            in_some: false,
        })
        .map_err(|error| match field.get() {
            Some(field) => format!("{error} (in the field `{field}`)"),
            None => error.to_string(),
        })
}

#[derive(Clone, Copy)]
struct Walk<'a> {
    /// The least that the JSON so far can take, to give up early on a huge value.
    size: &'a Cell<usize>,
    /// The innermost field that holds the fault.
    field: &'a Cell<Option<&'static str>>,
    depth: usize,
    in_some: bool,
}

impl Walk<'_> {
    fn leaf(self, bytes: usize) -> Result<(), Error> {
        self.size.set(self.size.get() + bytes + 1);
        if self.size.get() > MAX_BYTES {
            Err(Error::custom(too_large()))
        } else {
            Ok(())
        }
    }

    fn null(self) -> Result<(), Error> {
        if self.in_some {
            return Err(Error::custom(
                "JSON cannot tell `Some(None)`, `Some(())` or `Some(null)` from `None`",
            ));
        }
        self.leaf(0)
    }

    fn deeper(self, levels: usize) -> Result<Self, Error> {
        if self.depth + levels > MAX_DEPTH {
            return Err(Error::custom(format!(
                "it is nested deeper than the limit of {MAX_DEPTH} levels"
            )));
        }
        self.leaf(0)?;
        Ok(Self {
            depth: self.depth + levels,
            in_some: false,
            ..self
        })
    }
}

macro_rules! leaves {
    ($($method:ident($($parameter:ty),*);)*) => {$(
        fn $method(self, $(_: $parameter),*) -> Result<(), Error> {
            self.leaf(0)
        }
    )*};
}

macro_rules! containers {
    ($($method:ident($($parameter:ty),*) -> $kind:ident, $levels:literal;)*) => {$(
        type $kind = Self;

        fn $method(self, $(_: $parameter),*) -> Result<Self, Error> {
            self.deeper($levels)
        }
    )*};
}

impl ser::Serializer for Walk<'_> {
    type Ok = ();
    type Error = Error;

    leaves! {
        serialize_bool(bool); serialize_char(char); serialize_unit_variant(&'static str, u32, &'static str);
        serialize_i8(i8); serialize_i16(i16); serialize_i32(i32); serialize_i64(i64); serialize_i128(i128);
        serialize_u8(u8); serialize_u16(u16); serialize_u32(u32); serialize_u64(u64); serialize_u128(u128);
    }

    containers! {
        serialize_seq(Option<usize>) -> SerializeSeq, 1;
        serialize_tuple(usize) -> SerializeTuple, 1;
        serialize_map(Option<usize>) -> SerializeMap, 1;
        serialize_struct(&'static str, usize) -> SerializeStruct, 1;
        serialize_tuple_struct(&'static str, usize) -> SerializeTupleStruct, 1;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> SerializeTupleVariant, 2;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> SerializeStructVariant, 2;
    }

    fn serialize_f32(self, value: f32) -> Result<(), Error> {
        self.serialize_f64(value.into())
    }

    fn serialize_f64(self, value: f64) -> Result<(), Error> {
        if value.is_finite() {
            self.leaf(0)
        } else {
            Err(Error::custom(format!(
                "JSON cannot hold the number {value}"
            )))
        }
    }

    fn serialize_str(self, text: &str) -> Result<(), Error> {
        self.leaf(text.len())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<(), Error> {
        self.deeper(1)?.leaf(bytes.len())
    }

    fn serialize_none(self) -> Result<(), Error> {
        self.null()
    }

    fn serialize_unit(self) -> Result<(), Error> {
        self.null()
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result<(), Error> {
        self.null()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        value.serialize(Self {
            in_some: true,
            ..self
        })
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self.deeper(1)?)
    }
}

macro_rules! contents {
    ($($kind:ident: $($method:ident $(($name:ident))?),*;)*) => {$(
        impl ser::$kind for Walk<'_> {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Result<(), Error> {
                value.serialize(*self)$(.inspect_err(|_| self.field.set(self.field.get().or(Some($name)))))?
            })*

            fn end(self) -> Result<(), Error> {
                Ok(())
            }
        }
    )*};
}

contents! {
    SerializeSeq: serialize_element;
    SerializeTuple: serialize_element;
    SerializeTupleStruct: serialize_field;
    SerializeTupleVariant: serialize_field;
    SerializeMap: serialize_key, serialize_value;
    SerializeStruct: serialize_field(name);
    SerializeStructVariant: serialize_field(name);
}
