//! Workers and operators in real processes, which race each other and are killed.

mod cancels;
mod deadlines;
mod deaths;
mod flow;
mod handicap;
mod site;
mod takeovers;
mod tries;
