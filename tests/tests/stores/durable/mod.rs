//! How gates and durable runs behave within one process.

mod answer_with;
mod answers;
mod arrivals;
mod budgets;
mod bulk_cancels;
mod busy_store;
mod cancels;
mod changed_flows;
mod checkpoints;
mod deadlines;
mod drivers;
mod edge_cases;
mod edge_data;
mod edits;
mod endless_loops;
mod err_edges;
mod events;
mod finding;
mod finished_work;
mod first_messages;
mod fixtures;
mod following;
mod forks;
mod freed_slots;
mod groups;
mod inbox;
mod inputs;
mod item_keys;
mod keys;
mod limit_child;
mod limit_processes;
mod long_sub_flows;
mod losses;
mod many_gates;
mod metered;
mod misfits;
mod nested_gates;
mod options;
mod question_values;
mod random_values;
mod recordings;
mod renames;
mod runs;
mod saved_tries;
mod shared_limits;
mod shutdown;
mod signal_edges;
mod signals;
mod sleeps;
mod speaker;
mod state_versions;
mod stops;
mod trimming;
mod updates;
mod values;
mod waits;
mod whole_values;
mod worker;

#[cfg(feature = "postgres")]
#[test]
#[ignore = "needs PostgreSQL"]
fn all_of_this_holds_on_postgres() {
    pocketflow_tests::postgres::run_on_postgres(&["durable::"]);
}

#[cfg(feature = "postgres")]
#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn the_main_behaviours_hold_through_pgbouncer() {
    pocketflow_tests::postgres::run_through_bouncer(&[
        "durable::cancels::",
        "durable::checkpoints::",
        "durable::drivers::",
        "durable::finding::",
        "durable::forks::",
        "durable::runs::",
        "durable::shared_limits::",
        "durable::signals::",
        "durable::worker::",
    ]);
}
