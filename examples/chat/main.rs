//! Talks with a model, a line at a time. The flow is in `src/patterns/chat.rs`.

mod input;
mod screen;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::ensure;
use clap::Parser;
use pocketflow::ErrorKind;
use pocketflow_examples::patterns::chat::{Conversation, chat};
use pocketflow_examples::runner::Runner;
use pocketflow_examples::terminal::note;

use screen::Screen;

/// Answers each line of standard input until it ends
///
/// Ctrl-C interrupts a reply and keeps the conversation. At the prompt, or twice within a second,
/// it exits. The oldest messages are dropped when the model has no room for them.
#[derive(Parser)]
struct Args {
    /// Instructions that the model follows throughout
    #[arg(long)]
    system: Option<String>,
    #[command(flatten)]
    runner: Runner,
}

#[tokio::main]
async fn main() -> ExitCode {
    let args = Args::parse();
    args.runner.end(run(&args).await)
}

async fn run(args: &Args) -> anyhow::Result<()> {
    let flow = chat(args.runner.llm()?);
    if args.runner.drew(&flow)? {
        return Ok(());
    }
    let (lines, mut input_error) = input::lines();
    let mut conversation = Conversation::new(lines);
    conversation.system = args.system.clone();
    let screen = Screen::new();
    let mut interrupted: Option<Instant> = None;

    loop {
        let run = args.runner.run(&flow, &mut conversation);
        let result = run
            .observe(screen.observer())
            .cancel_on(screen.broken())
            .await;
        let seen = screen.end_line();
        screen.check()?;
        match result {
            Ok(()) => break,
            Err(error) if error.kind() != ErrorKind::Cancelled => return Err(error.into()),
            Err(_) if !conversation.is_answering() => break,
            Err(_) => {}
        }
        // Piped lines never leave the program at its prompt, so they need another way out.
        let again = interrupted.is_some_and(|last| last.elapsed() < Duration::from_secs(1));
        ensure!(!again, "interrupted twice");
        interrupted = Some(Instant::now());
        for line in conversation.interrupt(&seen) {
            note(&line);
        }
    }

    if let Ok(error) = input_error.try_recv() {
        return Err(error);
    }
    let refused = conversation.refused;
    ensure!(
        refused == 0,
        "{refused} of the messages did not fit in the model's context"
    );
    Ok(())
}
