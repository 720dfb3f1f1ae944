//! Several worker processes on one store.

use std::collections::HashSet;
use std::time::Duration;

use pocketflow_tests::Random;

use super::flow::Task::{Hold, Work};
use super::site::{Site, eventually};

fn ids(count: usize) -> Vec<String> {
    Vec::from_iter((0..count).map(|number| format!("job-{number}")))
}

fn tasks_tried(site: &Site, id: &str) -> Vec<usize> {
    Vec::from_iter(site.tries(id).iter().map(|tried| tried.task))
}

#[tokio::test]
async fn workers_share_the_runs_and_do_each_step_once() {
    let (site, ids) = (Site::new(), ids(60));
    let _workers = [(); 3].map(|()| site.worker(4));
    for id in &ids {
        site.enqueue(id, &[Hold, Work, Work, Work]).await;
    }
    // Until the runs are released, each worker holds as many as it has slots.
    let begun = || Vec::from_iter(ids.iter().flat_map(|id| site.tries(id)));
    eventually("every slot is in use", async || begun().len() >= 12).await;
    let processes = HashSet::<_>::from_iter(begun().iter().map(|tried| tried.process));
    assert_eq!((begun().len(), processes.len()), (12, 3));

    ids.iter().for_each(|id| site.release(id));
    for id in &ids {
        assert_eq!(site.finished(id).await.done, 4);
        assert_eq!(tasks_tried(&site, id), [0, 1, 2, 3], "{id}");
    }
}

#[tokio::test]
async fn a_killed_workers_runs_are_taken_over_at_their_step_and_with_its_key() {
    let (site, ids) = (Site::new(), ids(5));
    let first = site.worker(5);
    for id in &ids {
        site.enqueue(id, &[Work, Hold, Work]).await;
        site.until_tried(id, 2).await;
    }
    // The others are at work before the kill, and leave the runs of a live worker alone.
    let _others = [site.worker(5), site.worker(5)];
    site.enqueue("probe", &[Work]).await;
    site.finished("probe").await;
    assert!(ids.iter().all(|id| site.tries(id).len() == 2));

    first.kill();
    for id in &ids {
        site.release(id);
        assert_eq!(site.finished(id).await.done, 3);
        assert_eq!(tasks_tried(&site, id), [0, 1, 1, 2], "{id}");
        let tries = site.tries(id);
        assert_eq!((&tries[2].key, tries[2].attempt), (&tries[1].key, 1));
    }
}

#[tokio::test]
async fn workers_killed_at_any_moment_repeat_only_the_steps_in_flight() {
    const SLOTS: usize = 3;
    const STEPS: usize = 20;
    // One kill fewer than sets a run aside.
    const KILLS: usize = 4;
    for seed in 0..3 {
        let (site, ids, mut random) = (Site::new(), ids(KILLS * 2 * SLOTS), Random::new(seed));
        let mut workers = vec![site.worker(SLOTS), site.worker(SLOTS)];
        // Each kill has runs of its own, so that some work is left for it.
        for wave in ids.chunks(2 * SLOTS) {
            for id in wave {
                site.enqueue(id, &[Work; STEPS]).await;
            }
            let last = wave.last().unwrap();
            site.until_tried(last, 1 + random.below(STEPS / 2)).await;
            std::thread::sleep(Duration::from_micros(random.below(2000) as u64));
            workers.remove(random.below(2)).kill();
            workers.push(site.worker(SLOTS));
        }

        let mut repeats = 0;
        for id in &ids {
            assert_eq!(site.finished(id).await.done, STEPS, "seed {seed}");
            let mut tries = site.tries(id);
            repeats += tries.len() - STEPS;
            tries.dedup_by(|a, b| (a.task, &a.key) == (b.task, &b.key));
            let tasks = tries.iter().map(|tried| tried.task);
            assert!(tasks.eq(0..STEPS), "seed {seed}: {tries:#?}");
        }
        assert!(repeats <= KILLS * SLOTS, "seed {seed}: {repeats} repeats");
    }
}
