//! The gate that shows a draft to a person.

use pocketflow::prelude::*;
use serde::{Deserialize, Serialize};

use crate::task::Task;

#[derive(Action, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Approved,
    Rejected,
}

pub struct Review;

#[node(ask)]
impl Review {
    fn prep(task: &Task) -> String {
        task.draft.clone()
    }

    fn post(task: &mut Task, verdict: Verdict) -> Verdict {
        if verdict == Verdict::Rejected {
            task.rejections += 1;
        }
        verdict
    }
}
