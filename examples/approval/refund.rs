//! The flow's state, and how it ends.

use pocketflow::Action;
use serde::{Deserialize, Serialize};

use crate::money::Money;

#[derive(Serialize, Deserialize)]
pub struct Refund {
    pub id: String,
    pub amount: Money,
    pub reason: Option<String>,
    /// What the reviewer remarked.
    pub note: Option<String>,
    /// The payment order's file name, once the refund is paid.
    pub payout: Option<String>,
}

#[derive(Action)]
pub enum Verdict {
    Paid,
    Rejected,
}
