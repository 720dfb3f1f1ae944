//! The process that the tests of `follow` kill while it emits.

use pocketflow::prelude::*;

/// Emits a text and keeps it. One that `hangs` emits something else, and never ends.
pub struct Speak {
    pub hangs: bool,
}

#[node]
impl Speak {
    async fn exec(&self, cx: &NodeContext) -> String {
        if self.hangs {
            cx.emit("lost");
            std::future::pending::<()>().await;
        }
        cx.emit("kept");
        "kept".to_owned()
    }

    fn post(text: &mut String, said: String) {
        *text += &said;
    }
}

/// Resumes the run `r` in the store that the argument names, and hangs in it.
#[allow(dead_code, reason = "only the other process calls it")]
pub fn run(mut arguments: std::env::Args) -> Result<(), pocketflow::Error> {
    let clock = None::<fn() -> std::time::SystemTime>;
    let store = pocketflow_tests::open_store(&arguments.next().unwrap(), clock);
    let runs = Speak { hangs: true }.durable(store, "f");
    // It ends by itself if the test has failed before killing it.
    let limit = std::time::Duration::from_secs(300);
    runs.resume("r").timeout(limit).blocking().map(drop)
}
