//! A connection that stays open, for a test that looks at the tables often or holds a lock.

use std::sync::mpsc;

use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_postgres::{Error, NoTls, SimpleQueryMessage};

type Rows = Result<Vec<String>, String>;

/// It has a thread of its own, so that async tests can call it too.
pub struct Session(UnboundedSender<(String, mpsc::Sender<Rows>)>);

impl Session {
    pub fn open(url: &str) -> Self {
        let (session, mut requests) = unbounded_channel::<(String, mpsc::Sender<Rows>)>();
        let url = url.to_owned();
        let serve = async move {
            let (client, connection) = tokio_postgres::connect(&url, NoTls).await.unwrap();
            tokio::spawn(connection);
            while let Some((sql, reply)) = requests.recv().await {
                let _ = reply.send(first_column(client.simple_query(&sql).await));
            }
        };
        let mut builder = tokio::runtime::Builder::new_current_thread();
        std::thread::spawn(move || builder.enable_all().build().unwrap().block_on(serve));
        Self(session)
    }

    /// The first column of each row. A null is empty.
    pub fn query(&self, sql: &str) -> Rows {
        let (reply, rows) = mpsc::channel();
        let _ = self.0.send((sql.to_owned(), reply));
        rows.recv().expect("the session could not connect")
    }
}

fn first_column(messages: Result<Vec<SimpleQueryMessage>, Error>) -> Rows {
    let messages = messages.map_err(|error| format!("{error:?}"))?;
    let text = |message| match message {
        SimpleQueryMessage::Row(row) => Some(row.get(0).unwrap_or_default().to_owned()),
        _ => None,
    };
    Ok(messages.into_iter().filter_map(text).collect())
}
