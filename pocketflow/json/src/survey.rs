//! A quick walk over a value that writes nothing. It refuses NaN and what passes a limit, and notes
//! enough to tell whether a copy that was read back has lost anything.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use serde::ser::{self, Error as _, Serialize};
use serde_json::Error;

use crate::limits::{MAX_BYTES, MAX_DEPTH, too_deep, too_large};
use crate::tree::{NUMBER, RAW_VALUE};

/// The innermost field around a part of a value, if there is one.
type Field = Option<&'static str>;

#[derive(Default)]
pub(crate) struct Survey {
    /// The least that the JSON so far can take, to give up early on a huge value.
    size: Cell<usize>,
    /// A sum over the fields of structs and the entries of maps, which their order does not change.
    entries: Cell<u64>,
    /// How many `Some`s hold only a null, by field.
    somes_around_null: RefCell<BTreeMap<Field, usize>>,
    /// Where a `RawValue` passes the limit of depth.
    deep_raw_value: Cell<Option<Field>>,
    /// Where the walk failed.
    fault: Cell<Field>,
}

pub(crate) fn survey(value: &impl Serialize) -> Result<Survey, String> {
    let survey = Survey::default();
    let walk = Walk {
        survey: &survey,
        field: None,
        depth: 0,
        somes: 0,
        is_raw: false,
    };
    match value.serialize(walk) {
        Ok(()) => Ok(survey),
        Err(error) => Err(in_field(&error.to_string(), survey.fault.get())),
    }
}

impl Survey {
    pub(crate) fn least_size(&self) -> usize {
        self.size.get()
    }

    /// It may be false for two values that do have the same entries.
    pub(crate) fn has_same_entries(&self, other: &Self) -> bool {
        self.entries == other.entries
    }

    pub(crate) fn has_null_in_some(&self) -> bool {
        !self.somes_around_null.borrow().is_empty()
    }

    pub(crate) fn refuse_nulls_lost_in(&self, copy: &Self) -> Result<(), String> {
        let (written, kept) = (
            self.somes_around_null.borrow(),
            copy.somes_around_null.borrow(),
        );
        let lost = written
            .iter()
            .find(|&(field, count)| kept.get(field) < Some(count));
        let fault = "JSON cannot tell `Some(None)`, `Some(())` or `Some(null)` from `None`; \
                     write `None`, or an enum with a variant for each case";
        lost.map_or(Ok(()), |(&field, _)| Err(in_field(fault, field)))
    }

    /// The walk does not refuse this itself, because the inputs of version 1 runs may have it.
    pub(crate) fn refuse_deep_raw_value(&self) -> Result<(), String> {
        let deep = self.deep_raw_value.get();
        deep.map_or(Ok(()), |field| Err(in_field(&too_deep(), field)))
    }
}

fn in_field(fault: &str, field: Field) -> String {
    match field {
        Some(field) => format!("{fault} (in the field `{field}`)"),
        None => fault.to_owned(),
    }
}

fn depth_of(json: &str) -> usize {
    let (mut depth, mut deepest, mut in_string) = (0_usize, 0, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => drop(bytes.next()),
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

#[derive(Clone, Copy)]
struct Walk<'a> {
    survey: &'a Survey,
    field: Field,
    depth: usize,
    /// How many `Some`s are directly around this part.
    somes: usize,
    /// Whether this part is the text of a `RawValue`.
    is_raw: bool,
}

impl Walk<'_> {
    #[inline]
    fn leaf(self, bytes: usize) -> Result<(), Error> {
        let size = &self.survey.size;
        size.set(size.get() + bytes + 1);
        if size.get() > MAX_BYTES {
            Err(Error::custom(too_large()))
        } else {
            Ok(())
        }
    }

    fn null(self) -> Result<(), Error> {
        if self.somes > 0 {
            let mut counts = self.survey.somes_around_null.borrow_mut();
            *counts.entry(self.field).or_default() += self.somes;
        }
        self.leaf(0)
    }

    #[inline]
    fn deeper(self, levels: usize) -> Result<Self, Error> {
        if self.depth + levels > MAX_DEPTH {
            return Err(Error::custom(too_deep()));
        }
        self.leaf(0)?;
        Ok(Self {
            depth: self.depth + levels,
            somes: 0,
            ..self
        })
    }

    /// Counts a field, or an entry of a map in that field. The address of a name is quicker to
    /// mix in than its text, and two names never have the same address and length.
    #[inline]
    fn count_entry(self, field: Field) {
        let (address, length) = field.map_or((1, 0), |name| (name.as_ptr().addr(), name.len()));
        let place = address as u64 ^ (length as u64) << 48 ^ (self.depth as u64) << 56;
        let mixed = place.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let entries = &self.survey.entries;
        entries.set(entries.get().wrapping_add(mixed ^ mixed >> 29));
    }

    fn field<T: Serialize + ?Sized>(self, name: &'static str, value: &T) -> Result<(), Error> {
        let field = if self.is_raw { self.field } else { Some(name) };
        self.count_entry(field);
        let fault = &self.survey.fault;
        let walked = value.serialize(Self { field, ..self });
        walked.inspect_err(|_| fault.set(fault.get().or(field)))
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
        serialize_tuple_struct(&'static str, usize) -> SerializeTupleStruct, 1;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> SerializeTupleVariant, 2;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> SerializeStructVariant, 2;
    }

    type SerializeStruct = Self;

    #[inline]
    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Self, Error> {
        match name {
            RAW_VALUE => Ok(Self {
                is_raw: true,
                ..self
            }),
            NUMBER => Ok(self),
            _ => self.deeper(1),
        }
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

    #[inline]
    fn serialize_str(self, text: &str) -> Result<(), Error> {
        if self.is_raw && self.depth + depth_of(text) > MAX_DEPTH {
            self.survey.deep_raw_value.set(Some(self.field));
        }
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
            somes: self.somes + 1,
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

macro_rules! lists {
    ($($kind:ident: $method:ident;)*) => {$(
        impl ser::$kind for Walk<'_> {
            type Ok = ();
            type Error = Error;

            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
                value.serialize(*self)
            }

            fn end(self) -> Result<(), Error> {
                Ok(())
            }
        }
    )*};
}

lists! {
    SerializeSeq: serialize_element;
    SerializeTuple: serialize_element;
    SerializeTupleStruct: serialize_field;
    SerializeTupleVariant: serialize_field;
}

impl ser::SerializeMap for Walk<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        self.count_entry(self.field);
        key.serialize(*self)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        value.serialize(*self)
    }

    fn end(self) -> Result<(), Error> {
        Ok(())
    }
}

macro_rules! structs {
    ($($kind:ident),*) => {$(
        impl ser::$kind for Walk<'_> {
            type Ok = ();
            type Error = Error;

            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<(), Error> {
                self.field(name, value)
            }

            fn skip_field(&mut self, name: &'static str) -> Result<(), Error> {
                self.count_entry(Some(name));
                Ok(())
            }

            fn end(self) -> Result<(), Error> {
                Ok(())
            }
        }
    )*};
}

structs!(SerializeStruct, SerializeStructVariant);
