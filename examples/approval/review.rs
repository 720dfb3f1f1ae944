//! Which refunds need a person, and the gate that asks one.

use clap::ValueEnum;
use pocketflow::prelude::*;
use serde::{Deserialize, Serialize};

use crate::money::Money;
use crate::refund::Refund;

const REVIEW_FROM: Money = Money { cents: 2000 };

#[derive(Action)]
pub enum Size {
    Small,
    Large,
}

pub fn triage(refund: &mut Refund) -> Size {
    if refund.amount < REVIEW_FROM {
        Size::Small
    } else {
        Size::Large
    }
}

#[derive(Action, Clone, Copy, Serialize, Deserialize, ValueEnum)]
pub enum Decision {
    Approve,
    Reject,
}

#[derive(Serialize, Deserialize)]
pub struct Answer {
    pub decision: Decision,
    pub note: Option<String>,
}

pub struct Review;

#[node(ask)]
impl Review {
    fn prep(refund: &Refund) -> String {
        format!("Refund {} for {}?", refund.amount, refund.id)
    }

    fn post(refund: &mut Refund, answer: Answer) -> Decision {
        refund.note = answer.note;
        answer.decision
    }
}
