use std::{env, process};

use super::project::*;

#[tokio::test]
async fn a_slow_command_is_stopped_with_its_children() {
    let project = Project::new(&[]);
    let model = model(&[command(
        "trap '' TERM; sleep 100 & echo $! >pid; echo begun; wait",
    )]);
    let args = ["--yes", "--command-timeout", "2", "Task"];
    project
        .run(&args, &model, &User::typing(&[]))
        .await
        .unwrap();
    assert_eq!(last_result(&model), "stopped after 2 s\nbegun");
    child_ends(&project).await;
}

#[tokio::test]
async fn a_finished_command_leaves_no_children() {
    let project = Project::new(&[]);
    assert_eq!(
        project.result_of(command("sleep 100 & echo $! >pid")).await,
        "exit status: 0"
    );
    child_ends(&project).await;
}

#[tokio::test]
async fn long_output_keeps_its_start_and_its_end() {
    let flood = command("echo first; yes | head -n 500000; echo last >&2");
    let result = Project::new(&[]).result_of(flood).await;
    assert!(result.starts_with("exit status: 0\nfirst\n") && result.ends_with("\nlast"));
    assert!(result.len() < 3000);
    has(result, "bytes cut]");
}

#[tokio::test]
async fn a_command_does_not_get_the_api_key() {
    // A test cannot safely set a variable in its own process, so it starts itself again.
    if env::var_os("BESIDE_THE_KEY").is_none() {
        let output = process::Command::new(env::current_exe().unwrap())
            .arg("a_command_does_not_get_the_api_key")
            .envs([("LLM_API_KEY", "made-up"), ("BESIDE_THE_KEY", "kept")])
            .output()
            .unwrap();
        return has(String::from_utf8_lossy(&output.stdout), "1 passed");
    }
    let echo = command("echo ${LLM_API_KEY-unset} $BESIDE_THE_KEY");
    assert_eq!(
        Project::new(&[]).result_of(echo).await,
        "exit status: 0\nunset kept"
    );
}
