//! The real binary, asked as its page asks it. `browser` has the tests of the page, and of Postgres.

mod acting;
mod bodies;
mod flows;
mod guards;
mod inspector;
mod looking;
mod opening;
