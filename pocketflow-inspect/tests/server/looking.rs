//! Lists, timelines, steps and counts.

use pocketflow::prelude::*;
use pocketflow::{Recording, Store};
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::flows::{Count, asking, counting};
use crate::inspector::{Inspector, each, folder};

fn after(page: &Value) -> String {
    let next = page["next"].as_str().unwrap();
    form_urlencoded::Serializer::new(String::new())
        .append_pair("after", next)
        .finish()
}

/// Seeded runs in two flows, against a plain filter of what was put in.
#[tokio::test]
async fn a_search_gives_every_match_once_with_any_filter_and_those_that_begin_with_it_first() {
    let (_folder, path) = folder();
    counting(&path).start("first", 1).await.unwrap();
    let (mut connection, mut seed, mut all) = (Connection::open(&path).unwrap(), 7_u64, Vec::new());
    let filling = connection.transaction().unwrap();
    let mut pick = |choices: &[&'static str]| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        choices[(seed >> 33) as usize % choices.len()]
    };
    // There are more than one request reads, in either order.
    for number in 0..21_000 {
        let start = if number % 15 == 0 {
            pick(&["acme-", "x-acme-", "acme-é%"])
        } else {
            "other-"
        };
        let (flow, status, group) = (
            pick(&["counting", "else"]),
            pick(&["failed", "cancelled"]),
            pick(&["", "g"]),
        );
        let id = format!("{start}{number} ");
        let sql =
            "INSERT INTO runs (flow, id, key, status, message, group_name, last_step, lease_id)
                   SELECT ?, ?, key, ?, 'no', ?, last_step, 0 FROM runs WHERE run = 1";
        filling
            .prepare_cached(sql)
            .unwrap()
            .execute((flow, &id, status, group))
            .unwrap();
        all.push((id, format!("flow={flow}&status={status}&group={group}&")));
    }
    filling.commit().unwrap();
    let inspector = Inspector::start(&path, &[]);
    for (search, text, filter) in [
        ("acme", "acme", ""),
        ("acme", "acme", "flow=else&status=failed&"),
        ("%C3%A9%25", "é%", "group=g&"),
        ("%20other-16%20", "other-16", "status=cancelled&group=&"),
        ("nobody", "nobody", ""),
    ] {
        let (mut found, mut cursor) = (Vec::new(), String::new());
        loop {
            let page = inspector.get(&format!("runs?search={search}&{filter}{cursor}"));
            found.extend(serde_json::from_value::<Vec<String>>(each(&page["runs"], "id")).unwrap());
            if page["next"].is_null() {
                break;
            }
            cursor = after(&page);
        }
        let matches = all
            .iter()
            .rev()
            .filter(|(id, marks)| id.contains(text) && marks.contains(filter));
        let (mut wanted, others): (Vec<_>, Vec<_>) = matches
            .map(|(id, _)| id.clone())
            .partition(|id| id.starts_with(text));
        wanted.sort();
        assert_eq!(found, [wanted, others].concat(), "{search} {filter}");
    }
}

#[tokio::test]
async fn runs_are_paged_filtered_and_counted_up_to_a_cap() {
    let (_folder, path) = folder();
    let runs = asking(&path);
    runs.start("old", vec![])
        .tag("tenant", "a=b")
        .await
        .unwrap();
    for number in 0..60 {
        runs.start(format!("r{number}"), vec![])
            .enqueue()
            .await
            .unwrap();
    }
    let inspector = Inspector::start(&path, &[]);
    let page = |fields: &str| inspector.get(&format!("runs?flow=asking&{fields}"));
    let first = page("");
    assert_eq!(
        (&first["runs"][0]["id"], &first["runs"][49]["id"]),
        (&json!("r59"), &json!("r10"))
    );
    let second = page(&after(&first));
    assert_eq!(
        (&second["runs"][10]["question"], &second["next"]),
        (&json!("How many?"), &Value::Null)
    );
    for fields in ["status=paused", "tag=tenant%3Da%3Db", "search=ol"] {
        assert_eq!(
            each(&page(fields)["runs"], "id"),
            json!(["old"]),
            "{fields}"
        );
    }
    assert_eq!(each(&page("search=r5")["runs"], "id")[0], "r5");
    assert_eq!(page("search=r5&status=failed")["runs"], json!([]));

    let copies = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 10000)
        INSERT INTO runs (flow, id, key, status, last_step, lease_id)
        SELECT flow, n, key, 'cancelled', last_step, 0 FROM numbers, runs WHERE id = 'old'";
    Connection::open(&path)
        .unwrap()
        .execute_batch(copies)
        .unwrap();
    let counts = inspector.get("counts?flow=asking")["counts"].take();
    assert_eq!(
        [&counts["ready"], &counts["paused"], &counts["cancelled"]],
        [60, 1, 1000]
    );
    assert_eq!(each(&page("search=old")["runs"], "id"), json!(["old"]));
}

