use pocketflow::prelude::*;
use pocketflow::{Durable, ErrorKind, Find, RunInfo, Status};
use pocketflow_tests::Random;
use serde_json::json;

use crate::durable::fixtures::*;
use crate::durable::waits::*;

fn ids(found: &[RunInfo]) -> Vec<&str> {
    found.iter().map(|info| info.id.as_str()).collect()
}

type Filter = fn(Find<Trail>) -> Find<Trail>;

const KINDS: [(&str, Filter); 6] = [
    ("running", Find::running),
    ("ready", Find::ready),
    ("paused", Find::paused),
    ("finished", Find::finished),
    ("failed", Find::failed),
    ("cancelled", Find::cancelled),
];

const GROUPS: [&str; 5] = ["", "large", "large", "large", "small"];

#[derive(Action)]
enum Way {
    Hold,
    Nap,
    End,
}

fn pick(trail: &mut Trail) -> Result<Way, &'static str> {
    match trail[0].as_str() {
        "running" => Ok(Way::Hold),
        "finished" => Ok(Way::End),
        "failed" => Err("down"),
        _ => Ok(Way::Nap),
    }
}

/// Starts runs of every status, with groups and the tags `x` and `y`, over six hours.
async fn populate(disk: &Disk, clock: &Clock, count: u32, random: &mut Random) -> Durable<Trail> {
    let hold = Hold::new(&Calls::default());
    let open = |name| {
        let hold = hold.clone();
        let flow = flow! { pick - "hold" >> hold; pick - "nap" >> Nap; pick - "end" >> return };
        flow.durable(clock.open(disk), name)
    };
    let (runs, others) = (open("runs"), open("others"));
    for number in 0..count {
        let (id, kind) = (number.to_string(), KINDS[random.below(6)].0);
        let [x, y] = [2, 3].map(|values| random.below(values).to_string());
        others
            .start(&id, trail(&[kind]))
            .tag("x", &x)
            .enqueue()
            .await
            .unwrap();
        let start = runs.start(&id, trail(&[kind])).tag("x", x).tag("y", y);
        let start = start.group(GROUPS[random.below(GROUPS.len())]);
        match kind {
            "running" => {
                tokio::spawn(start);
                hold.entered().await;
            }
            "ready" => start.enqueue().await.unwrap(),
            _ => drop(start.await),
        }
        if kind == "cancelled" {
            runs.cancel(&id).await.unwrap();
        }
        // The older sleepers come due.
        clock.advance(HOUR * 6 / count);
    }
    runs
}

#[tokio::test]
async fn any_query_in_any_pages_gives_what_a_filter_over_all_runs_gives() {
    let (disk, clock, mut random) = (Disk::new(), Clock::new(), Random::new(14));
    // With so many, most ways to search are given up in their first turn.
    let runs = populate(&disk, &clock, 300, &mut random).await;
    let mut all = Vec::new();
    for (id, status) in runs.list().await.unwrap() {
        all.push(runs.info(id).await.unwrap());
        assert_eq!(all.last().unwrap().status, status);
    }
    let kind = |info: &RunInfo| json!(info.status)["kind"].as_str().unwrap().to_owned();
    assert!(
        KINDS
            .iter()
            .all(|(name, _)| all.iter().any(|info| kind(info) == *name))
    );

    for _ in 0..200 {
        let kinds: Vec<_> = (0..random.below(3))
            .map(|_| KINDS[random.below(6)])
            .collect();
        let tags: Vec<_> = ["y", "x"][..random.below(3)]
            .iter()
            .map(|key| (*key, random.below(2).to_string()))
            .collect();
        let before = (random.below(2) == 0).then(|| all[random.below(300)].updated);
        let group = (random.below(3) == 0).then(|| GROUPS[random.below(GROUPS.len())]);
        let (newest_first, page) = (random.below(2) == 0, [3, 9, 40][random.below(3)]);
        let query = || {
            let mut find = kinds.iter().fold(runs.find(), |find, kind| kind.1(find));
            find = tags
                .iter()
                .fold(find, |find, (key, value)| find.tag(key, value));
            find = before.into_iter().fold(find, Find::updated_before);
            find = group.into_iter().fold(find, Find::group);
            if newest_first {
                find.newest_first()
            } else {
                find
            }
        };
        let mut expected = all.clone();
        expected.retain(|info| {
            (kinds.is_empty() || kinds.iter().any(|(name, _)| kind(info) == *name))
                && tags.iter().all(|(key, value)| info.tags[*key] == *value)
                && before.is_none_or(|time| info.updated < time)
                && group.is_none_or(|name| info.group.as_deref().unwrap_or_default() == name)
        });
        if newest_first {
            expected.reverse();
        }
        assert_eq!(query().count().await.unwrap(), expected.len());
        let mut next = query();
        for wanted in expected.chunks(page) {
            assert_eq!(next.limit(page).await.unwrap(), wanted);
            next = query().after(&wanted.last().unwrap().cursor);
        }
        assert_eq!(next.await.unwrap(), []);
    }
}

