//! A flow whose run has as many steps, items and bytes of state as it is told.

use pocketflow::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Load {
    steps_left: u32,
    items: u32,
    lines: Vec<String>,
}

impl Load {
    pub fn new(steps: u32, items: u32, bytes: u32) -> Self {
        let lines = (0..bytes / 100).map(|n| format!("{n:097}")).collect();
        Self {
            steps_left: steps,
            items,
            lines,
        }
    }
}

pub fn flow() -> impl Node<Load> {
    flow! { Double - "again" >> Double; Double - "done" >> return }
}

#[derive(Action)]
enum Next {
    Again,
    Done,
}

struct Double;

#[node(record, batch)]
impl Double {
    fn prep(load: &Load) -> Vec<u32> {
        Vec::from_iter((0..load.items).map(|item| load.steps_left + item))
    }

    async fn exec(number: &u32) -> u32 {
        number * 2
    }

    fn post(load: &mut Load, _: Vec<u32>) -> Next {
        load.lines
            .first_mut()
            .into_iter()
            .for_each(|line| *line = load.steps_left.to_string());
        load.steps_left = load.steps_left.saturating_sub(1);
        if load.steps_left > 0 {
            Next::Again
        } else {
            Next::Done
        }
    }
}