/// Step `number` of a run that counts down from `from` must have its own item, and no other.
#[track_caller]
fn assert_has_own_item(inspector: &Inspector, from: u32, number: u32) {
    let entries =
        inspector.get(&format!("step?flow=counting&id=a&step={number}"))["entries"].take();
    let left = from + 1 - number;
    assert_eq!(each(&entries, "path"), json!(["Count[0]"]), "step {number}");
    assert_eq!(entries[0]["output"]["text"], left.to_string());
    assert!(
        entries[0]["input"]["text"]
            .as_str()
            .unwrap()
            .starts_with(&format!("{left} words"))
    );
}

#[tokio::test]
async fn any_part_of_a_long_run_has_its_own_entries_even_by_a_clock_that_is_off() {
    let (_folder, path) = folder();
    counting(&path).start("a", 300).await.unwrap();
    let inspector = Inspector::start(&path, &[]);
    // Each step gets the time of the third one after it, as if the store's clock were ahead.
    let skew = "CREATE TEMP TABLE times AS SELECT number AS n, time AS t FROM steps;
                UPDATE steps SET time = (SELECT t FROM times WHERE n = min(number + 3, 300))";
    // Rows of older formats do not name their steps, and must go by those times.
    let old_rows = "UPDATE tape SET step = NULL";
    let [an_hour_ahead, back] =
        ["+", "-"].map(|sign| format!("UPDATE steps SET time = time {sign} 3600000000"));
    for sql in ["", &an_hour_ahead, &back, skew, old_rows] {
        Connection::open(&path).unwrap().execute_batch(sql).unwrap();
        for number in [300, 1, 2, 128, 129, 217, 299] {
            assert_has_own_item(&inspector, 300, number);
        }
        let steps = inspector.get("timeline?flow=counting&id=a&to=149")["steps"].take();
        assert_eq!(each(&steps, "number"), Value::from_iter(100..150));
        assert_eq!(each(&steps, "entry_count"), json!(vec![2; 50]));
    }
    let tally = inspector.get("tally?flow=counting&id=a");
    assert_eq!(
        tally["nodes"][0]["actions"],
        json!({ "again": 299, "done": 1 })
    );
    let visits = inspector.get("visits?flow=counting&id=a&node=Count&near=2");
    assert_eq!(
        (&visits["count"], &visits["around"]),
        (&json!(300), &Value::from_iter(1..=8))
    );
}

#[tokio::test]
async fn a_run_that_is_trimmed_while_it_is_looked_at_begins_at_its_first_kept_step() {
    let (_folder, path) = folder();
    let runs = counting(&path);
    runs.start("a", 200).max_steps(150).await.unwrap_err();
    let inspector = Inspector::start(&path, &[]);
    assert_has_own_item(&inspector, 200, 2);
    runs.keep_steps(10).resume("a").await.unwrap();

    let steps = |to| inspector.get(&format!("timeline?flow=counting&id=a&to={to}"))["steps"].take();
    assert_eq!(each(&steps(200), "number"), Value::from_iter(191..=200));
    assert_eq!(steps(100), json!([]));
    (191..=200).for_each(|number| assert_has_own_item(&inspector, 200, number));
    let (status, reply) = inspector.send("GET", "value?flow=counting&id=a&of=state&step=2", "");
    assert_eq!(status, 404);
    assert!(reply.contains("removed those before step 191"), "{reply}");
}

#[tokio::test]
async fn the_entries_of_a_renamed_node_are_found_whatever_the_clocks_say() {
    let (_folder, path) = folder();
    let flow = flow! { Count - "again" >> Count; Count - "done" >> return };
    let runs = flow.durable(Store::open(&path).unwrap(), "counting");
    runs.renamed("Tally", "Count")
        .recorded()
        .start("a", 3)
        .await
        .unwrap();
    let inspector = Inspector::start(&path, &[]);
    let early = "UPDATE steps SET time = time - 3600000000";
    Connection::open(&path)
        .unwrap()
        .execute_batch(early)
        .unwrap();
    (1..=3).for_each(|number| assert_has_own_item(&inspector, 3, number));
}

