//! An older and a newer build take turns at one run, as callers and as workers.
//!
//! The newer one has a field that the older lacks, and a seed says where it fills that in. Until it
//! does, either build must go on with the run. From then on, the older one must leave it alone.

mod can_fail;
mod flows;
mod seeds;
mod trial;
mod world;
