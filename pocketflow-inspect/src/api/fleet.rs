//! The queues of groups, and the use of limits.

use pocketflow::__private::inspect::Inspector;
use serde_json::{Value, json};

use crate::http::Request;
use crate::problem::Problem;

const ROWS_PER_PAGE: u16 = 50;

/// A page of each, from the places `queues` and `limits`.
pub(super) fn pages(store: &Inspector, request: &Request) -> Result<Value, Problem> {
    let page = |name, read: fn(&Inspector, _) -> Result<Vec<Value>, pocketflow::Error>| {
        let from = i64::from(request.optional::<u32>(name)?.unwrap_or(0));
        let end = from + i64::from(ROWS_PER_PAGE);
        let mut rows = read(store, from..end + 1)?;
        let next = (rows.len() > ROWS_PER_PAGE.into()).then_some(end);
        rows.truncate(ROWS_PER_PAGE.into());
        Ok::<_, Problem>(json!({ "rows": rows, "next": next }))
    };
    Ok(
        json!({ "queues": page("queues", Inspector::queues)?, "limits": page("limits", Inspector::limits)? }),
    )
}
