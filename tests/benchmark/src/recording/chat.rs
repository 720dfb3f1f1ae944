//! The size of the store of a recorded chat, which sends its whole history each turn.

use std::sync::Arc;

use anyhow::{Result, ensure};
use pocketflow::{Store, prelude::*};

use super::calls::{Model, Next};
use crate::{folders, report::Row, sample};

const TURNS: [usize; 2] = [100, 400];

struct Answer {
    model: Arc<Model>,
    turns: usize,
}

#[node(record)]
impl Answer {
    fn prep(history: &Vec<String>) -> &[String] {
        history
    }

    async fn exec(&self, _: &[String]) -> String {
        self.model.reply()
    }

    fn post(&self, history: &mut Vec<String>, reply: String) -> Next {
        history.push(reply);
        match history.len() < self.turns {
            true => Next::Again,
            false => Next::Done,
        }
    }
}

pub fn measure() -> Result<Row> {
    let [short, long] = [kilobytes(TURNS[0], true)?, kilobytes(TURNS[1], true)?];
    let plain = [kilobytes(TURNS[0], false)?, kilobytes(TURNS[1], false)?];
    Ok(Row {
        work: "The store of a recorded chat, after 100 and 400 turns of 1 KB".into(),
        measured: format!(
            "{short:.0} KB and {long:.0} KB: {:.1}× for 4× the turns; {:.0} and {:.0} if not recorded",
            long / short,
            plain[0],
            plain[1]
        ),
        target: "Linear".into(),
        met: long <= 1.5 * 4.0 * short,
    })
}

/// How much the chat adds to a new store.
fn kilobytes(turns: usize, is_recorded: bool) -> Result<f64> {
    let folder = folders::in_memory()?;
    let file = folder.path().join("runs.db");
    let model = Model::new(turns, 1024);
    let answer = Answer { model, turns };
    let mut chats = flow! { answer - "again" >> answer }.durable(Store::open(&file)?, "chats");
    if is_recorded {
        chats = chats.recorded();
    }
    // Unlike the file's length, this counts the pages that are still in the log.
    let database = rusqlite::Connection::open(&file)?;
    let sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
    let bytes = || database.query_row(sql, [], |row| row.get::<_, i64>(0));
    let empty = bytes()?;
    sample::runtime()?.block_on(async {
        chats.start("chat", Vec::new()).await?;
        let history = chats.state("chat").await?;
        ensure!(history.len() == turns, "the chat lost turns");
        let last = chats.recording("chat").await?.entries().pop();
        let expected = is_recorded.then(|| history[..turns - 1].into());
        ensure!(
            last.and_then(|entry| entry.input) == expected,
            "the last prompt did not come back whole"
        );
        Ok((bytes()? - empty) as f64 / 1024.0)
    })
}
