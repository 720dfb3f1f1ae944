//! Values that are hard to save and to recognise again.

use std::collections::{BTreeSet, HashMap};

use pocketflow_tests::Random;
use serde::{Deserialize, Serialize};

const SINGLES: [f32; 5] = [0.7, -0.0, 1e-45, 16_777_216.0, f32::MAX];
const DOUBLES: [f64; 7] = [0.1 + 0.2, -0.0, 5e-324, 1e300, 1e21, 3.0, f64::MIN];

/// Numbers that depend on nothing but `name`.
pub fn random_for(name: &str) -> Random {
    let mix = |seed: u64, byte| Random::new(seed ^ u64::from(byte)).next_u64();
    Random::new(name.bytes().fold(0, mix))
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Payload {
    counts: HashMap<String, u128>,
    offsets: HashMap<i32, i128>,
    labels: BTreeSet<String>,
    floats: Floats,
    attachment: Attachment,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Floats(f32, f64);

/// Bits are compared, so that a lost sign of zero shows.
impl PartialEq for Floats {
    fn eq(&self, other: &Self) -> bool {
        (self.0.to_bits(), self.1.to_bits()) == (other.0.to_bits(), other.1.to_bits())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Attachment {
    Nothing,
    Number(i64),
    Floats(Floats),
    Text(String),
    Picture {
        url: String,
    },
    /// It reads back as `Picture`.
    Page {
        url: String,
        title: String,
    },
    Table(HashMap<String, bool>),
}

impl Payload {
    /// Equal names give equal payloads, whose maps are each in an order of their own.
    pub fn of(name: &str, is_wide: bool) -> Self {
        let mut random = random_for(name);
        let shift = if is_wide { 100 } else { 0 };
        let floats = Floats(*random.pick(&SINGLES), *random.pick(&DOUBLES));
        let keys = ["7", "é\"\n", ""].map(str::to_owned);
        let attachment = match random.below(6) {
            0 => Attachment::Nothing,
            1 => Attachment::Number(i64::MIN),
            2 => Attachment::Floats(floats.clone()),
            3 => Attachment::Text("null".to_owned()),
            4 => Attachment::Picture { url: "a".into() },
            _ => Attachment::Table(keys.clone().map(|key| (key, true)).into()),
        };
        let mut number = || random.below(1000) as u128 + 1;
        Self {
            counts: keys.clone().map(|key| (key, number() << shift)).into(),
            offsets: [-1, 9, 10]
                .map(|key| (key, -((number() << shift) as i128)))
                .into(),
            labels: keys.into(),
            floats,
            attachment,
        }
    }

    pub fn made_lossy(self) -> Self {
        let (url, title) = ("a".to_owned(), "b".to_owned());
        let attachment = Attachment::Page { url, title };
        Self { attachment, ..self }
    }
}
