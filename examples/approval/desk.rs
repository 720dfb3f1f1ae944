//! The commands. Each one ends by saying what to type next.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow, bail};
use jiff::Timestamp;
use pocketflow::prelude::*;
use pocketflow::{Durable, ErrorKind, Status, Store};
use pocketflow_examples::terminal;

use crate::cli::{Args, Command, DEFAULT_DB};
use crate::flow::{Answer, Refund, Verdict, refund_flow};

struct Desk {
    refunds: Durable<Refund, Verdict>,
    payouts: PathBuf,
    /// How each suggested command begins.
    program: String,
}

pub async fn serve(program: &str, Args { db, command }: Args, out: &mut impl Write) -> Result<()> {
    let mut program = shell_word(program);
    if db != Path::new(DEFAULT_DB) {
        program += &format!(" --db={}", shell_word(&db.to_string_lossy()));
    }
    // Only `start` creates the file, so that a mistyped --db leaves nothing behind.
    if !matches!(command, Command::Start { .. }) && matches!(db.try_exists(), Ok(false)) {
        let db = plain(&db.to_string_lossy());
        let start = how_to_start(&program);
        bail!("there are no refunds, as {db} does not exist\n{start}");
    }
    let mut payouts = db.clone().into_os_string();
    payouts.push("-payouts");
    let desk = Desk {
        refunds: refund_flow(payouts.clone().into()).durable(Store::open(&db)?, "refunds"),
        payouts: payouts.into(),
        program,
    };
    let report = match command {
        Command::Start { id, amount, reason } => {
            let refund = Refund {
                id: id.clone(),
                amount,
                reason,
                note: None,
                payout: None,
            };
            let started = desk.refunds.start(&id, refund).await;
            started.map_err(|error| desk.explain(&id, error))?;
            desk.describe(&id).await?
        }
        Command::Answer { id, decision, note } => {
            desk.answer(&id, Answer { decision, note }).await?
        }
        Command::Resume { id } => {
            let resumed = desk.refunds.resume(&id).await;
            resumed.map_err(|error| desk.explain(&id, error))?;
            desk.describe(&id).await?
        }
        Command::List => desk.list().await?,
        Command::History { id } => desk.history(&id).await?,
    };
    Ok(writeln!(out, "{report}")?)
}

fn how_to_start(program: &str) -> String {
    format!("  Start one: {program} start order-17 49.90 'Arrived broken'")
}

impl Desk {
    async fn answer(&self, id: &str, answer: Answer) -> Result<String> {
        let Status::Paused { questions, .. } = self.status(id).await? else {
            let refund = self.describe(id).await?;
            bail!("{id} is not waiting for an answer, so this one was not taken\n{refund}");
        };
        let answered = self.refunds.answer(id, &questions[0].id, answer).await;
        answered.map_err(|error| self.explain(id, error))?;
        self.describe(id).await
    }

    async fn list(&self) -> Result<String> {
        let mut entries = Vec::new();
        for (id, _) in self.refunds.list().await? {
            entries.push(self.describe(&id).await?);
        }
        if entries.is_empty() {
            let start = how_to_start(&self.program);
            return Ok(format!("There are no refunds.\n{start}"));
        }
        Ok(entries.join("\n\n"))
    }

    async fn history(&self, id: &str) -> Result<String> {
        let mut report = self.describe(id).await? + "\n";
        for step in self.refunds.history(id).await? {
            let time = Timestamp::try_from(step.time)?;
            report += &format!("\n{}. {time:.0}  {}", step.number, step.path);
            if step.action != ().label() {
                report += &format!(": {}", step.action);
            }
        }
        Ok(report)
    }

    async fn describe(&self, id: &str) -> Result<String> {
        let status = self.status(id).await?;
        let refund = self.refunds.state(id).await?;
        let condition = match &status {
            Status::Paused { .. } => "waiting for an answer",
            Status::Finished if refund.payout.is_some() => "paid",
            Status::Finished => "rejected",
            Status::Running => "in progress",
            Status::Failed { .. } => "failed",
            _ => "interrupted",
        };
        let mut lines = vec![format!("{id}: {}, {condition}", refund.amount)];
        lines.extend(refund.reason.map(|reason| format!("Reason: {reason}")));
        lines.extend(refund.note.map(|note| format!("Note: {note}")));
        let payout = refund.payout.map(|name| self.payouts.join(name));
        lines.extend(payout.map(|file| format!("Payment order: {}", file.display())));
        if let Status::Failed { message, .. } = &status {
            lines.push(format!("Error: {message}"));
        }
        match status {
            Status::Paused { .. } => {
                let answer = self.command("answer", id);
                lines.push(format!("Approve it: {answer} approve"));
                lines.push(format!("Reject it:  {answer} reject"));
            }
            Status::Finished | Status::Running => {
                lines.push(format!("See its steps: {}", self.command("history", id)));
            }
            _ => lines.push(format!("Finish it: {}", self.command("resume", id))),
        }
        let lines: Vec<_> = lines.iter().map(|line| plain(line)).collect();
        Ok(lines.join("\n  "))
    }

    async fn status(&self, id: &str) -> Result<Status> {
        let status = self.refunds.status(id).await;
        status.map_err(|error| self.explain(id, error))
    }

    fn command(&self, verb: &str, id: &str) -> String {
        format!("{} {verb} {}", self.program, shell_word(id))
    }

    fn explain(&self, id: &str, error: pocketflow::Error) -> Error {
        let list = format!("See them all: {} list", self.program);
        let look = format!("See it: {}", self.command("history", id));
        let again = format!("Try again: {}", self.command("resume", id));
        let answered = format!("{id} has just been answered, so this answer was not taken");
        let busy = format!("another process is working on {id}, so nothing was done");
        let (problem, next) = match error.kind() {
            ErrorKind::NotFound => (format!("there is no refund {id}"), list),
            ErrorKind::AlreadyExists => (format!("there is already a refund {id}"), look),
            ErrorKind::NotAsked => (answered, look),
            ErrorKind::Busy => (busy, look),
            ErrorKind::Failed => (error.to_string(), again),
            _ => (error.to_string(), list),
        };
        anyhow!("{}\n  {next}", plain(&problem))
    }
}

/// Users' text on one line, so that it cannot pass for a line of ours.
fn plain(text: &str) -> String {
    terminal::plain(&text.replace('\n', r"\n").replace('\t', r"\t"))
}

/// Quotes a word for a POSIX shell, if it needs that.
fn shell_word(word: &str) -> String {
    let is_safe = |character: char| character.is_alphanumeric() || "-_./".contains(character);
    match word.chars().all(is_safe) {
        true => word.to_owned(),
        false => format!("'{}'", plain(word).replace('\'', r"'\''")),
    }
}
