//! One short file.

use std::{future, io};

use super::*;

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
async fn each_retry_samples_with_a_seed_of_its_own_and_the_last_may_still_pass() {
    let model = Scripted::new(&[REPETITIVE, "", GOOD]);
    let printed = format!("{REPETITIVE}\n{GOOD}\n");
    let result = run(&[SAMPLE, "--rounds", "3"], model.load()).await;
    assert_eq!(result, (printed, Ok(())));
    let [_, (_, second), (_, third)] = model.requests()[..] else {
        panic!("expected three requests")
    };
    assert!(second.temperature > 0.0 && third.temperature > 0.0);
    assert_ne!(second.seed, third.seed);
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
async fn a_closed_standard_output_stops_the_run_and_its_other_files() {
    let (_folder, path) = folder(&[("a", GOOD), ("b", GOOD)]);
    for (arguments, replies, requests) in [
        (&[SAMPLE][..], &[REPETITIVE, GOOD], 1),
        (&[SAMPLE, "--final-only"], &[REPETITIVE, GOOD], 2),
        (&[&path], &[GOOD, GOOD], 1),
    ] {
        let (reader, stdout) = io::pipe().unwrap();
        drop(reader);
        let model = Scripted::new(replies);
        let (code, notes) = run_into(stdout, arguments, model.load()).await;
        assert_eq!((code, model.asked().len()), (ExitCode::FAILURE, requests));
        let expected = "error: cannot write to standard output";
        assert!(notes.contains(expected), "{notes}");
    }
}

#[test]
fn limits_of_zero_are_refused() {
    for option in ["--rounds", "--max-words"] {
        assert!(Args::try_parse_from(["summarize", SAMPLE, option, "0"]).is_err());
    }
}