struct Crowd;

#[node(batch, concurrency = 50, attempts = 3)]
impl Crowd {
    fn prep(count: &u32) -> Vec<u32> {
        Vec::from_iter(0..*count)
    }

    async fn exec(item: &u32, cx: &NodeContext) -> Result<(), &'static str> {
        let seconds = match item {
            321 => 60,
            77 => 30,
            _ => 1,
        };
        tokio::time::sleep(std::time::Duration::from_secs(seconds)).await;
        if *item == 77 && cx.attempt() < 3 {
            Err("busy")
        } else {
            Ok(())
        }
    }

    fn post(_: &mut u32, _: Vec<()>) {}
}

#[tokio::test(start_paused = true)]
async fn a_large_batch_in_a_recording_shows_its_retried_and_its_slow_item() {
    let ((_folder, path), recording) = (folder(), Recording::new());
    flow! { Crowd }
        .run(&mut 500)
        .record(&recording)
        .await
        .unwrap();
    recording.save(&path).unwrap();
    let inspector = Inspector::start(&path, &[]);
    let step = inspector.get("timeline?flow=&id=&to=1")["steps"][0].take();
    assert_eq!(
        each(&step["lanes"], "path"),
        json!(["Crowd[77]", "Crowd[321]"])
    );
    assert_eq!(
        each(&step["lanes"][0]["bars"], "kind"),
        json!(["failed", "failed", "work"])
    );
    assert_eq!(step["rest"]["count"], 498);
    let slowest = inspector.get("step?flow=&id=&step=1&order=slowest");
    let paths = each(&slowest["entries"], "path");
    assert_eq!(
        paths.as_array().unwrap()[..4],
        ["Crowd[77]", "Crowd[77]", "Crowd[77]", "Crowd[321]"]
    );
    assert_eq!([&slowest["item_count"], &slowest["listed"]], [500, 502]);
}

struct Flaky;

#[node(attempts = 2)]
impl Flaky {
    async fn exec(cx: &NodeContext) -> Result<(), &'static str> {
        if cx.attempt() == 1 {
            Err("only at first")
        } else {
            Ok(())
        }
    }
}

struct Calm;

#[node]
impl Calm {
    async fn exec() {}
}

struct Broken;

#[node]
impl Broken {
    async fn exec() -> Result<(), &'static str> {
        tokio::task::yield_now().await;
        Err("for good")
    }
}

#[tokio::test]
async fn a_recording_with_a_fan_out_that_failed_reads_as_its_stored_run_does() {
    let (folder, path) = folder();
    let inner = flow! { Calm >> [Broken, Flaky] };
    let flow = flow! { [Flaky, Calm] >> inner };
    let runs = flow.durable(Store::open(&path).unwrap(), "f").recorded();
    runs.start("a", ()).await.unwrap_err();
    let file = folder.path().join("a.jsonl");
    runs.recording("a").await.unwrap().save(&file).unwrap();
    let [stored, loaded] = [path, file].map(|path| {
        let inspector = Inspector::start(&path, &[]);
        let run = inspector.get("run?flow=f&id=a");
        let mut steps = inspector.get("timeline?flow=f&id=a&to=9")["steps"].take();
        steps
            .as_array_mut()
            .unwrap()
            .retain(|step| step["number"] != 0);
        let steps = ["path", "action", "entry_count", "failures"].map(|field| each(&steps, field));
        json!([
            run["steps"],
            run["last"],
            run["node"],
            run["trouble"]["path"],
            steps
        ])
    });
    assert_eq!(
        (&stored[0], &stored[3]),
        (&json!(2), &json!("inner/Broken"))
    );
    assert_eq!(loaded, stored);
}

#[tokio::test]
async fn a_downloaded_recording_is_the_one_that_the_library_gives() {
    let (folder, path) = folder();
    let (runs, file) = (counting(&path), folder.path().join("a.jsonl"));
    runs.start("a", 3).await.unwrap();
    runs.recording("a").await.unwrap().save(&file).unwrap();
    let downloaded = Inspector::start(&path, &[])
        .send("GET", "recording?flow=counting&id=a", "")
        .1;
    assert_eq!(downloaded, std::fs::read_to_string(file).unwrap());
}
