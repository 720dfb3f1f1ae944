//! Users that ask, start, finish, die and lose replies at random, against a list of what they really did.

use std::time::Duration;

use pocketflow_core::base::Key;

use super::{Allowance, Group, LimitRow, Report, Surroundings, Terms, settle};

const MILLISECOND: i64 = 1_000_000;
const WINDOW: i64 = 1000 * MILLISECOND;

#[derive(Default)]
struct World {
    row: Option<LimitRow>,
    now: i64,
    dead: Vec<i64>,
}

impl World {
    /// Saves a report, and gives the group of each permit that it gets.
    fn send(&mut self, report: Option<&Report>) -> Vec<Group> {
        let around = Surroundings {
            now: self.now,
            driver: report.map_or(0, |report| report.user),
            is_alive: &|driver, _| !self.dead.contains(&driver),
        };
        let (row, allowance) = settle(self.row.as_ref(), report, &around);
        self.row = row;
        let Allowance::Settled { granted, .. } = allowance else {
            return Vec::new();
        };
        let each = |(group, count)| vec![group; count as usize];
        granted.into_iter().flat_map(each).collect()
    }
}

fn user(user: i64, at_once: Option<u32>, rate: Option<u32>, waiting: &[(Group, u32)]) -> Report {
    let rates = rate.map(|most| (WINDOW, most)).into_iter().collect();
    Report {
        user,
        terms: Terms { at_once, rates },
        waiting: waiting.to_vec(),
        ..Report::default()
    }
}

#[test]
fn no_order_of_events_exceeds_the_limit_or_leaks_a_permit() {
    let mut total = 0;
    for seed in 0..200 {
        let mut draws = 0..;
        let mut below = |end: u64| {
            let key = Key::default().derive(&[seed], draws.next().unwrap());
            key.short().unsigned_abs() % end
        };
        let (at_once, rate) = (1 + below(5) as u32, 1 + below(20) as u32);
        let new_user = |id| user(id, Some(at_once), Some(rate), &[]);
        let (mut world, mut starts) = (World::default(), Vec::new());
        let mut users = [1, 2, 3].map(new_user);
        for step in 0..1000 {
            let user = &mut users[below(3) as usize];
            match below(100) {
                0 => {
                    world.dead.push(user.user);
                    *user = new_user(step + 10);
                }
                1 => world.now += 6 * WINDOW,
                2..15 => world.now += below(200) as i64 * MILLISECOND,
                15..25 => {
                    let wants = (0..below(4)).map(|group| (group as Group, 1 + below(4) as u32));
                    user.waiting = wants.collect();
                }
                25..45 if user.unstarted > 0 => {
                    user.unstarted -= 1;
                    user.started.end += 1;
                    starts.push(world.now);
                }
                45..60 if user.held > user.unstarted => user.held -= 1,
                60..62 if user.unstarted > 0 => {
                    user.held -= 1;
                    user.unstarted -= 1;
                }
                62..68 => _ = world.send(Some(user)),
                68..70 => _ = world.send(None),
                _ => {
                    for group in world.send(Some(user)) {
                        let want = user.waiting.iter_mut().find(|want| want.0 == group);
                        want.unwrap().1 -= 1;
                        user.held += 1;
                        user.unstarted += 1;
                    }
                    user.waiting.retain(|want| want.1 > 0);
                    user.started.start = user.started.end;
                }
            }
            let held: u32 = users.iter().map(|user| user.held).sum();
            assert!(held <= at_once, "seed {seed}");
        }
        for run in starts.windows(rate as usize + 1) {
            assert!(run[rate as usize] - run[0] >= WINDOW, "seed {seed}");
        }
        total += starts.len();

        // One user dies, and the others give everything back.
        world.dead.push(users[0].user);
        for user in &mut users[1..] {
            (user.held, user.unstarted, user.waiting) = (0, 0, Vec::new());
            world.send(Some(user));
        }
        world.now += WINDOW;
        world.send(None);
        assert_eq!(world.row, None, "seed {seed}");
    }
    assert!(total > 5000, "only {total} tries began");
}

#[test]
fn every_group_of_every_user_gets_its_turn() {
    let mut world = World::default();
    let users = [
        user(1, Some(1), None, &[(7, 100)]),
        user(2, Some(1), None, &[(7, 100), (8, 100)]),
        user(3, Some(1), None, &[(7, 100)]),
    ];
    // Each reports again at once for as long as it is served, which favours it most.
    let mut served = Vec::new();
    for user in users.iter().cycle().take(300) {
        while let [group] = world.send(Some(user))[..] {
            served.push((user.user, group));
            if served.len() < 3 {
                break;
            }
        }
    }
    for stretch in served[10..].windows(24) {
        let count = |who| stretch.iter().filter(|each| **each == who).count();
        assert_eq!(count((2, 8)), 12, "{served:?}");
        assert!((1..=3).all(|id| count((id, 7)) > 0), "{served:?}");
    }
    assert!(served.len() > 100, "{served:?}");
}

#[test]
fn a_silent_user_keeps_its_permits_but_holds_nobody_up() {
    let mut world = World::default();
    let mut active = user(1, Some(2), None, &[(7, 1)]);
    assert_eq!(world.send(Some(&active)), [7]);
    assert_eq!(world.send(Some(&user(2, Some(2), None, &[(8, 5)]))), [8]);
    active.waiting = vec![(7, 5)];
    assert!(world.send(Some(&active)).is_empty());
    world.now += Duration::from_secs(5).as_nanos() as i64;
    assert_eq!(world.send(Some(&active)), [7]);
}

#[test]
fn a_report_that_is_repeated_counts_its_tries_once() {
    let mut world = World::default();
    let mut report = user(1, None, Some(3), &[(0, 2)]);
    assert_eq!(world.send(Some(&report)).len(), 2);
    report.started.end = 2;
    for _ in 0..3 {
        assert_eq!(world.send(Some(&report)).len(), 1);
    }
}

#[test]
fn a_high_rate_is_nearly_all_used_and_keeps_its_row_small() {
    let mut world = World::default();
    let mut report = user(1, None, Some(100_000), &[(0, 200)]);
    for _ in 0..5000 {
        let count = world.send(Some(&report)).len() as u64;
        report.started = report.started.end..report.started.end + count;
        world.now += MILLISECOND;
        assert!(world.row.as_ref().unwrap().state.len() < 2000);
    }
    assert!((475_000..=500_000).contains(&report.started.end));
}

#[test]
fn a_damaged_row_gives_nothing_until_its_review() {
    let mut world = World {
        row: Some(LimitRow {
            state: "[".into(),
            review_at: 1,
        }),
        ..World::default()
    };
    let report = user(1, Some(1), None, &[(0, 1)]);
    assert!(world.send(Some(&report)).is_empty());
    world.now = 1;
    assert_eq!(world.send(Some(&report)), [0]);
}
