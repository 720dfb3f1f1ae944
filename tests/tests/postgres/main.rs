//! What only the Postgres store does. Run these with `--features postgres -- --include-ignored`.

mod addresses;
mod comparison;
mod harness;
mod tickets;
mod tls;