#[tokio::test]
async fn delete_takes_unfinished_runs_only_by_their_status_and_spares_running_ones() {
    let (disk, clock, mut random) = (Disk::new(), Clock::new(), Random::new(15));
    let runs = populate(&disk, &clock, 60, &mut random).await;
    let mut left = runs.find().await.unwrap();
    let has_ended = |status: &Status| matches!(status, Status::Finished | Status::Cancelled);
    left.retain(|info| info.tags["x"] == "1" || !has_ended(&info.status));
    let query = || runs.find().tag("x", "0");
    assert_eq!(query().delete().await.unwrap(), 60 - left.len());
    assert_eq!(runs.find().await.unwrap(), left);

    let before = left.len();
    left.retain(|info| info.tags["x"] == "1" || info.status == Status::Running);
    assert!(left.len() < before && before < 60);
    let unfinished = query().running().ready().paused().failed();
    assert_eq!(unfinished.delete().await.unwrap(), before - left.len());
    assert_eq!(runs.find().await.unwrap(), left);
    assert_eq!(
        Nap.durable(disk.open(), "others")
            .find()
            .count()
            .await
            .unwrap(),
        60
    );
}

#[tokio::test]
async fn a_purge_of_many_runs_keeps_to_its_limit_and_leaves_no_rows() {
    let disk = Disk::sqlite();
    let runs = Parcel.durable(disk.open(), "runs");
    let fill = async |runs: Durable<Trail>, id: String| {
        runs.start(&id, trail(&[]))
            .tag("key", "value")
            .await
            .unwrap();
        runs.send(&id, "parcel", "box").once("key").await.unwrap();
    };
    let filling: tokio::task::JoinSet<_> = (0..1200)
        .map(|id| fill(runs.clone(), id.to_string()))
        .collect();
    filling.join_all().await;
    let last = runs.find().newest_first().limit(1).await.unwrap();
    assert_eq!(
        runs.find().ready().limit(1199).delete().await.unwrap(),
        1199
    );
    assert_eq!(runs.find().await.unwrap(), last);
    assert_eq!(runs.find().ready().delete().await.unwrap(), 1);

    let file = rusqlite::Connection::open(disk.path()).unwrap();
    for table in [
        "runs",
        "steps",
        "gates",
        "signals",
        "set_aside",
        "deliveries",
        "tags",
    ] {
        let count = file.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| {
            row.get(0)
        });
        assert_eq!(count, Ok(0), "{table}");
    }
    runs.start("new", trail(&[])).enqueue().await.unwrap();
    assert_eq!(
        ids(&runs.find().after(&last[0].cursor).await.unwrap()),
        ["new"]
    );
    assert_says(
        &fails(runs.find().after("x").await, ErrorKind::NotFound),
        "not the `cursor`",
    );
}

#[tokio::test]
async fn info_tells_where_a_run_stands_and_serialises() {
    let (disk, clock, calls) = (Disk::new(), Clock::new(), Calls::default());
    let (work, review) = (calls.work("work"), flow! { Hurry });
    let runs = flow! { work >> review }.durable(clock.open(&disk), "runs");
    let seconds = || {
        clock
            .now()
            .duration_since(std::time::UNIX_EPOCH)
            .unwrap()
            .as_secs_f64()
    };
    let created = seconds();
    runs.start("a", trail(&[]))
        .tag("k", "old")
        .tag("'\0", "%")
        .enqueue()
        .await
        .unwrap();
    clock.advance(HOUR);
    let updated = seconds();
    let asked = question(runs.resume("a").tag("k", "new").await);
    let info = runs.info("a").await.unwrap();
    assert_eq!(ids(&runs.find().tag("'\0", "%").await.unwrap()), ["a"]);
    assert_eq!(runs.find().tag("k", "old").count().await.unwrap(), 0);
    clock.advance(2 * HOUR);
    let expected = json!({
        "id": "a",
        "status": { "kind": "paused", "questions": [asked], "wake_at": seconds(), "signals": [] },
        "node": "review/Hurry",
        "questions": [asked],
        "inbox": [],
        "steps": 1,
        "created": created,
        "updated": updated,
        "group": null,
        "tags": { "k": "new", "'\0": "%" },
        "spent": {},
        "cursor": info.cursor,
    });
    assert_eq!(json!(info), expected);
    let step = json!(runs.history("a").await.unwrap()[0]);
    assert_eq!(
        (&step["path"], &step["number"]),
        (&json!("work"), &json!(1))
    );
    assert!((step["time"].as_f64().unwrap() - updated).abs() < 0.001);
}

#[tokio::test]
async fn tags_past_the_limits_are_refused_and_change_nothing() {
    let runs = Note.durable(in_memory(), "runs");
    let start = || runs.start("a", trail(&[]));
    fails(start().tag("k".repeat(257), "").await, ErrorKind::Store);
    fails(start().tag("k", "v".repeat(1025)).await, ErrorKind::Store);
    let full = || (0..64).fold(start(), |start, key| start.tag(key.to_string(), ""));
    assert_says(
        &fails(full().tag("more", "").await, ErrorKind::Store),
        "65 tags; the limit is 64",
    );

    let asked = question(full().await);
    fails(runs.resume("a").tag("more", "").await, ErrorKind::Store);
    fails(
        runs.answer("a", &asked.id, "yes").tag("more", "").await,
        ErrorKind::Store,
    );
    let info = runs.info("a").await.unwrap();
    assert_eq!(
        (info.tags.len(), info.questions, info.node.as_str()),
        (64, vec![asked], "Note")
    );
}
