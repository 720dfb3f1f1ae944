//! `pocketflow.submit` has a copy of `send`'s rule. This puts twin runs through the same random
//! events, with `send` for one and `submit` for the other, and compares their rows.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use pocketflow::prelude::*;
use pocketflow::{Durable, Error, ErrorKind, Store};
use pocketflow_tests::Random;
use pocketflow_tests::postgres::Session;

use crate::callers::Caller;
use crate::fixtures::*;

struct Ask;

#[node(ask)]
impl Ask {
    fn prep(_: &Trail) -> &'static str {
        "Go on?"
    }

    fn post(trail: &mut Trail, word: String) {
        trail.push(word);
    }
}

struct Nap;

#[node(sleep = "5h")]
impl Nap {
    fn post(_: &mut Trail) {}
}

struct Letter;

#[node(signal = "letter", deadline = "2h")]
impl Letter {
    fn post(trail: &mut Trail, word: Option<String>) -> Result<(), &'static str> {
        trail.extend(word);
        Ok(())
    }
}

fn halt(_: &mut Trail) -> Result<(), &'static str> {
    Err("halted")
}

/// The newer build has moved and renamed a gate, and takes signals where the older has no gate for them.
fn builds(store: Store) -> [Durable<Trail>; 2] {
    let old = flow! { Parcel >> Ask >> [Nap, Letter] };
    let query = Ask;
    let inner = flow! { query };
    let new = flow! {
        Parcel >> inner >> [Nap, Letter];
        inner - Signal("stop") >> halt;
        [Nap, Letter] - Signal("skip") >> halt;
    };
    let new = new
        .durable(store.clone(), "runs")
        .renamed("Ask", "inner/query");
    [old.durable(store, "runs"), new]
}

/// All that a signal may change.
fn rows(session: &Session, id: &str) -> Vec<String> {
    let sql = format!(
        "SELECT concat_ws(' ', status, message, ready_at, updated, deaths, queued_signals, last_message, group_name,
             (SELECT jsonb_agg(to_jsonb(s) - 'run' ORDER BY signal) FROM pocketflow.signals s WHERE run = r.run),
             (SELECT jsonb_agg(to_jsonb(d) - 'run' ORDER BY delivery_key) FROM pocketflow.deliveries d WHERE run = r.run))
         FROM pocketflow.runs r WHERE id = '{id}'"
    );
    session.query(&sql).unwrap()
}

async fn answer(runs: &Durable<Trail>, id: &str) -> Result<(), Error> {
    match runs.info(id).await?.questions.first() {
        Some(question) => runs.answer(id, &question.id, "yes").await.map(drop),
        None => Ok(()),
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_submitted_signal_does_to_a_run_what_a_sent_one_does() {
    let (database, minutes) = (database(), Arc::new(AtomicU64::new(1)));
    let (url, clock) = (database.url(), Arc::clone(&minutes));
    let clock = move || SystemTime::UNIX_EPOCH + Duration::from_secs(60 * clock.load(Relaxed));
    let store = pocketflow::__private::connect_with(&url, Some(clock), Duration::from_secs(600));
    let builds = builds(store.await.unwrap());
    let (mut caller, session) = (Caller::tokio(&url).await, Session::open(&url));
    let mut seen = BTreeSet::new();
    for seed in 0..40 {
        let mut random = Random::new(seed);
        let twins = ["sent", "submitted"].map(|how| format!("{how} {seed}"));
        // The older build takes the run to some gate first.
        for id in twins.iter().filter(|_| seed % 4 > 0) {
            builds[0].start(id, Trail::new()).await.unwrap();
            if seed % 4 > 1 {
                builds[0].send(id, "parcel", "first").await.unwrap();
                builds[0].resume(id).await.unwrap();
            }
            if seed % 4 > 2 {
                answer(&builds[0], id).await.unwrap();
            }
        }
        for step in 0..16 {
            minutes.fetch_add(*random.pick(&[1, 1, 1, 200]), Relaxed);
            let (runs, event) = (random.pick(&builds), random.below(20));
            if event < 9 {
                for id in &twins {
                    // Whether these are refused shows in the rows.
                    let _ = match event {
                        0 => runs.cancel(id).await,
                        1 | 2 => answer(runs, id).await,
                        _ => runs.resume(id).await.map(drop),
                    };
                }
            } else {
                let name = *random.pick(&["parcel", "letter", "letter", "stop", "skip"]);
                let (once, starts) = (random.below(4), random.one_in(3));
                let [sent, submitted] = twins.each_ref().map(|id| {
                    let mut delivery = runs.send(id, name, step.to_string());
                    if once < 2 {
                        delivery = delivery.once(once.to_string());
                    }
                    match starts {
                        true => delivery.or_start(Trail::new()).group(step.to_string()),
                        false => delivery,
                    }
                });
                let Ok(request) = submitted.to_request() else {
                    assert_eq!(sent.await.unwrap_err().kind(), ErrorKind::NotAsked);
                    continue;
                };
                let status = || {
                    Some(
                        rows(&session, &twins[1])
                            .pop()?
                            .split_once(' ')?
                            .0
                            .to_owned(),
                    )
                };
                let before = status().unwrap_or_default();
                let outcome = match (sent.await, caller.commit(&request).await) {
                    (Ok(()), Ok(outcome)) => outcome,
                    (Err(error), Err((code, message))) => {
                        assert_eq!(message.replace("submitted", "sent"), error.to_string());
                        code
                    }
                    unlike => panic!("seed {seed}, step {step}: {unlike:?}"),
                };
                seen.insert(format!(
                    "{outcome} {before}>{}",
                    status().unwrap_or_default()
                ));
            }
            let [sent, submitted] = twins.each_ref().map(|id| rows(&session, id));
            assert_eq!(sent, submitted, "seed {seed}, step {step}");
        }
    }
    for case in [
        "started >ready",
        "sent paused>ready",
        "sent paused>paused",
        "sent ready>ready",
        "sent failed>failed",
        "repeated paused>paused",
        "P0002 >",
        "55000 finished>finished",
        "55000 cancelled>cancelled",
    ] {
        assert!(seen.contains(case), "{case} is not among {seen:#?}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_full_queue_refuses_a_submitted_signal_as_it_does_a_sent_one() {
    let database = database();
    let runs = inbox(connect(database.url()).await);
    let mut caller = Caller::tokio(&database.url()).await;
    let send = || runs.send("a", "parcel", "box").or_start(Trail::new());
    let request = send().to_request().unwrap();
    caller.commit(&request).await.unwrap();
    database.sql("UPDATE pocketflow.runs SET queued_signals = 9999");
    assert_eq!(caller.commit(&request).await.unwrap(), "sent");
    let refusal = ("54000".to_owned(), send().await.unwrap_err().to_string());
    assert_eq!(caller.commit(&request).await, Err(refusal));
}
