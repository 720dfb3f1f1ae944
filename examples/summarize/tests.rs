//! The whole program but `main`, on a scripted model and on the real one.

use std::io::{Read, Seek};
use std::sync::{Arc, Mutex};
use std::{fs, future};

use pocketflow_examples::model::{Finish, Message, PromptSize, Reply, Settings};

use super::*;

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/data/lighthouse.txt");
const GOOD: &str = "The lighthouse will become a library.";
const REPETITIVE: &str = "It opens. It opens.";

/// Gives its replies in order, word by word, and keeps what it was asked.
#[derive(Clone)]
struct Scripted {
    replies: &'static [&'static str],
    requests: Arc<Mutex<Vec<(String, Settings)>>>,
}

impl Scripted {
    const ROOM: usize = 1000;

    fn new(replies: &'static [&'static str]) -> Self {
        Self {
            replies,
            requests: Arc::default(),
        }
    }

    fn requests(&self) -> Vec<(String, Settings)> {
        self.requests.lock().unwrap().clone()
    }

    async fn load(&self) -> Result<Self, model::Error> {
        Ok(self.clone())
    }
}

impl Chat for Scripted {
    async fn chat(
        &self,
        messages: &[Message],
        settings: Settings,
        mut on_text: impl FnMut(&str) + Send,
    ) -> Result<Reply, model::Error> {
        let prompt = messages[0].text.clone();
        let prompt_tokens = prompt.split(' ').count();
        if prompt_tokens > Self::ROOM {
            let size = PromptSize::Tokens(prompt_tokens);
            return Err(model::Error::PromptTooLong {
                size,
                room: Self::ROOM,
            });
        }
        let text = self.replies[self.requests().len()];
        self.requests.lock().unwrap().push((prompt, settings));
        for word in text.split_inclusive(' ') {
            on_text(word);
            tokio::task::yield_now().await;
        }
        Ok(Reply {
            text: text.to_owned(),
            finish: Finish::Complete,
            prompt_tokens,
            reply_tokens: text.split(' ').count(),
        })
    }
}

fn args(arguments: &[&str]) -> Args {
    Args::try_parse_from(["summarize"].iter().chain(arguments)).unwrap()
}

/// Gives what the program wrote to standard output, and its error message.
async fn run(
    arguments: &[&str],
    load_model: impl Future<Output = Result<impl Chat, model::Error>>,
) -> (String, Result<(), String>) {
    let mut stdout = tempfile::tempfile().unwrap();
    let result = summarize_file(&args(arguments), load_model, stdout.try_clone().unwrap()).await;
    let mut printed = String::new();
    stdout.rewind().unwrap();
    stdout.read_to_string(&mut printed).unwrap();
    (printed, result.map_err(|error| format!("{error:#}")))
}

fn sample_repeated(times: usize) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, fs::read_to_string(SAMPLE).unwrap().repeat(times)).unwrap();
    file
}

#[tokio::test]
async fn a_good_first_draft_ends_the_run() {
    let model = Scripted::new(&[GOOD]);
    assert_eq!(
        run(&[SAMPLE], model.load()).await,
        (format!("{GOOD}\n"), Ok(()))
    );
    let [(prompt, _)] = &model.requests()[..] else {
        panic!("expected one request")
    };
    assert!(prompt.contains("The town council") && prompt.contains("Work starts in March."));
}

#[tokio::test]
async fn each_retry_samples_with_a_seed_of_its_own() {
    let model = Scripted::new(&[REPETITIVE, "", GOOD]);
    let printed = format!("{REPETITIVE}\n{GOOD}\n");
    assert_eq!(run(&[SAMPLE], model.load()).await, (printed, Ok(())));
    let [_, (_, second), (_, third)] = model.requests()[..] else {
        panic!("expected three requests")
    };
    assert!(second.temperature > 0.0 && third.temperature > 0.0);
    assert_ne!(second.seed, third.seed);
}

#[tokio::test]
async fn the_last_round_may_still_pass() {
    let model = Scripted::new(&[REPETITIVE, GOOD]);
    assert_eq!(
        run(&[SAMPLE, "--rounds", "2"], model.load()).await.1,
        Ok(())
    );
}

