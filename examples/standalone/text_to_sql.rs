//! Answers a question about a SQLite file. A query that fails goes back to the model along an `Err`
//! edge. Run it as `text_to_sql FILE QUESTION`. The model is sent the schema, and no rows.
//!
//! ```toml
//! anyhow = "1"
//! genai = "0.7.2"
//! pocketflow = { path = "CHECKOUT/pocketflow" }
//! rusqlite = { version = "0.44", default-features = false, features = ["bundled", "hooks"] }
//! serde_json = "1"
//! thiserror = "2"
//! tokio = { version = "1", features = ["macros", "rt-multi-thread", "signal"] }
//! ```

use std::{env, time::Duration};

use anyhow::{Context, ensure};
use genai::chat::{ReasoningEffort::Budget, *};
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden, ServiceTarget, adapter::AdapterKind};
use pocketflow::{Retry, prelude::*};
use rusqlite::{Connection, OpenFlags, types::Value as Cell};
use serde_json::Value;

const MOST_ROWS: usize = 1000;
const MOST_REPAIRS: usize = 2;
const SCHEMA: &str = "SELECT group_concat(sql, ';') FROM sqlite_schema";

#[derive(Default)]
struct Job {
    file: String,
    messages: Vec<ChatMessage>,
    sql: String,
    repairs: usize,
    rows: Vec<Value>,
}

struct Write(Client);

#[node(attempts = 3, wait = "1s", backoff = 2.0, timeout = "2m", retry = retry)]
impl Write {
    fn prep(job: &Job) -> ChatRequest {
        ChatRequest::new(job.messages.clone())
    }

    async fn exec(&self, request: &ChatRequest) -> anyhow::Result<String> {
        chat(&self.0, request.clone()).await
    }

    fn post(job: &mut Job, reply: String) {
        let code = reply.split("```").nth(1).unwrap_or(&reply);
        job.sql = code.trim_start_matches("sqlite").trim_start_matches("sql").trim().to_owned();
        job.messages.push(ChatMessage::assistant(reply));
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
    job.messages.push(ChatMessage::user(text));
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
    let messages = vec![ChatMessage::user(text)];
    let mut job = Job { file, messages, ..Job::default() };

    let write = Write(Client::new()?);
    flow! { write >> Query; Query - Err >> repair >> write }.run(&mut job).await?;
    eprintln!("query: {:?}", job.sql);
    job.rows.iter().for_each(|row| println!("{row}"));
    Ok(())
}

/// Asks the server that the `LLM_*` variables name, for a whole reply without its thoughts.
async fn chat(client: &Client, request: ChatRequest) -> anyhow::Result<String> {
    let get = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let need = |name| get(name).ok_or_else(|| Failure(format!("{name} is not set"), Retry::Never));
    let protocol = get("LLM_PROTOCOL").unwrap_or("openai".into());
    let protocol = AdapterKind::from_lower_str(&protocol).context("LLM_PROTOCOL is unknown")?;
    let key = get("LLM_API_KEY").unwrap_or("none-is-set".into());
    let target = ServiceTarget {
        endpoint: Endpoint::from_owned(format!("{}/", need("LLM_BASE_URL")?.trim_end_matches('/'))),
        auth: AuthData::from_single(&key),
        model: ModelIden::new(protocol, need("LLM_MODEL")?),
    };
    // This sends nothing, and keeps the client from cutting `-medium` off a model's name.
    let reasoning_effort = (protocol == AdapterKind::OpenAI).then_some(Budget(0));
    let options = ChatOptions { reasoning_effort, ..Default::default() };
    let reply = client.exec_chat(target, request, Some(&options)).await;
    let reply = reply.map_err(|error| explain(&error, &key))?;
    let reason = reply.stop_reason.as_ref().context("the reply has no end")?;
    ensure!(matches!(reason, StopReason::Completed(_)), "the reply is not whole: {reason}");
    let text = reply.texts().concat();
    Ok(text.split_once("</think>").map_or(&*text, |(_, answer)| answer).trim().to_owned())
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Failure(String, Retry);

/// The server's own words, without the key. Only a busy or broken server is asked again.
fn explain(error: &genai::Error, key: &str) -> Failure {
    let pause = error.headers().and_then(|all| all.get("retry-after")?.to_str().ok()?.parse().ok());
    let retry = match error.status().map(u16::from) {
        Some(400..=407 | 410..=428 | 430..=499 | 501) => Retry::Never,
        _ => pause.map_or(Retry::Backoff, |s: u64| Retry::After(Duration::from_secs(s.min(60)))),
    };
    Failure(error.to_string().replace(key, "[LLM_API_KEY]"), retry)
}

fn retry(error: &anyhow::Error) -> Retry {
    error.downcast_ref().map_or(Retry::Backoff, |Failure(_, retry)| *retry)
}
