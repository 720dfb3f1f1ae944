//! Once a try is abandoned, observers hear nothing more of it.

use std::sync::{Arc, Mutex};

use pocketflow::prelude::*;
use pocketflow::{Error, EventKind};
use pocketflow_tests::Recorder;

/// The first try leaves its context behind, as a thread that outlives it would keep it.
struct Streams {
    first_hangs: bool,
    left: Arc<Mutex<Option<NodeContext>>>,
}

#[node(attempts = 2, timeout = "1s")]
impl Streams {
    async fn exec(&self, cx: &NodeContext) -> Result<(), Error> {
        let earlier = self.left.lock().unwrap().replace(cx.clone());
        let Some(earlier) = earlier else {
            cx.emit("first");
            if self.first_hangs {
                std::future::pending::<()>().await;
            }
            return Err(Error::new("cut off"));
        };
        earlier.emit("late");
        let speak = |_: &mut (), cx: &NodeContext| cx.emit("late, from within");
        flow! { speak }.run(&mut ()).within(&earlier).await?;
        cx.emit("second");
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn a_try_that_timed_out_or_failed_is_silent_but_one_that_succeeded_is_not() {
    for first_hangs in [true, false] {
        let (recorder, left) = (Recorder::default(), Arc::<Mutex<_>>::default());
        let streams = Streams {
            first_hangs,
            left: Arc::clone(&left),
        };
        let flush = move |_: &mut ()| left.lock().unwrap().take().unwrap().emit("tail");
        flow! { streams >> flush }
            .run(&mut ())
            .observe(recorder.observer())
            .await
            .unwrap();

        let output = |event: pocketflow::Event| match event.kind() {
            EventKind::Output { value, .. } => Some(value.clone()),
            _ => None,
        };
        let told: Vec<_> = recorder.events().into_iter().filter_map(output).collect();
        assert_eq!(told, ["first", "second", "tail"]);
        assert_eq!(recorder.started(), ["streams", "flush"]);
    }
}
