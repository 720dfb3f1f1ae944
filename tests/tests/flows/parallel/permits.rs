use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use pocketflow::ErrorKind;
use pocketflow::prelude::*;
use tokio::sync::{AcquireError, Semaphore};
use tokio::time::{Instant, sleep};

const SECOND: Duration = Duration::from_secs(1);

#[tokio::test(start_paused = true)]
async fn the_wait_for_a_permit_is_outside_the_timeout_and_the_try_holds_it() {
    struct Limited(Semaphore);
    #[node(batch, concurrency = 40, timeout = "2s", permit = self.0.acquire())]
    impl Limited {
        fn prep(_: &usize) -> Vec<()> {
            vec![(); 40]
        }
        async fn exec() {
            sleep(SECOND).await;
        }
        fn post(done: &mut usize, results: Vec<()>) {
            *done = results.len();
        }
    }
    let (mut done, began) = (0, Instant::now());
    Limited(Semaphore::new(2)).run(&mut done).await.unwrap();
    assert_eq!((done, began.elapsed()), (40, 20 * SECOND));
}

#[tokio::test(start_paused = true)]
async fn each_try_takes_a_permit_and_gives_it_back_for_the_pause() {
    struct Flaky(Semaphore, AtomicU32);
    #[node(attempts = 3, wait = "10s", permit = self.take())]
    impl Flaky {
        async fn take(&self) -> impl Sized {
            self.1.fetch_add(1, Relaxed);
            self.0.acquire().await
        }
        fn exec(&self) -> Result<(), &'static str> {
            assert_eq!(self.0.available_permits(), 0);
            Err("down")
        }
    }
    let (node, state) = (Flaky(Semaphore::new(1), AtomicU32::new(0)), &mut ());
    let (result, free) = tokio::join!(node.run(state).into_future(), async {
        sleep(SECOND).await;
        node.0.available_permits()
    });
    assert_eq!(
        (result.unwrap_err().attempts(), free, node.1.load(Relaxed)),
        (3, 1, 3)
    );
}

#[tokio::test]
async fn a_governor_limiter_fits_as_it_is_also_on_a_blocking_node() {
    struct Metered(DefaultDirectRateLimiter);
    #[node(blocking, permit = self.0.until_ready())]
    impl Metered {
        fn exec() {}
    }
    let node = Metered(RateLimiter::direct(Quota::per_hour(NonZeroU32::MIN)));
    node.run(&mut ()).await.unwrap();
    assert!(node.0.check().is_err());
}

#[tokio::test]
async fn a_permit_that_gives_an_error_fails_the_try() {
    struct Closed(Semaphore, AtomicU32);
    #[node(attempts = 3, permit = self.0.acquire())]
    impl Closed {
        fn exec(&self) {
            self.1.fetch_add(1, Relaxed);
        }
    }
    let node = Closed(Semaphore::new(1), AtomicU32::new(0));
    node.0.close();
    let error = node.run(&mut ()).await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "`Closed` failed to get its permit after 3 tries: semaphore closed"
    );
    assert!(error.downcast_ref::<AcquireError>().is_some());
    assert_eq!((error.kind(), node.1.load(Relaxed)), (ErrorKind::Failed, 0));
}

#[tokio::test]
async fn the_error_of_a_permit_may_have_any_type() {
    macro_rules! failure_with {
        ($error:expr) => {{
            struct Ask;
            #[node(permit = async { Err::<(), _>($error) })]
            impl Ask {
                fn exec() {}
            }
            Ask.run(&mut ()).await.unwrap_err()
        }};
    }
    assert!(failure_with!("down").to_string().ends_with("permit: down"));
    assert!(
        failure_with!(())
            .to_string()
            .ends_with("it gave an `Err` of `()`")
    );
    let error = failure_with!(anyhow::Error::new(std::fmt::Error));
    assert!(error.downcast_ref::<std::fmt::Error>().is_some());
}

#[tokio::test]
async fn a_permit_sees_the_context_of_its_try_and_may_hold_it() {
    #[derive(Default)]
    struct Ask(Mutex<Vec<(u32, String)>>);
    #[node(attempts = 3, permit = self.admit(cx))]
    impl Ask {
        async fn admit<'a>(&self, cx: &'a NodeContext) -> Result<&'a NodeContext, &'static str> {
            self.exec(cx);
            (cx.attempt() > 1).then_some(cx).ok_or("busy")
        }
        fn exec(&self, cx: &NodeContext) {
            self.0.lock().unwrap().push((cx.attempt(), cx.key()));
        }
    }
    let node = Ask::default();
    node.run(&mut ()).await.unwrap();
    let seen = node.0.into_inner().unwrap();
    assert_eq!(seen, [1, 2, 2].map(|attempt| (attempt, seen[0].1.clone())));

    struct Other;
    #[node(permit = std::future::poll_fn(|cx| std::pin::pin!(async {}).poll(cx)))]
    impl Other {
        async fn exec() {}
    }
    Other.run(&mut ()).await.unwrap();
}

#[tokio::test]
async fn a_blocking_try_that_times_out_holds_its_permit_until_its_thread_ends() {
    #[derive(Clone)]
    struct Slow(Arc<Semaphore>, Arc<AtomicU32>, Arc<AtomicU32>);
    #[node(blocking, attempts = 3, timeout = "10ms", permit = self.0.acquire())]
    impl Slow {
        fn exec(&self, cx: &NodeContext) {
            self.2.fetch_max(self.1.fetch_add(1, Relaxed) + 1, Relaxed);
            while !cx.is_cancelled() {
                std::thread::sleep(Duration::from_millis(1));
            }
            std::thread::sleep(Duration::from_millis(50));
            self.1.fetch_sub(1, Relaxed);
        }
    }
    let (running, most) = (Arc::<AtomicU32>::default(), Arc::<AtomicU32>::default());
    let node = Slow(Arc::new(Semaphore::new(1)), running.clone(), most.clone());
    let error = node.run(&mut ()).await.unwrap_err();
    assert_eq!((error.kind(), error.attempts()), (ErrorKind::TimedOut, 3));
    assert_eq!((running.load(Relaxed), node.0.available_permits()), (0, 1));
    // A try that times out before it has a thread never runs.
    assert!(most.load(Relaxed) <= 1);
}
