//! Answers a question about a SQLite file. A query that fails goes back to the model along an `Err`
//! edge. Run it as `text_to_sql FILE QUESTION`. The model is sent the schema, and no rows.
//!
//! ```toml
//! anyhow = "1"
//! pocketflow = { path = "CHECKOUT/pocketflow" }
//! reqwest = { version = "0.13", features = ["json"] }
//! rusqlite = { version = "0.44", default-features = false, features = ["bundled", "hooks"] }
//! serde_json = "1"
//! tokio = { version = "1", features = ["macros", "rt-multi-thread", "signal"] }
//! ```

use std::env;

use anyhow::{Context, ensure};
use pocketflow::prelude::*;
use reqwest::Client;
use rusqlite::{Connection, OpenFlags, types::Value as Cell};
use serde_json::{Value, json};

const MOST_ROWS: usize = 1000;
const MOST_REPAIRS: usize = 2;
const SCHEMA: &str = "SELECT group_concat(sql, ';') FROM sqlite_schema";

#[derive(Default)]
struct Job {
    file: String,
    messages: Vec<Value>,
    sql: String,
    repairs: usize,
    rows: Vec<Value>,
}

struct Write(Client);

#[node(attempts = 3, wait = "1s", backoff = 2.0, timeout = "2m")]
impl Write {
    fn prep(job: &Job) -> Value {
        json!({ "messages": job.messages })
    }

    async fn exec(&self, request: &Value) -> anyhow::Result<String> {
        let reply = chat(&self.0, request.clone()).await?;
        let text = reply["choices"][0]["message"]["content"].as_str();
        Ok(text.context("the reply has no text")?.to_owned())
    }

    fn post(job: &mut Job, reply: String) {
        let code = reply.split("```").nth(1).unwrap_or(&reply);
        job.sql = code.trim_start_matches("sqlite").trim_start_matches("sql").trim().to_owned();
        job.messages.push(json!({ "role": "assistant", "content": reply }));
    }
}

struct Query;

#[node(blocking, timeout = "10s")]
impl Query {
    fn prep(job: &Job) -> (String, String) {
        (job.file.clone(), job.sql.clone())
    }

    fn exec((file, sql): &(String, String), cx: &NodeContext) -> anyhow::Result<Vec<Value>> {
        let (mut database, cx) = (open(file)?, cx.clone());
        database.progress_handler(10_000, Some(move || cx.is_cancelled()))?;
        let mut statement = database.prepare(sql)?;
        // A read-only connection would still run `VACUUM INTO`, which writes another file.
        let columns = statement.column_count();
        ensure!(statement.readonly() && columns > 0, "only a SELECT is allowed");
        let mut rows = vec![Value::from_iter(statement.column_names())];
        let cells = statement
            .query_map([], |row| (0..columns).map(|at| row.get(at).map(cell)).collect())?;
        for row in cells {
            ensure!(rows.len() <= MOST_ROWS, "it gives over {MOST_ROWS} rows");
            rows.push(row?);
        }
        Ok(rows)
    }

    fn post(job: &mut Job, rows: Vec<Value>) {
        job.rows = rows
    }
}

fn open(file: &str) -> rusqlite::Result<Connection> {
    Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY)
}

fn cell(cell: Cell) -> Value {
    match cell {
        Cell::Null => Value::Null,
        Cell::Integer(number) => number.into(),
        Cell::Real(number) => number.into(),
        Cell::Text(text) => text.into(),
        Cell::Blob(bytes) => bytes.into(),
    }
}

fn repair(job: &mut Job, error: pocketflow::Error) -> anyhow::Result<()> {
    ensure!(job.repairs < MOST_REPAIRS, "no query worked: {error}");
    job.repairs += 1;
    let text = format!("{error}\nWrite a corrected query.");
    job.messages.push(json!({ "role": "user", "content": text }));
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let mut args = env::args().skip(1);
    let (file, question) =
        args.next().zip(args.next()).context("usage: text_to_sql FILE QUESTION")?;
    let schema: Option<String> = open(&file)?.query_row(SCHEMA, [], |row| row.get(0))?;
    let schema = schema.context("the file has no tables")?;
    let text = format!("{schema}\n\nReply with only a SQLite query that answers this: {question}");
    let messages = vec![json!({ "role": "user", "content": text })];
    let mut job = Job { file, messages, ..Job::default() };

    let write = Write(Client::new());
    flow! { write >> Query; Query - Err >> repair >> write }.run(&mut job).await?;
    eprintln!("query: {:?}", job.sql);
    job.rows.iter().for_each(|row| println!("{row}"));
    Ok(())
}

/// Posts to the OpenAI-compatible server that the `LLM_*` variables name.
async fn chat(client: &Client, mut body: Value) -> anyhow::Result<Value> {
    let setting = |name| env::var(name).with_context(|| format!("{name} is not set"));
    body["model"] = setting("LLM_MODEL")?.into();
    let base = setting("LLM_BASE_URL")?;
    let mut request = client.post(format!("{}/chat/completions", base.trim_end_matches('/')));
    if let Ok(key) = env::var("LLM_API_KEY") {
        request = request.bearer_auth(key);
    }
    let response = request.json(&body).send().await?.error_for_status()?;
    let reply: Value = response.json().await?;
    let reason = &reply["choices"][0]["finish_reason"];
    ensure!(reason == "stop" || reason == "tool_calls", "the reply is not whole: {reason}");
    Ok(reply)
}
