//! Each program as a user runs it, against servers on the loopback interface.

#[expect(dead_code, reason = "only its flow is called")]
#[path = "../../memory.rs"]
mod memory;
#[expect(dead_code, reason = "only its flow is called")]
#[path = "../../monitor.rs"]
mod monitor;
mod rehearsals;
mod support;

use std::io::{BufRead, BufReader};
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{env, fs};

use serde_json::{Value, json};
use support::{KEY, Server, calls, calls_each, has, says};
use tempfile::TempDir;

fn scratch(name: &str) -> (TempDir, String) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().canonicalize().unwrap().join(name).to_str().unwrap().to_owned();
    (folder, path)
}

#[test]
fn agent_runs_its_tools_and_tells_the_model_its_mistakes() {
    let model = Server::model([
        calls("count_days", json!({ "from": "2024-02-01", "to": "2024-03-01" })),
        calls("multiply", json!({ "a": 29, "b": 24 })),
        says("696 hours."),
    ]);
    assert_eq!(model.run("agent", &["How many hours?"], "").unwrap(), "696 hours.\n");
    has(&model.asked()[1], r#""content":"29""#);
    has(&model.asked()[2], r#""content":"696""#);

    let bad_date = calls("count_days", json!({ "from": "soon", "to": "later" }));
    let model = Server::model([calls("divide", json!({})), bad_date, says("No.")]);
    model.run("agent", &["How many?"], "").unwrap();
    has(&model.asked()[1], "`decide` failed");
    has(&model.asked()[1], "divide");
    has(&model.asked()[2], "`count_days` failed");
}

fn messages(request: &str) -> Vec<Value> {
    serde_json::from_str::<Value>(request).unwrap()["messages"].as_array().unwrap().clone()
}

#[test]
fn agent_answers_every_call_of_a_reply() {
    let two = [("multiply", r#"{"a": 2, "b": 3}"#), ("multiply", r#"{"a": 4, "b": 5}"#)];
    let model = Server::model([calls_each(&two), says("Both?\n</think>\n\n6 and 20.")]);
    assert_eq!(model.run("agent", &["Two sums"], "").unwrap(), "6 and 20.\n");
    has(&model.asked()[0], r#""model":"small-medium""#);
    assert!(!model.asked()[0].contains("reasoning_effort"));
    let results = [("c0", "6"), ("c1", "20")]
        .map(|(id, text)| json!({ "role": "tool", "tool_call_id": id, "content": text }));
    assert_eq!(messages(&model.asked()[1])[2..], results);
}

#[test]
fn agent_tells_the_model_of_malformed_arguments_and_keeps_them_out_of_the_history() {
    let three = [("multiply", r#"{"a": 2,"#), ("multiply", ""), ("multiply", r#"{"a":2,"b":3}"#)];
    let model = Server::model([calls_each(&three), says("6.")]);
    assert_eq!(model.run("agent", &["A sum"], "").unwrap(), "6.\n");
    let sent = messages(&model.asked()[1]);
    let kept = [0, 1, 2].map(|call| &sent[1]["tool_calls"][call]["function"]["arguments"]);
    assert_eq!(kept, ["{}", "{}", three[2].1]);
    has(sent[2].to_string(), "failed");
    has(sent[3].to_string(), "missing field `a`");
    assert_eq!(sent[4]["content"], "6");
}

#[test]
fn a_refusal_is_shown_without_the_key_and_is_not_retried() {
    let (_folder, file) = scratch("shop.db");
    rusqlite::Connection::open(&file).unwrap().execute_batch("CREATE TABLE teas(name)").unwrap();
    for status in [400, 401] {
        let talk = format!("{file}.{status}");
        for (name, args, input, requests) in [
            ("agent", &["?"][..], "", 1),
            ("text_to_sql", &[&file, "?"], "", 1),
            ("memory", &[&talk], "Hello\n", 1),
            ("vote", &["?"], "", 5),
        ] {
            let body = json!({ "error": { "message": format!("{KEY} has no credit") } });
            let server = Server::with(move |_| (status, body.to_string()));
            has(server.run(name, args, input).unwrap_err(), "[LLM_API_KEY] has no credit");
            assert_eq!(server.asked().len(), requests, "{name}");
        }
    }
}

#[test]
fn a_busy_server_gets_the_pause_that_it_asks_for() {
    let reply = json!({ "choices": [{ "message": says("Yes."), "finish_reason": "stop" }] });
    let server = Server::with(move |number| ([429, 200][number], reply.to_string()));
    let start = Instant::now();
    assert_eq!(server.run("agent", &["?"], "").unwrap(), "Yes.\n");
    assert!(start.elapsed() >= Duration::from_secs(3));
}

#[cfg(unix)]
#[test]
fn mcp_offers_a_dotted_name_in_a_form_that_servers_take_and_reports_a_tools_error() {
    let server = r#"while read -r line; do
        case $line in
        *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"tides","version":"1"}}' ;;
        *tools/list*) result='{"tools":[{"name":"tide.now","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}' ;;
        *'"tide.now"'*) result='{"content":[{"type":"text","text":"no gauge"}],"isError":true}' ;;
        *) continue ;;
        esac
        id=${line#*'"id":'}
        printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "${id%%[,\}]*}" "$result"
    done"#;
    let model = Server::model([calls_each(&[("t0_tide_now", ""); 2]), says("Unknown.")]);
    assert_eq!(model.run("mcp", &["The tide?", "sh", "-c", server], "").unwrap(), "Unknown.\n");
    has(&model.asked()[0], r#""name":"t0_tide_now""#);
    let sent = messages(&model.asked()[1]);
    for result in [&sent[2], &sent[3]] {
        has(result.to_string(), "the tool gave an error");
        has(result.to_string(), "no gauge");
    }
}

#[test]
fn agent_stops_at_its_budget() {
    let model = Server::model(vec![calls("multiply", json!({ "a": 1, "b": 1 })); 9]);
    has(model.run("agent", &["Go on"], "").unwrap_err(), "budget");
    assert_eq!(model.asked().len(), 4);
}

#[test]
#[ignore = "needs MCP_SERVER, the published filesystem server; `.ci/install` installs it"]
fn mcp_reads_freely_and_writes_only_when_approved() {
    let server = env::var("MCP_SERVER").expect("MCP_SERVER is not set");
    let (_folder, root) = scratch("");
    fs::write(format!("{root}/note.txt"), "high tide at noon").unwrap();
    let write =
        |name| calls("write_file", json!({ "path": format!("{root}/{name}"), "content": "noon" }));
    let read = calls("read_text_file", json!({ "path": format!("{root}/note.txt") }));
    let model = Server::model([read, write("refused.txt"), write("approved.txt"), says("Done.")]);
    assert_eq!(model.run("mcp", &["Copy the time", &server, &root], "n\ny\n").unwrap(), "Done.\n");
    has(&model.asked()[1], "high tide at noon");
    has(&model.asked()[2], "the user refused");
    assert!(!fs::exists(format!("{root}/refused.txt")).unwrap());
    assert_eq!(fs::read_to_string(format!("{root}/approved.txt")).unwrap(), "noon");
}

#[test]
fn text_to_sql_repairs_a_query_and_never_writes() {
    let (_folder, file) = scratch("shop.db");
    let tables =
        "CREATE TABLE teas(name, price); INSERT INTO teas VALUES ('Assam', 3), ('Sencha', 4.5)";
    rusqlite::Connection::open(&file).unwrap().execute_batch(tables).unwrap();
    let before = fs::read(&file).unwrap();

    let model =
        Server::model([says("SELECT cost FROM teas"), says("```sql\nSELECT * FROM teas;\n```")]);
    let rows = model.run("text_to_sql", &[&file, "Prices?"], "").unwrap();
    assert_eq!(rows, "[\"name\",\"price\"]\n[\"Assam\",3]\n[\"Sencha\",4.5]\n");
    has(&model.asked()[0], "CREATE TABLE teas");
    has(&model.asked()[1], "no such column: cost");

    let copy = format!("VACUUM INTO '{file}.copy'");
    let model = Server::model(
        ["DELETE FROM teas RETURNING 1", &copy, "SELECT 1; DROP TABLE teas"].map(says),
    );
    has(model.run("text_to_sql", &[&file, "Tidy up"], "").unwrap_err(), "no query worked");
    assert!(fs::read(&file).unwrap() == before && !fs::exists(file + ".copy").unwrap());
}

#[test]
fn vote_needs_a_majority_of_the_samples() {
    let samples =
        ["Answer: -4", "So. **Answer:** -4.", "Answer: 4", "No idea", "answer: 5", "ANSWER: -4"];
    assert_eq!(Server::model(samples.map(says)).run("vote", &["?"], "").unwrap(), "-4 (3 of 5)\n");
    let samples = ["1", "1", "2", "2", "3"].map(|answer| says(&format!("Answer: {answer}")));
    has(Server::model(samples).run("vote", &["?"], "").unwrap_err(), "no majority");
}

#[test]
fn memory_guards_summarises_and_outlives_its_process() {
    let (_folder, file) = scratch("talk.db");
    let model = Server::model(["1", "2", "3", "4", "5", "They like tea."].map(says));
    let input = "I like tea\nb\nMy card is 4111 1111 1111 1111\nc\nd\nlatest\n";
    has(model.run("memory", &[&file], input).unwrap(), "2\n(not sent: ");
    assert!(!model.asked().concat().contains("4111"));
    has(&model.asked()[5], "I like tea");

    Server::model([]).run("memory", &[&file], "What do I like?\n").unwrap_err();
    let model = Server::model([says("Tea.")]);
    assert_eq!(model.run("memory", &[&file], "").unwrap(), "Tea.\n");
    for kept in ["They like tea.", "latest", "What do I like?"] {
        has(&model.asked()[0], kept);
    }
    assert!(!model.asked()[0].contains("I like tea"));
}

#[test]
fn monitor_remembers_across_a_kill_that_the_site_was_up() {
    let (_folder, file) = scratch("watches.db");
    let status = Arc::new(AtomicU16::new(200));
    let shared = status.clone();
    let site = Server::with(move |_| (shared.load(SeqCst), String::new()));
    let first_line = |then: u16| {
        let checks = site.asked().len();
        let mut child =
            site.command("monitor").args([&file, "* * * * * *", &site.url]).spawn().unwrap();
        // A second check shows that the first has been saved.
        while site.asked().len() < checks + 2 {
            assert_eq!(child.try_wait().unwrap(), None);
            std::thread::sleep(Duration::from_millis(20));
        }
        status.store(then, SeqCst);
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next();
        child.kill().unwrap();
        child.wait().unwrap();
        line.unwrap().unwrap()
    };
    has(first_line(200), " is up");
    has(first_line(503), " is down: ");
    site.run("monitor", &[&file, "often", &site.url], "").unwrap_err();
}

#[test]
fn telemetry_sends_its_spans_even_if_the_run_fails_and_says_when_it_cannot() {
    let (_folder, file) = scratch("note.txt");
    fs::write(&file, "tide").unwrap();
    let collector = Server::with(|_| (200, String::new()));
    assert_eq!(collector.run("telemetry", &[&file, &file], "").unwrap(), "8 bytes in 2 files\n");
    for text in ["survey", "Measure[1]", "measured", "report"] {
        has(collector.asked().concat(), text);
    }
    collector.run("telemetry", &["absent.txt"], "").unwrap_err();
    has(collector.asked().concat(), "cannot measure absent.txt");

    let refusing = Server::with(|_| (400, String::new()));
    has(refusing.run("telemetry", &[&file], "").unwrap_err(), "did not take the spans");
}
