use cano::prelude::*;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Stage {
    Greet,
    Done,
}

struct Greet;

#[task(state = Stage)]
impl Greet {
    async fn run_bare(&self) -> Result<TaskResult<Stage>, CanoError> {
        println!("Hello");
        Ok(TaskResult::Single(Stage::Done))
    }
}

fn main() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let workflow = Workflow::bare()
        .register(Stage::Greet, Greet)
        .add_exit_state(Stage::Done);
    runtime
        .block_on(workflow.orchestrate(Stage::Greet, CancellationToken::disabled()))
        .unwrap();
}
