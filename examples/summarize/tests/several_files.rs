//! Several files, and folders.

use std::io;

use super::*;

#[tokio::test]
async fn each_summary_stands_under_its_name_in_the_order_given() {
    let (_folder, path) = folder(&[("a", "About ants."), ("b", "About bees.")]);
    let (a, b) = (format!("{path}/a"), format!("{path}/b"));
    let expected = format!("==> {b} <==\nAbout bees.\n\n==> {a} <==\nAbout ants.\n");
    for arguments in [&[&b, &a, &*b][..], &[&b, &path, "--final-only"]] {
        let result = run(arguments, Scripted::echo().load()).await;
        assert_eq!(result, (expected.clone(), Ok(())));
    }
}

#[tokio::test]
async fn a_folder_is_walked_by_name_without_its_hidden_entries() {
    let names = ["c", "b/z", ".git/x", "a", "b/.y", "b/d/e"];
    let (_folder, path) = folder(&names.map(|name| (name, name)));
    let model = Scripted::echo();
    assert_eq!(run(&[&path], model.load()).await.1, Ok(()));
    assert_eq!(model.asked(), ["a", "b/d/e", "b/z", "c"]);
}

#[cfg(unix)]
#[tokio::test]
async fn links_lead_in_no_circle_and_a_broken_one_is_reported() {
    let (_folder, path) = folder(&[("a", "About ants.")]);
    for (link, target) in [("again", "a"), ("broken", "absent"), ("circle", ".")] {
        std::os::unix::fs::symlink(target, format!("{path}/{link}")).unwrap();
    }
    let (code, notes) = run_into(io::sink(), &[&path], Scripted::echo().load()).await;
    assert_eq!(code, ExitCode::FAILURE);
    assert_eq!(
        notes.replace(&format!("{path}/"), ""),
        "error: cannot read broken: there is no such file\n\
         Skipping circle: it links to a folder\n\
         Summarising a\n\
         1 summarised, 1 failed"
    );
}

#[tokio::test]
async fn a_folder_without_visible_files_is_an_error() {
    for files in [&[][..], &[("inner/.hidden", "text")]] {
        let (_folder, path) = folder(files);
        let error =
            format!("the folder {path} has no files to summarise (hidden ones are skipped)");
        let result = run(&[&path], Scripted::echo().load()).await;
        assert_eq!(result, (String::new(), Err(error)));
    }
}

#[tokio::test]
async fn a_file_that_fails_in_any_way_is_reported_and_the_next_is_summarised() {
    let model = Scripted::with(|_, text| match text {
        "Crash." => Err(model::Error::Compute("out of memory".to_owned())),
        _ => Ok(text.to_owned()),
    });
    for (text, start, end) in [
        ("%PDF-1.7", "cannot read", "export it as plain text first"),
        ("Crash.", "cannot summarise", "out of memory"),
        (REPETITIVE, "no summary of", "--max-words"),
    ] {
        let (_folder, path) = folder(&[("a", text), ("b", GOOD)]);
        let (printed, result) = run(&[&path, "--final-only"], model.load()).await;
        assert_eq!(printed, format!("==> {path}/b <==\n{GOOD}\n"));
        let error = result.unwrap_err();
        assert!(
            error.starts_with(&format!("{start} {path}/a")) && error.ends_with(end),
            "{error}"
        );
    }
}
