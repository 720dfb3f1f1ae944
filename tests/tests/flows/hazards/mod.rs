//! Places where procedural macros tend to break in other people's code.
//! Those that must fail well are in `compile_errors`, and in the macro crate's `fuzz` module.

mod closures;
mod conditional;
mod data;
mod generics;
mod hygiene;
mod inputs;
mod inside_macros;
mod size;
mod states;
mod user_crate;
