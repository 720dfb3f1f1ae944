//! The node that writes a payment order into a folder.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use pocketflow::prelude::*;
use serde_json::{Value, json};

use crate::refund::Refund;

pub struct Pay(pub PathBuf);

#[node]
impl Pay {
    fn prep(refund: &Refund) -> Value {
        json!({ "refund": refund.id, "cents": refund.amount.cents })
    }

    fn exec(&self, order: &Value, cx: &NodeContext) -> anyhow::Result<String> {
        // After a crash this step runs again with the same key, so it cannot pay twice.
        let name = format!("{}.json", cx.key());
        let write = || {
            fs::create_dir_all(&self.0)?;
            let mut file = File::create(self.0.join(&name))?;
            writeln!(file, "{order}")?;
            file.sync_all()
        };
        write().with_context(|| format!("cannot write to {}", self.0.display()))?;
        Ok(name)
    }

    fn post(refund: &mut Refund, name: String) {
        refund.payout = Some(name);
    }
}
