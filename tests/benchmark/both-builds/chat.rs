//! The cost of a step that adds a message to a long chat.

use std::hint::black_box;

use anyhow::{Result, ensure};
use cpu_time::ProcessTime;
use pocketflow::{Outcome, Store, prelude::*};

use crate::long_chat::{Chat, conversation};
use crate::sample::column_medians;

const STEPS: usize = 100;
const CHAT_BYTES: usize = 1_024_000;

/// The CPU time of such a step, and of one `to_vec` of the chat.
pub async fn step_cost(store: Store, message_bytes: usize) -> Result<[f64; 2]> {
    let (chats, messages) = (
        conversation().durable(store, "chats"),
        CHAT_BYTES / message_bytes,
    );
    let run = async |id: String, steps| {
        let before = messages - STEPS / 2;
        let (chat, began) = (Chat::new(before, message_bytes, steps), ProcessTime::now());
        let outcome = chats.start(id, chat).await?;
        ensure!(
            matches!(&outcome, Outcome::Finished { state, .. } if state.messages.len() == before + steps)
        );
        Ok(began.elapsed().as_secs_f64())
    };
    let mut rounds = Vec::new();
    for round in 0..7 {
        // The first step is taken off, and with it the start, which saves the whole state.
        let steps = run(format!("long-{round}"), STEPS + 1).await?
            - run(format!("short-{round}"), 1).await?;
        let (chat, began) = (Chat::new(messages, message_bytes, 0), ProcessTime::now());
        for _ in 0..STEPS {
            black_box(serde_json::to_vec(&chat)?);
        }
        rounds.push([steps, began.elapsed().as_secs_f64()].map(|all| all / STEPS as f64));
    }
    Ok(column_medians(&rounds))
}
