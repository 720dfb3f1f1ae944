//! The data that an edge carries: the field of an action, an error, or the value of a signal.
//!
//! `flow!` has proved that a node gets the type that it takes, so from here on the type is erased.

use std::any::Any;
use std::marker::PhantomData;

use pocketflow_json::{Answer, Codec, Decoder, Shaper};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::{Error, SavedError};

pub type Data = dyn Any + Send + Sync;

/// What is known of a type that edges carry.
#[derive(Clone, Copy)]
pub struct DataType {
    /// As it is written in the action's enum.
    pub name: &'static str,
    /// A type without serde has none.
    json: Option<Json>,
}

type Encode = fn(&Data) -> Result<String, String>;

#[derive(Clone, Copy)]
struct Json {
    /// A signal has none, since it is saved as it was sent.
    encode: Option<Encode>,
    decode: fn(&str) -> Result<Box<Data>, String>,
    fits: Decoder,
    /// Only that of a signal is known.
    shape: Shaper,
}

impl DataType {
    /// An error's cause survives only as text.
    pub const ERROR: Self = Self {
        name: "Error",
        json: Some(Json {
            encode: Some(|data| Ok(SavedError::of(of_type(data)).to_json().to_string())),
            decode: |json| {
                Ok(Box::new(
                    SavedError::from_json(json.as_bytes())?.into_error(),
                ))
            },
            shape: Default::default,
            fits: |json| SavedError::from_json(json).map(drop),
        }),
    };

    /// Like a wait, a `Signal` edge reads what it needs of a value, and leaves the rest.
    pub fn of_signal<T: Answer + Send + Sync + 'static>() -> Self {
        let json = Some(Json {
            encode: None,
            shape: T::SHAPE,
            decode: |json| Ok(Box::new(T::from_json(json)?)),
            fits: |json| T::from_json(&String::from_utf8_lossy(json)).map(drop),
        });
        let name = std::any::type_name::<T>();
        Self { name, json }
    }

    /// What reads the saved data of a node that all these edges lead to. A signal's type goes
    /// first, since the others would refuse the fields that it leaves.
    pub fn among(edges: impl IntoIterator<Item = Option<Self>>) -> Option<Self> {
        edges
            .into_iter()
            .flatten()
            .min_by_key(|data| !data.is_signal())
    }

    fn is_signal(self) -> bool {
        self.json.is_some_and(|json| json.encode.is_none())
    }

    pub fn decoder(self) -> Option<Decoder> {
        Some(self.json?.fits)
    }

    pub fn shape(self) -> serde_json::Value {
        self.json.map(|json| (json.shape)()).unwrap_or_default()
    }

    pub fn has_serde(self) -> bool {
        self.json.is_some()
    }

    fn json(self) -> Result<Json, String> {
        self.json
            .ok_or_else(|| format!("`{}` has no serde", self.name))
    }

    pub fn encode(self, data: &Data) -> Result<String, String> {
        let encode = self.json()?.encode;
        encode.ok_or_else(|| format!("`{}` is only read", self.name))?(data)
    }

    /// Reads what a stored run has `saved`, which may be nothing.
    pub fn decode(self, saved: Option<&str>) -> Result<Box<Data>, String> {
        let saved = saved.ok_or_else(|| format!("no `{}` was saved", self.name))?;
        (self.json()?.decode)(saved).map_err(|cause| format!("it is no `{}`: {cause}", self.name))
    }

    /// The same for a run that is to go on, and so must not drop a field.
    pub fn read_whole(self, saved: Option<&str>) -> Result<Box<Data>, String> {
        let data = self.decode(saved)?;
        (self.json()?.fits)(saved.unwrap_or_default().as_bytes()).map(|()| data)
    }
}

fn of_type<T: 'static>(data: &Data) -> &T {
    data.downcast_ref().expect("a type encodes its own values")
}

/// Data on its way to the next node. It is boxed again so that a flow needs only a word for it.
pub struct Carried(Box<(Box<Data>, Form)>);

/// How data is saved.
enum Form {
    Encoded(DataType),
    AsSent(String),
}

impl Carried {
    pub fn new(data: Box<Data>, data_type: DataType) -> Self {
        Self(Box::new((data, Form::Encoded(data_type))))
    }

    pub fn of_signal(json: String, data_type: DataType) -> Result<Self, String> {
        let data = data_type.decode(Some(&json))?;
        Ok(Self(Box::new((data, Form::AsSent(json)))))
    }

    pub(crate) fn is_signal(&self) -> bool {
        match self.0.1 {
            Form::Encoded(data_type) => data_type.is_signal(),
            Form::AsSent(_) => true,
        }
    }

    pub fn encode(&self) -> Result<String, String> {
        match &*self.0 {
            (data, Form::Encoded(data_type)) => data_type.encode(&**data),
            (_, Form::AsSent(json)) => Ok(json.clone()),
        }
    }

    pub fn into_inner<T: 'static>(self) -> T {
        let data = self.0.0.downcast();
        *data.expect("`flow!` has checked the type of each edge's data")
    }
}

/// Finds out whether `T` can be saved: an inherent method wins over that of [`WithoutSerde`].
pub struct Field<T>(PhantomData<T>);

pub fn field<T>() -> Field<T> {
    Field(PhantomData)
}

impl<T> Field<T> {
    pub fn without_serde(self, name: &'static str) -> DataType {
        DataType { name, json: None }
    }
}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Field<T> {
    pub fn data_type(self, name: &'static str) -> DataType {
        let json = Some(Json {
            shape: Default::default,
            encode: Some(|data| {
                let bytes = (Codec::<T>::JSON.encode)(of_type(data))?;
                String::from_utf8(bytes).map_err(|error| error.to_string())
            }),
            decode: |json| Ok(Box::new((Codec::<T>::PLAIN.decode)(json.as_bytes())?)),
            fits: Codec::<T>::PLAIN.reading.fits,
        });
        DataType { name, json }
    }
}

impl Field<Error> {
    pub fn data_type(self, _: &'static str) -> DataType {
        DataType::ERROR
    }
}

pub trait WithoutSerde: Sized {
    fn data_type(self, name: &'static str) -> DataType {
        DataType { name, json: None }
    }
}

impl<T> WithoutSerde for Field<T> {}
