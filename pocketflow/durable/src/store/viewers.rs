//! Opening either kind of store for the inspector, which neither creates nor migrates one.

use std::path::Path;

use pocketflow_core::base::Error;

use super::postgres::PostgresViewer;
use super::sqlite::SqliteViewer;
use crate::backend::viewer::Viewer;

pub(crate) fn open(path: &Path) -> Result<Box<dyn Viewer>, Error> {
    Ok(Box::new(SqliteViewer::open(path)?))
}

pub(crate) async fn connect(url: &str) -> Result<Box<dyn Viewer>, Error> {
    Ok(Box::new(PostgresViewer::connect(url).await?))
}
