//! The serializer that turns a value into a [`Tree`].

use std::any::type_name;
use std::cell::Cell;

use serde::ser::{self, Error as _, Serialize};
use serde_json::Error;

use crate::tree::{NUMBER, Object, RAW_VALUE, Tree};

/// The value must have passed `survey`, which bounds its size and depth.
pub(crate) fn tree_of(value: &impl Serialize) -> Result<Tree, String> {
    value
        .serialize(Builder::PLAIN)
        .map_err(|error| error.to_string())
}

#[derive(Clone, Copy)]
struct Builder<'a> {
    /// Is told the name of the enum, if the value is a unit variant.
    enum_name: Option<&'a Cell<Option<&'static str>>>,
}

impl Builder<'_> {
    const PLAIN: Self = Self { enum_name: None };
}

/// Serde passes a set as it passes a `Vec`, so only the name of its type tells them apart.
fn is_hash_set<T>() -> bool {
    let path = type_name::<T>().split('<').next();
    path.is_some_and(|path| path.ends_with("::HashSet"))
}

fn in_variant(variant: Option<&'static str>, content: Tree) -> Tree {
    match variant {
        Some(variant) => Tree::Object(Box::new(Object {
            entries: vec![(Tree::Name(variant), content)],
            ..Object::default()
        })),
        None => content,
    }
}

macro_rules! leaves {
    ($($method:ident($parameter:ty) -> $variant:ident;)*) => {$(
        fn $method(self, value: $parameter) -> Result<Tree, Error> {
            Ok(Tree::$variant(value.into()))
        }
    )*};
}

impl ser::Serializer for Builder<'_> {
    type Ok = Tree;
    type Error = Error;
    type SerializeSeq = Elements;
    type SerializeTuple = Elements;
    type SerializeTupleStruct = Elements;
    type SerializeTupleVariant = Elements;
    type SerializeMap = Entries;
    type SerializeStruct = Entries;
    type SerializeStructVariant = Entries;

    leaves! {
        serialize_bool(bool) -> Bool; serialize_char(char) -> Text; serialize_str(&str) -> Text;
        serialize_f32(f32) -> Single; serialize_f64(f64) -> Double;
        serialize_i8(i8) -> Signed; serialize_i16(i16) -> Signed; serialize_i32(i32) -> Signed;
        serialize_i64(i64) -> Signed; serialize_i128(i128) -> Signed;
        serialize_u8(u8) -> Unsigned; serialize_u16(u16) -> Unsigned; serialize_u32(u32) -> Unsigned;
        serialize_u64(u64) -> Unsigned; serialize_u128(u128) -> Unsigned;
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<Tree, Error> {
        self.collect_seq(bytes)
    }

    fn serialize_none(self) -> Result<Tree, Error> {
        Ok(Tree::Null(0))
    }

    fn serialize_unit(self) -> Result<Tree, Error> {
        Ok(Tree::Null(0))
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result<Tree, Error> {
        Ok(Tree::Null(0))
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Tree, Error> {
        Ok(match value.serialize(Self::PLAIN)? {
            Tree::Null(somes) => Tree::Null(somes + 1),
            Tree::Raw(json) if json == "null" => Tree::Null(1),
            tree => tree,
        })
    }

    fn serialize_unit_variant(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
    ) -> Result<Tree, Error> {
        self.enum_name.inspect(|told| told.set(Some(name)));
        Ok(Tree::Name(variant))
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> Result<Tree, Error> {
        value.serialize(Self::PLAIN)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<Tree, Error> {
        Ok(in_variant(Some(variant), value.serialize(Self::PLAIN)?))
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<Tree, Error> {
        let elements = items.into_iter().map(|item| item.serialize(Self::PLAIN));
        let collection = if is_hash_set::<I>() {
            Tree::Set
        } else {
            Tree::List
        };
        elements.collect::<Result<_, _>>().map(collection)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Elements, Error> {
        Ok(Elements::default())
    }

    fn serialize_tuple(self, _: usize) -> Result<Elements, Error> {
        Ok(Elements::default())
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Elements, Error> {
        Ok(Elements::default())
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Elements, Error> {
        Ok(Elements {
            variant: Some(variant),
            ..Elements::default()
        })
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Entries, Error> {
        Ok(Entries::default())
    }

    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Entries, Error> {
        let mut fields = Entries::default();
        fields.object.struct_name = Some(name);
        Ok(fields)
    }

    fn serialize_struct_variant(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
        length: usize,
    ) -> Result<Entries, Error> {
        Ok(Entries {
            variant: Some(variant),
            ..self.serialize_struct(name, length)?
        })
    }
}

#[derive(Default)]
struct Elements {
    variant: Option<&'static str>,
    elements: Vec<Tree>,
}

macro_rules! lists {
    ($($kind:ident: $method:ident;)*) => {$(
        impl ser::$kind for Elements {
            type Ok = Tree;
            type Error = Error;

            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
                self.elements.push(value.serialize(Builder::PLAIN)?);
                Ok(())
            }

            fn end(self) -> Result<Tree, Error> {
                Ok(in_variant(self.variant, Tree::List(self.elements)))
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

#[derive(Default)]
struct Entries {
    variant: Option<&'static str>,
    object: Box<Object>,
}

impl Entries {
    fn into_tree(mut self) -> Tree {
        let tree = match (self.object.struct_name, &mut self.object.entries[..]) {
            (Some(RAW_VALUE), [(_, Tree::Text(json))]) => Tree::Raw(std::mem::take(json)),
            (Some(NUMBER), [(_, Tree::Text(json))]) => Tree::Decimal(std::mem::take(json)),
            _ => Tree::Object(self.object),
        };
        in_variant(self.variant, tree)
    }
}

impl ser::SerializeMap for Entries {
    type Ok = Tree;
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        match key.serialize(Builder::PLAIN)? {
            Tree::Null(_) | Tree::Raw(_) | Tree::List(_) | Tree::Set(_) | Tree::Object(_) => {
                Err(Error::custom("key must be a string"))
            }
            key => {
                self.object.entries.push((key, Tree::Null(0)));
                Ok(())
            }
        }
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        let entry = self.object.entries.last_mut();
        let entry = entry.ok_or_else(|| Error::custom("a map has a value before its key"))?;
        entry.1 = value.serialize(Builder::PLAIN)?;
        Ok(())
    }

    fn end(self) -> Result<Tree, Error> {
        Ok(self.into_tree())
    }
}

macro_rules! structs {
    ($($kind:ident),*) => {$(
        impl ser::$kind for Entries {
            type Ok = Tree;
            type Error = Error;

            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<(), Error> {
                let (object, enum_name) = (&mut self.object, Cell::new(None));
                let value = value.serialize(Builder { enum_name: Some(&enum_name) })?;
                // Serde passes a tag as a unit variant of an enum with the struct's own name.
                if object.entries.is_empty() && self.variant.is_none() {
                    object.starts_with_tag = enum_name.get() == object.struct_name;
                }
                object.entries.push((Tree::Name(name), value));
                Ok(())
            }

            fn skip_field(&mut self, name: &'static str) -> Result<(), Error> {
                self.object.skipped.push(name);
                Ok(())
            }

            fn end(self) -> Result<Tree, Error> {
                Ok(self.into_tree())
            }
        }
    )*};
}

structs!(SerializeStruct, SerializeStructVariant);
