//! A program's own connection, through either of two common drivers.

use pocketflow_tests::postgres::{Bouncer, Database};
use sqlx_core::connection::Connection;
use sqlx_core::query_scalar::query_scalar;
use sqlx_core::raw_sql::raw_sql;
use sqlx_postgres::{PgConnectOptions, PgConnection};
use tokio_postgres::types::Type;
use tokio_postgres::{Client, NoTls};

use crate::fixtures::database;

const SUBMIT: &str = "SELECT pocketflow.submit($1)";

pub enum Caller {
    Sqlx(PgConnection),
    Tokio(Client),
}

/// An error's SQLSTATE and its message.
pub type Refusal = (String, String);

impl Caller {
    pub async fn sqlx(url: &str) -> Self {
        // PgBouncer does not know this setting.
        let options = url
            .parse::<PgConnectOptions>()
            .unwrap()
            .extra_float_digits(None);
        Self::Sqlx(PgConnection::connect_with(&options).await.unwrap())
    }

    pub async fn tokio(url: &str) -> Self {
        let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
        tokio::spawn(connection);
        Self::Tokio(client)
    }

    pub async fn run(&mut self, sql: &'static str) {
        match self {
            Self::Sqlx(connection) => drop(raw_sql(sql).execute(connection).await.unwrap()),
            Self::Tokio(client) => client.batch_execute(sql).await.unwrap(),
        }
    }

    /// It names no statement, as an older PgBouncer would mix those up.
    pub async fn submit(&mut self, request: &str) -> Result<String, Refusal> {
        match self {
            Self::Sqlx(connection) => {
                let query = query_scalar(SUBMIT).persistent(false).bind(request);
                query.fetch_one(connection).await.map_err(|error| {
                    let error = error.into_database_error().unwrap();
                    (error.code().unwrap().into(), error.message().into())
                })
            }
            Self::Tokio(client) => {
                let row = client
                    .query_typed_one(SUBMIT, &[(&request, Type::TEXT)])
                    .await;
                row.map(|row| row.get(0)).map_err(|error| {
                    let error = error.as_db_error().unwrap();
                    (error.code().code().into(), error.message().into())
                })
            }
        }
    }

    /// Submits in a transaction that has nothing else in it.
    pub async fn commit(&mut self, request: &str) -> Result<String, Refusal> {
        self.run("BEGIN").await;
        let outcome = self.submit(request).await;
        self.run("COMMIT").await;
        outcome
    }
}

/// An empty database, and one way to reach it.
pub struct Route {
    pub database: Database,
    bouncer: Option<Bouncer>,
    uses_sqlx: bool,
}

impl Route {
    /// Each driver, with and without PgBouncer.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..4).map(|number| {
            let (uses_sqlx, is_pooled, database) = (number & 1 > 0, number & 2 > 0, database());
            println!("sqlx: {uses_sqlx}, PgBouncer: {is_pooled}");
            Self {
                bouncer: is_pooled.then(|| database.bouncer()),
                database,
                uses_sqlx,
            }
        })
    }

    pub async fn caller(&self) -> Caller {
        let url = (self.bouncer.as_ref()).map_or_else(|| self.database.url(), Bouncer::url);
        match self.uses_sqlx {
            true => Caller::sqlx(&url).await,
            false => Caller::tokio(&url).await,
        }
    }
}
