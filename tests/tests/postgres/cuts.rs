//! Connections that are cut at any moment.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use pocketflow_tests::Random;
use pocketflow_tests::postgres::Fate;
use tokio::task::JoinSet;

use crate::fixtures::*;
use crate::orders::Shop;

const CUTS: [Fate; 5] = [
    Fate::CutBefore,
    Fate::CutWithin,
    Fate::CutAfter,
    Fate::LoseReply,
    Fate::ArriveLate,
];

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn cuts_at_seeded_points_lose_nothing_and_save_nothing_twice() {
    for seed in 0..3 {
        println!("seed {seed}");
        let database = database();
        let proxy = database.proxy();
        let mut shop = Shop::open(proxy.url()).await;
        let (mut random, struck) = (Random::new(seed), Arc::new(Mutex::new(BTreeSet::new())));
        // It goes on until writes have met every kind of cut.
        while struck.lock().unwrap().len() < CUTS.len() {
            let (mut random, struck) = (Random::new(random.next_u64()), Arc::clone(&struck));
            proxy.judge(move |sent| {
                let is_write = sent.contains(WRITE);
                if !random.one_in(if is_write { 4 } else { 25 }) {
                    return Fate::Pass;
                }
                let fate = *random.pick(&CUTS);
                struck.lock().unwrap().extend(is_write.then_some(fate));
                fate
            });
            shop.serve(8).await;
            proxy.mend();
        }
        // The runs are gone, so a late write that took effect would bring one back.
        until("the late requests arrive", async || proxy.delayed() == 0).await;
        shop.serve(1).await;
        shop.assert_no_work_was_repeated();
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_write_that_arrives_after_its_store_has_closed_is_not_saved_again() {
    let database = database();
    let proxy = database.proxy();
    let runs = inbox(connect(proxy.url()).await);
    runs.start("a", Trail::new()).await.unwrap();
    proxy.strike_once(WRITE, Fate::ArriveLate);
    runs.send("a", "parcel", "box").await.unwrap();
    drop(runs);
    assert_eq!(proxy.delayed(), 1);
    proxy.mend();
    until("the late write arrives", async || proxy.delayed() == 0).await;
    let runs = inbox(connect(database.url()).await);
    assert_eq!(received(&runs, "a").await, ["box"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_repeat_waits_for_a_slow_first_try_whatever_the_lock_timeout() {
    let database = database();
    database.sql("ALTER ROLE CURRENT_USER SET lock_timeout = '50ms'");
    let proxy = database.proxy();
    let runs = inbox(connect(proxy.url()).await);
    runs.start("a", Trail::new()).await.unwrap();
    database.sql(
        "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
         AS 'BEGIN PERFORM pg_sleep(0.1); RETURN NULL; END';
         CREATE TRIGGER dawdle AFTER INSERT ON pocketflow.signals FOR EACH ROW EXECUTE FUNCTION dawdle()",
    );
    let mut is_fresh = false;
    proxy.judge(move |sent| {
        // Every other write is a repeat.
        is_fresh ^= sent.contains(WRITE);
        match is_fresh && sent.contains(WRITE) {
            true => Fate::CutAfter,
            false => Fate::Pass,
        }
    });
    let words = Trail::from_iter((0..8).map(|number| number.to_string()));
    let send = |word| runs.send("a", "parcel", word).into_future();
    for sent in JoinSet::from_iter(words.iter().map(send)).join_all().await {
        sent.unwrap();
    }
    proxy.mend();
    let mut received = received(&runs, "a").await;
    received.sort();
    assert_eq!(received, words);
}
