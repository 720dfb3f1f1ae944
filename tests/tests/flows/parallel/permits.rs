use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use pocketflow::prelude::*;
use tokio::sync::Semaphore;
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
