//! What the examples share: the agent [`patterns`], their model access ([`llm`]), their [`tools`]
//! and their [`runner`], the embedded [`model`], and reading a user's [`text`] files.

#![warn(missing_docs)]

#[cfg(feature = "agents")]
pub mod agent;
#[cfg(feature = "agents")]
pub mod guard;
#[cfg(feature = "agents")]
pub mod llm;
#[cfg(feature = "agents")]
pub mod options;
#[cfg(feature = "agents")]
pub mod patterns;
#[cfg(feature = "agents")]
pub mod runner;
pub mod terminal;
pub mod text;
#[cfg(feature = "agents")]
pub mod tools;

pub use pocketflow_model as model;

#[cfg(doctest)]
#[doc = include_str!("../../docs/chat.md")]
mod manual {}
