use clap::Parser;
use pocketflow_examples::llm::Format;

use super::project::*;
use crate::coder::cli::Args;

#[tokio::test]
async fn fixes_a_failing_test() {
    let project = Project::new(&[
        ("AGENTS.md", "Test with sh test.sh.\n"),
        ("sum.sh", "sum() {\n    echo $(($1 - $2))\n}\n"),
        (
            "test.sh",
            ". ./sum.sh\n[ $(sum 2 3) = 5 ] || { echo FAIL >&2; exit 1; }\necho PASS\n",
        ),
    ]);
    let model = model(&[
        ("list_files", "{}".into()),
        command("sh test.sh"),
        ("grep_search", r#"{"pattern": "sum\\(\\)"}"#.into()),
        (
            "read_file",
            r#"{"path": "sum.sh", "first_line": 2, "last_line": 2}"#.into(),
        ),
        patch("sum.sh", "echo $(($1-$2))", "echo $(($1 + $2))"),
        patch("sum.sh", "$1 - $2", "$1 + $2"),
        command("sh test.sh"),
    ]);
    let user = User::typing(&["y\n", "yes\n", "Y\r\n"]);
    assert_eq!(
        project.run(&["Fix the test"], &model, &user).await.unwrap(),
        "Finished."
    );

    assert_eq!(
        project.read("sum.sh"),
        "sum() {\n    echo $(($1 + $2))\n}\n"
    );
    has(
        user.screen(),
        "  | -    echo $(($1 - $2))\n  | +    echo $(($1 + $2))\n",
    );
    let first = model.requests()[0].messages.pop().unwrap().text;
    has(&first, "Test with sh test.sh.");
    has(&first, "# The files\nAGENTS.md\nsum.sh\ntest.sh");
    has(user.screen(), "note: \"sum.sh\" was patched");
    for result in [
        "AGENTS.md\nsum.sh\ntest.sh",
        "exit status: 1\nFAIL",
        "sum.sh:1: sum() {",
        "2:     echo $(($1 - $2))\n3: }",
        "error: old_text is not in the file. The closest text is at line 2:\n    echo $(($1 - $2))",
        "patched \"sum.sh\"",
        "exit status: 0\nPASS",
    ] {
        has(last_prompt(&model), &format!("Result:\n{result}\n\n"));
    }
}

#[tokio::test]
async fn mistakes_go_back_to_the_model() {
    let project = Project::new(&[]);
    has(
        project.result_of(read("absent")).await,
        "there is no \"absent\"",
    );
    has(
        project.result_of(("run_command", "ls".into())).await,
        "not valid JSON",
    );
    has(
        project.result_of(("patch_file", "{}".into())).await,
        "missing field `path`",
    );
    has(
        project.result_of(command(&"a ".repeat(2000))).await,
        "cut off",
    );
    has(
        project.result_of(command("a\0b")).await,
        "cannot run the command",
    );
}

#[tokio::test]
async fn stops_after_fifty_turns_and_compacts_on_the_way() {
    let project = Project::new(&[
        ("AGENTS.md", "Be brief."),
        ("long", &"a line\n".repeat(900)),
    ]);
    let model = Scripted::with(|number, request| {
        Ok(match request.format {
            Format::Label(_) => "read_file".into(),
            Format::Json(_) => format!(r#"{{"path":"long","last_line":{}}}"#, 900 + number),
            _ => "It is long. ".repeat(300),
        })
    });
    let error = project
        .run(&["Read on"], &model, &User::typing(&[]))
        .await
        .unwrap_err();
    has(error, "not done after 50 turns");

    let requests = model.requests();
    let choices = requests
        .iter()
        .filter(|request| matches!(request.format, Format::Label(_)));
    assert_eq!(choices.count(), 50);
    for request in requests {
        let bytes: usize = request
            .messages
            .iter()
            .map(|message| message.text.len())
            .sum();
        assert!(bytes <= (8192 - 1024) * 2, "{bytes}");
    }
    for kept in [
        "Be brief.",
        "Read on",
        "earlier turns\nIt is long.",
        "1: a line",
    ] {
        has(last_prompt(&model), kept);
    }
}

#[tokio::test]
async fn a_useless_call_that_comes_again_is_told_and_sampled_anew_and_then_ends_the_run() {
    for call in [
        read("absent"),
        patch("../outside", "", "b"),
        ("list_files", "{}".into()),
        command("echo >> tries; false"),
    ] {
        let project = Project::new(&[]);
        let model = model(&[call.clone(), call.clone(), call.clone()]);
        let result = project
            .run(&["--yes", "Task"], &model, &User::typing(&[]))
            .await;
        has(result.unwrap_err(), "keeps repeating");
        has(last_prompt(&model), "already made this very call");
        let samples = model
            .requests()
            .into_iter()
            .map(|request| request.settings.temperature > 0.0);
        assert_eq!(
            Vec::from_iter(samples),
            [false, false, false, false, true, true]
        );
        if call.0 == "run_command" {
            assert_eq!(project.read("tries"), "\n");
        }
    }
}

#[tokio::test]
async fn a_file_is_read_before_it_is_patched_and_may_be_read_again_afterwards() {
    let (project, user) = (Project::new(&[("a", "old")]), User::typing(&[]));
    let (guess, informed) = (patch("a", "old", "guess"), patch("a", "old", "new"));
    let model = hasty_model(&[guess, informed, read("a")]);
    project
        .run(&["--yes", "Task"], &model, &user)
        .await
        .unwrap();
    has(user.screen(), "[1] read_file {\"path\":\"a\"}\n    1: old");
    assert_eq!(last_result(&model), "1: new");
}

#[tokio::test]
async fn a_model_with_tool_calling_takes_one_call_a_turn_under_the_same_guards() {
    let (project, user) = (Project::new(&[("a", "old")]), User::typing(&["y\n", "n\n"]));
    let calls = [
        patch("a", "old", "guess"),
        patch("a", "old", "new"),
        command("rm a"),
        ("delete", "{}".into()),
    ];
    let calls = calls.map(|(tool, arguments)| format!("CALL {tool} {arguments}"));
    let model =
        Scripted::new(&[&calls[0], &calls[1], &calls[2], &calls[3], "Finished."]).calling_tools();
    let report = project.run(&["Task"], &model, &user).await;
    assert_eq!(
        (report.unwrap(), project.read("a")),
        ("Finished.".into(), "new".into())
    );
    for told in [
        "1: old",
        "patched \"a\"",
        "the user refused",
        "there is no tool \"delete\"",
    ] {
        has(last_prompt(&model), told);
    }
}

#[tokio::test]
async fn words_from_a_server_that_ignores_tools_are_not_taken_for_the_report() {
    let (project, (tool, arguments)) = (Project::new(&[]), patch("a", "", "new"));
    let model =
        Scripted::new(&["I made it.", tool, &arguments, "done", "Finished."]).calling_tools();
    let report = project
        .run(&["--yes", "Task"], &model, &User::typing(&[]))
        .await;
    assert_eq!(
        (report.unwrap(), project.read("a")),
        ("Finished.".into(), "new".into())
    );
}

#[test]
fn bad_arguments_are_refused() {
    let setup = |more: &[&str]| {
        let args = Args::try_parse_from([&["agent"], more].concat()).map_err(|e| e.to_string())?;
        args.setup()
            .map(|setup| setup.command_timeout)
            .map_err(|e| e.to_string())
    };
    assert_eq!(setup(&["--dir", ".", "Task"]).unwrap().as_secs(), 30);
    for (args, message) in [
        (&["Task"][..], "--dir"),
        (&["--dir", "."], "TASK"),
        (&["--dir", ".", " "], "blank"),
        (&["--dir", "absent", "Task"], "cannot open"),
        (&["--dir", ".", "--resume", "Task"], "cannot be used with"),
        (&["--dir", ".", "--max-turns", "51", "Task"], "1..=50"),
        (
            &["--dir", ".", "--context-tokens", "100", "Task"],
            "at least",
        ),
        (&["--dir", ".", &"a".repeat(9000)], "task is longer"),
    ] {
        has(setup(args).unwrap_err(), message);
    }
}
