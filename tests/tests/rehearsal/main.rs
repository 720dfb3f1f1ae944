//! `Rehearsal`: what it finds, what it leaves alone, and what it reports.

mod chat;
mod faults;
mod reports;
mod sound_flows;
