//! Runs that wait, under several workers and a clock that jumps, checked against a model.
//!
//! A seed gives a flow, and then one `Move` after another. A `Trial` makes each move both in the
//! store and in the model, perhaps crashes some workers, and waits until the two agree. The clock
//! stands still meanwhile, so a crash must make no difference to where the runs come to rest.

mod can_fail;
mod flows;
mod lanes;
mod model;
mod moves;
mod script;
mod seeds;
mod trial;
mod view;
mod worker;
mod world;
