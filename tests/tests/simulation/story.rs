//! Checking what a follower hears of a finished run, whatever has happened to its drivers.

use std::collections::HashSet;

use futures_util::TryStreamExt;
use pocketflow::{Durable, Ending, Error, Event, EventKind};
use serde_json::json;

use crate::audit::{Breach, Rule};
use crate::state::State;

const RULE: Rule = Rule::FollowersHearWhatIsSaved;

pub async fn check_story(runs: &Durable<State>, id: &str, seed: u64) -> Result<(), Breach> {
    let unreadable = |error: Error| RULE.broken(format!("{error:?}"));
    let follow = async |cursor: &str| {
        let events = runs.follow(id).after(cursor).try_collect::<Vec<Event>>();
        events.await.map_err(unreadable)
    };
    let events = follow("").await?;
    let history = runs.history(id).await.map_err(unreadable)?;

    // A step emits at most once, in its `post`.
    let (mut unfinished, mut steps) = (HashSet::new(), history.iter().peekable());
    for event in &events {
        let path = event.path();
        match event.kind() {
            EventKind::Output { .. } => {
                RULE.require(unfinished.insert(path), || format!("`{event}` comes twice"))?;
            }
            EventKind::Discarded => _ = unfinished.remove(path),
            EventKind::Finished { action, .. } => {
                steps.next_if(|step| step.path == path && step.action == *action);
                unfinished.remove(path);
            }
            _ => {}
        }
    }
    RULE.require(unfinished.is_empty(), || {
        format!("the output of {unfinished:?} is left open")
    })?;
    let untold = steps.next();
    RULE.require(untold.is_none(), || format!("{untold:?} is not told"))?;
    let ending = events.last().and_then(Event::ending);
    RULE.require(ending == Some(Ending::Finished), || {
        format!("it ends with {ending:?}")
    })?;

    let last_heard = (seed % events.len() as u64) as usize;
    let rest = follow(events[last_heard].cursor().unwrap()).await?;
    RULE.require(json!(rest) == json!(events[last_heard + 1..]), || {
        format!("the cursor of `{}` leads elsewhere", events[last_heard])
    })
}
