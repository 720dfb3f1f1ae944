//! Whether a chat with `keep_steps` stays the same size and speed. `docs/performance.md` has the method.

use std::ops::Range;
use std::time::Instant;

use anyhow::{Result, ensure};
use pocketflow::prelude::*;
use pocketflow::{Durable, Store};

use crate::counter::letters;
use crate::folders;
use crate::report::Row;

const KEPT_STEPS: usize = 200;
const KEPT_MESSAGES: usize = 20;
const TIMED_TURNS: u64 = 1_000;

/// The last few messages.
type Chat = Vec<String>;

struct Listen;

#[node(signal = "message")]
impl Listen {
    fn post(chat: &mut Chat, text: String) {
        chat.push(text);
    }
}

fn reply(chat: &mut Chat) {
    let answer = chat[chat.len() - 1].chars().rev().collect();
    chat.push(answer);
    chat.drain(..chat.len().saturating_sub(KEPT_MESSAGES));
}

/// Gives the milliseconds that a turn took.
async fn talk(chats: &Durable<Chat>, turns: Range<u64>) -> Result<f64> {
    let (began, count) = (Instant::now(), turns.end - turns.start);
    for turn in turns {
        let message = chats.send("chat", "message", letters(turn + 1, 200));
        message.or_start(Chat::new()).await?;
        chats.resume("chat").await?;
    }
    Ok(began.elapsed().as_secs_f64() * 1e3 / count as f64)
}

async fn row(kind: &str, store: Store, bytes: impl AsyncFn() -> Result<i64>) -> Result<Row> {
    let chats = flow! { Listen >> reply - _ >> Listen }.durable(store, "chats");
    let chats = chats.keep_steps(KEPT_STEPS);
    let measure = async |turns: Range<u64>| {
        talk(&chats, turns.start..turns.end - TIMED_TURNS).await?;
        let time = talk(&chats, turns.end - TIMED_TURNS..turns.end).await?;
        ensure!(chats.info("chat").await?.steps == 2 * turns.end);
        Ok((bytes().await? as f64 / 1e3, time))
    };
    let (size, time) = measure(0..2_000).await?;
    let (late_size, late_time) = measure(2_000..20_000).await?;
    Ok(Row {
        work: format!("A chat with `keep_steps(200)` on {kind}, after 2,000 and 20,000 turns"),
        measured: format!(
            "{size:.0} KB and {late_size:.0} KB; {time:.2} ms and {late_time:.2} ms a turn"
        ),
        target: "No more of either, within a fifth".into(),
        met: late_size <= 1.2 * size && late_time <= 1.2 * time,
    })
}

pub fn measure() -> Result<Vec<Row>> {
    let folder = folders::in_memory()?;
    let path = folder.path().join("runs.db");
    let store = Store::open(&path)?;
    let file = rusqlite::Connection::open(&path)?;
    let sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
    let bytes = async || Ok(file.query_row(sql, [], |row| row.get(0))?);
    let runtime = tokio::runtime::Runtime::new()?;
    Ok(vec![runtime.block_on(row("SQLite", store, bytes))?])
}

/// The size is that of the rows, since that of the files depends on when autovacuum last came by.
pub async fn on_postgres(url: &str) -> Result<Row> {
    let store = Store::connect(url).await?;
    let (db, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await?;
    tokio::spawn(connection);
    let bytes = async || {
        let tables = "SELECT tablename::text FROM pg_tables WHERE schemaname = 'pocketflow'";
        let mut total = 0;
        for table in db.query(tables, &[]).await? {
            let table: &str = table.get(0);
            let sql =
                format!("SELECT coalesce(sum(pg_column_size(t)), 0) FROM pocketflow.{table} t");
            total += db.query_one(&sql, &[]).await?.get::<_, i64>(0);
        }
        Ok(total)
    };
    row("Postgres", store, bytes).await
}
