//! Idempotency keys: each is derived from the key of the work around it.

use std::fmt;
use std::hash::{BuildHasher, Hasher, RandomState};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Key([u64; 2]);

impl Key {
    pub fn random() -> Self {
        let seed = RandomState::new();
        Self([seed.hash_one(0_u8), seed.hash_one(1_u8)])
    }

    /// The key of the `number`th piece of work called `name` inside this one.
    #[expect(
        deprecated,
        reason = "its replacement may change between releases; keys must not"
    )]
    pub fn derive(self, name: &[u8], number: u64) -> Self {
        let mut hasher = std::hash::SipHasher::new_with_keys(self.0[0], self.0[1]);
        hasher.write(&number.to_le_bytes());
        hasher.write(name);
        Self([0, 1].map(|half| {
            let mut hasher = hasher.clone();
            hasher.write(&[half]);
            hasher.finish()
        }))
    }

    /// Half of the key, as the signed integer that databases store.
    pub fn short(self) -> i64 {
        self.0[0].cast_signed()
    }

    pub fn to_bytes(self) -> [u8; 16] {
        (u128::from(self.0[0]) << 64 | u128::from(self.0[1])).to_be_bytes()
    }

    pub fn from_bytes(bytes: [u8; 16]) -> Self {
        let number = u128::from_be_bytes(bytes);
        Self([(number >> 64) as u64, number as u64])
    }

    /// A number in `0.0..1.0`.
    pub fn fraction(self) -> f64 {
        (self.0[0] >> 11) as f64 / (1_u64 << 53) as f64
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}{:016x}", self.0[0], self.0[1])
    }
}
