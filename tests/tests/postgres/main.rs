//! What only the Postgres store does. Run these with `--features postgres -- --include-ignored`.

mod harness;
