//! Writes a short article in fixed stages. The flow is in `src/patterns/workflow.rs`.

use std::process::ExitCode;

use anyhow::ensure;
use clap::{Parser, value_parser};
use pocketflow_examples::patterns::workflow::{Article, workflow};
use pocketflow_examples::runner::Runner;
use pocketflow_examples::terminal::{note, print};

/// Outlines an article, writes its sections, polishes them, and prints it as Markdown
#[derive(Parser)]
struct Args {
    /// What the article is about
    #[arg(default_value = "How lighthouses work")]
    topic: String,
    /// The most sections
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u8).range(1..))]
    max_sections: u8,
    /// How many sections are written at a time
    #[arg(long, default_value_t = 2, value_parser = value_parser!(u8).range(1..))]
    concurrency: u8,
    #[command(flatten)]
    runner: Runner,
}

#[tokio::main]
async fn main() -> ExitCode {
    let args = Args::parse();
    args.runner.end(run(&args).await)
}

async fn run(args: &Args) -> anyhow::Result<()> {
    let flow = workflow(
        args.runner.llm()?,
        args.max_sections.into(),
        args.concurrency.into(),
    );
    if args.runner.drew(&flow)? {
        return Ok(());
    }
    ensure!(!args.topic.trim().is_empty(), "the topic is empty");

    let mut article = Article::new(args.topic.trim());
    let result = args.runner.run(&flow, &mut article).await;
    let printed = show(&article);
    result?;
    printed
}

fn show(article: &Article) -> anyhow::Result<()> {
    if !article.sections.is_empty() {
        print(&format!("# {}\n", article.topic))?;
    }
    for section in &article.sections {
        let title = &section.title;
        print(&format!("\n## {title}\n"))?;
        let Some(prose) = section.best() else {
            note(&format!("\"{title}\" was not written"));
            continue;
        };
        print(&format!("\n{}\n", prose.text))?;
        let fault = match &section.polished {
            _ if prose.cut_off => "is cut off; raise --max-tokens",
            Some(polished) if polished.cut_off => {
                "is the draft, as its rewrite was cut off; raise --max-tokens"
            }
            Some(_) => continue,
            None => "was not polished",
        };
        note(&format!("\"{title}\" {fault}"));
    }
    Ok(())
}
