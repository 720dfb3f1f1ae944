//! The flow of a refund: a person reviews a large one, and paying writes an order into a folder.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use clap::ValueEnum;
use pocketflow::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::money::Money;

pub fn refund_flow(payouts: PathBuf) -> impl Node<Refund, Verdict> {
    let pay = Pay(payouts);
    flow! {
        triage - "small" >> pay;
        triage - "large" >> Review; // The run pauses here until someone answers.
        Review - "approve" >> pay;
        Review - "reject" >> return Verdict::Rejected;
        pay >> return Verdict::Paid;
    }
}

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

const REVIEW_FROM: Money = Money { cents: 2000 };

#[derive(Action)]
enum Size {
    Small,
    Large,
}

fn triage(refund: &mut Refund) -> Size {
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

struct Review;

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

struct Pay(PathBuf);

#[node]
impl Pay {
    fn prep(refund: &Refund) -> Value {
        json!({ "refund": refund.id, "cents": refund.amount.cents })
    }

    fn exec(&self, order: &Value, cx: &NodeContext) -> anyhow::Result<String> {
        // After a crash this step runs again with the same key, so it cannot pay twice.
        let name = format!("{}.json", cx.key());
        let write = || {
            fs::create_dir_all(&self.0)?;
            let mut file = File::create(self.0.join(&name))?;
            writeln!(file, "{order}")?;
            file.sync_all()
        };
        write().with_context(|| format!("cannot write to {}", self.0.display()))?;
        Ok(name)
    }

    fn post(refund: &mut Refund, name: String) {
        refund.payout = Some(name);
    }
}