#[tokio::test]
async fn the_run_fails_when_every_round_is_rejected() {
    let model = Scripted::new(&[GOOD; 9]);
    let (_, result) = run(&[SAMPLE, "--rounds", "3", "--max-words", "5"], model.load()).await;
    assert!(
        result
            .unwrap_err()
            .starts_with(&format!("no summary of {SAMPLE} passed the check"))
    );
    assert_eq!(model.requests().len(), 3);
}

#[tokio::test]
async fn final_only_prints_no_rejected_draft() {
    let passes = Scripted::new(&[REPETITIVE, GOOD]);
    assert_eq!(
        run(&[SAMPLE, "--final-only"], passes.load()).await.0,
        format!("{GOOD}\n")
    );
    let fails = Scripted::new(&[REPETITIVE; 4]);
    assert_eq!(run(&[SAMPLE, "--final-only"], fails.load()).await.0, "");
}

#[tokio::test]
async fn a_text_beyond_the_context_is_refused_with_the_sizes() {
    let file = sample_repeated(10);
    let path = file.path().to_str().unwrap();
    let (printed, result) = run(&[path], Scripted::new(&[GOOD]).load()).await;
    let error = result.unwrap_err();
    assert!(
        error.starts_with(&format!("{path} is too long: the prompt has 1")),
        "{error}"
    );
    assert!(error.contains("room for 1000 tokens"), "{error}");
    assert_eq!(printed, "");
}

#[tokio::test]
async fn a_bad_file_is_reported_before_the_model_is_loaded() {
    let failed_download = || {
        let (model, cause) = ("tiny".to_owned(), "no network".to_owned());
        future::ready(Err::<Scripted, _>(model::Error::Download { model, cause }))
    };
    let (_, result) = run(&["absent.txt"], failed_download()).await;
    assert_eq!(
        result.unwrap_err(),
        "cannot read absent.txt: there is no such file"
    );
    let (_, result) = run(&[SAMPLE], failed_download()).await;
    assert_eq!(
        result.unwrap_err(),
        "cannot download the model tiny: no network"
    );
}

#[tokio::test]
async fn a_closed_standard_output_stops_the_run() {
    for arguments in [&[SAMPLE][..], &[SAMPLE, "--final-only"]] {
        let (reader, stdout) = io::pipe().unwrap();
        drop(reader);
        let model = Scripted::new(&[REPETITIVE, GOOD]);
        let args = args(arguments);
        let error = summarize_file(&args, model.load(), stdout)
            .await
            .unwrap_err();
        assert!(
            error
                .to_string()
                .starts_with("cannot write to standard output"),
            "{error}"
        );
        assert_eq!(model.requests().len(), if args.final_only { 2 } else { 1 });
    }
}

#[test]
fn limits_of_zero_are_refused() {
    for option in ["--rounds", "--max-words"] {
        assert!(Args::try_parse_from(["summarize", SAMPLE, option, "0"]).is_err());
    }
}

#[tokio::test]
#[ignore = "downloads and runs the real model"]
async fn the_real_model_summarises_the_sample() {
    let (summary, result) = run(&[SAMPLE, "--final-only"], Model::load()).await;
    assert_eq!(result, Ok(()));
    assert!(
        summary.contains("lighthouse") && summary.contains("library"),
        "{summary}"
    );
}

#[tokio::test]
#[ignore = "downloads and runs the real model"]
async fn the_real_model_writes_another_draft_on_a_retry() {
    let (drafts, result) = run(
        &[SAMPLE, "--max-words", "3", "--rounds", "2"],
        Model::load(),
    )
    .await;
    assert!(result.unwrap_err().starts_with("no summary"));
    let [first, second] = drafts.lines().collect::<Vec<_>>()[..] else {
        panic!("{drafts}")
    };
    assert_ne!(first, second);
}

#[tokio::test]
#[ignore = "downloads and runs the real model"]
async fn the_real_model_refuses_a_text_beyond_its_context() {
    let file = sample_repeated(50);
    let (printed, result) = run(&[file.path().to_str().unwrap()], Model::load()).await;
    assert!(result.unwrap_err().contains("is too long: the prompt has"));
    assert_eq!(printed, "");
}
