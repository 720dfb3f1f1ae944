//! What the examples share: reading a user's [`text`] files, and a language [`model`].

#![warn(missing_docs)]

pub mod model;
pub mod text;
