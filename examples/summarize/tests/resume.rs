//! `--resume`. The store lies in the folder that is summarised, and must not be taken for input.

use tokio::sync::Notify;

use super::*;

async fn resume(path: &str, options: &[&str], model: &Scripted) -> (String, Result<(), String>) {
    let store = format!("{path}/saved.db");
    let arguments = [&[path, "--resume", &store], options].concat();
    let (printed, result) = run(&arguments, model.load()).await;
    (printed.replace(&format!("{path}/"), ""), result)
}

fn first_word(text: &str) -> Result<String, model::Error> {
    Ok(format!("About {}.", text.split(' ').next().unwrap()))
}

#[tokio::test]
async fn an_interruption_at_any_request_repeats_only_that_request_and_prints_everything() {
    let long = text_of_parts(3);
    let files = [("a", "ants"), ("b", &long), ("c", "cats")];
    for options in [&[][..], &["--final-only"]] {
        let whole = Scripted::with(|_, text| first_word(text));
        let expected = resume(&folder(&files).1, options, &whole).await;
        assert_eq!((whole.asked().len(), &expected.1), (6, &Ok(())));
        for stop_at in 0..6 {
            let (_folder, path) = folder(&files);
            let stop = Arc::new(Notify::new());
            let signal = stop.clone();
            let dying = Scripted::with(move |number, text| {
                if number == stop_at {
                    signal.notify_one();
                }
                first_word(text)
            });
            tokio::select! {
                biased;
                () = stop.notified() => {}
                _ = resume(&path, options, &dying) => panic!("the run was not interrupted"),
            }
            let model = Scripted::with(|_, text| first_word(text));
            assert_eq!(resume(&path, options, &model).await, expected);
            assert_eq!(model.asked(), whole.asked()[stop_at..]);
        }
    }
}

#[tokio::test]
async fn a_finished_command_prints_the_same_again_without_the_model() {
    let (_folder, path) = folder(&[("a", GOOD), ("b", REPETITIVE)]);
    let first = resume(&path, &["--final-only"], &Scripted::echo()).await;
    assert_eq!(first.0, format!("==> a <==\n{GOOD}\n"));
    assert!(first.1.as_ref().unwrap_err().starts_with("no summary of"));
    let model = Scripted::echo();
    assert_eq!(resume(&path, &[], &model).await, first);
    assert!(model.asked().is_empty());
}

#[tokio::test]
async fn only_changed_and_new_texts_are_summarised_again() {
    let (folder, path) = folder(&[
        ("a", "Ants."),
        ("b", "Bees."),
        ("c", "Cats."),
        ("d", "Dogs."),
    ]);
    assert_eq!(resume(&path, &[], &Scripted::echo()).await.1, Ok(()));
    let file = |name| folder.path().join(name);
    fs::write(file("a"), "Apes.").unwrap();
    fs::remove_file(file("b")).unwrap();
    fs::rename(file("d"), file("e")).unwrap();
    fs::write(file("f"), "Frogs.").unwrap();
    let model = Scripted::echo();
    let expected =
        "==> a <==\nApes.\n\n==> c <==\nCats.\n\n==> e <==\nDogs.\n\n==> f <==\nFrogs.\n";
    assert_eq!(
        resume(&path, &[], &model).await,
        (expected.to_owned(), Ok(()))
    );
    assert_eq!(model.asked(), ["Apes.", "Frogs."]);
}

#[tokio::test]
async fn other_options_give_a_new_summary() {
    let (_folder, path) = folder(&[("a", GOOD)]);
    let model = Scripted::new(&["One.", "Two.", "Three."]);
    for (options, summary) in [
        (&[][..], "One."),
        (&["--max-words", "5"], "Two."),
        (&["--rounds", "2"], "Three."),
        (&[], "One."),
    ] {
        let expected = (format!("==> a <==\n{summary}\n"), Ok(()));
        assert_eq!(resume(&path, options, &model).await, expected);
    }
}

#[tokio::test]
async fn a_file_that_met_an_error_carries_on_from_the_part_that_failed() {
    let (_folder, path) = folder(&[("a", &text_of_parts(3)), ("b", "bees")]);
    let failing = Scripted::with(|_, text| match text.starts_with("w2000") {
        true => Err(model::Error::Compute("out of memory".to_owned())),
        false => first_word(text),
    });
    let (printed, result) = resume(&path, &[], &failing).await;
    assert_eq!(printed, "==> b <==\nAbout bees.\n");
    assert!(result.unwrap_err().ends_with("out of memory"));
    let model = Scripted::with(|_, text| first_word(text));
    assert_eq!(resume(&path, &[], &model).await.1, Ok(()));
    assert_eq!(model.asked()[1..], ["About w0. About w1000. About w2000."]);
}

#[tokio::test]
async fn a_file_that_is_no_store_is_refused_and_left_alone() {
    let (folder, path) = folder(&[("a", GOOD), ("saved.db", "My notes.")]);
    let (_, result) = resume(&path, &[], &Scripted::echo()).await;
    assert!(result.unwrap_err().starts_with("cannot open the store"));
    assert_eq!(
        fs::read(folder.path().join("saved.db")).unwrap(),
        b"My notes."
    );
}

#[tokio::test]
async fn each_model_has_summaries_of_its_own() {
    let (_folder, path) = folder(&[("a", GOOD)]);
    let mut args = args(&[&path, "--resume", &format!("{path}/saved.db")]);
    for (name, requests) in [("a/small", 1), ("a/large", 1), ("a/small", 0)] {
        args.model = name.to_owned();
        let model = Scripted::echo();
        let code = program::run(&args, model.load(), std::io::sink(), |_: &str| {}).await;
        assert_eq!((code, model.asked().len()), (ExitCode::SUCCESS, requests));
    }
}
