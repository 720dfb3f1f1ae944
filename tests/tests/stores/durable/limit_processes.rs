//! A shared limit among real processes, some of which are killed.

use std::collections::HashMap;
use std::process::{Child, Command};

use futures_util::future::join_all;
use pocketflow::NodeContext;
use pocketflow_tests::Disk;
use tempfile::NamedTempFile;

use super::limit_child::{AT_ONCE, IN_AN_HOUR, limit_of, note};
use super::shared_limits::{in_time, stays_waiting, until};

struct Fleet {
    disk: Disk,
    log: NamedTempFile,
    kind: &'static str,
    processes: HashMap<&'static str, Child>,
}

impl Fleet {
    fn new(kind: &'static str) -> Self {
        let (disk, log) = (Disk::new(), NamedTempFile::new().unwrap());
        drop(disk.open());
        Self {
            disk,
            log,
            kind,
            processes: HashMap::new(),
        }
    }

    fn log(&self) -> &str {
        self.log.path().to_str().unwrap()
    }

    fn start(&mut self, name: &'static str) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_child"));
        command.args(["limit", self.disk.location(), self.log(), self.kind, name]);
        self.processes.insert(name, command.spawn().unwrap());
    }

    fn kill(&mut self, name: &str) {
        note(self.log(), format!("dying {name}"));
        let mut child = self.processes.remove(name).unwrap();
        assert!(child.try_wait().unwrap().is_none(), "{name} has failed");
        child.kill().unwrap();
        child.wait().unwrap();
    }

    fn begun(&self, name: &str) -> usize {
        let log = std::fs::read_to_string(self.log()).unwrap();
        log.matches(&format!("begin {name}")).count()
    }

    async fn until_each_begins(&self, names: &[&str], more: usize) {
        let before: Vec<_> = names.iter().map(|name| self.begun(name)).collect();
        let has_begun = |(name, before): (&&str, &usize)| self.begun(name) >= before + more;
        until(|| names.iter().zip(&before).all(has_begun)).await;
    }

    fn most_at_once(&self) -> u32 {
        let log = std::fs::read_to_string(self.log()).unwrap();
        let (mut working, mut dead, mut most) = (HashMap::<_, u32>::new(), Vec::new(), 0);
        for (what, name) in log.lines().filter_map(|line| line.split_once(' ')) {
            match what {
                _ if dead.contains(&name) => {}
                "begin" => *working.entry(name).or_default() += 1,
                "end" => *working.entry(name).or_default() -= 1,
                _ => {
                    dead.push(name);
                    working.remove(name);
                }
            }
            most = most.max(working.values().sum());
        }
        most
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        for child in self.processes.values_mut() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

#[tokio::test]
async fn processes_never_exceed_a_limit_and_the_permits_of_killed_ones_come_back() {
    let mut fleet = Fleet::new("at_once");
    ["a", "b", "c"]
        .into_iter()
        .for_each(|name| fleet.start(name));
    fleet.until_each_begins(&["a", "b", "c"], 10).await;
    fleet.start("hog");
    until(|| fleet.begun("hog") == 2).await;
    fleet.until_each_begins(&["a", "b", "c"], 5).await;
    fleet.kill("hog");
    fleet.kill("a");

    // It lines up among the busy ones, and ends with every permit.
    let (limit, cx) = (
        limit_of(&fleet.disk.open(), "at_once"),
        NodeContext::default(),
    );
    let take = async |_| {
        let permit = limit.acquire(&cx).await.unwrap();
        note(fleet.log(), "begin test".into());
        permit
    };
    let permits = in_time(join_all((0..AT_ONCE).map(take))).await;
    stays_waiting(limit.acquire(&cx)).await;
    (0..AT_ONCE).for_each(|_| note(fleet.log(), "end test".into()));
    drop(permits);
    fleet.until_each_begins(&["b", "c"], 5).await;
    assert_eq!(fleet.most_at_once(), AT_ONCE);
}

#[tokio::test]
async fn a_rate_holds_across_processes_and_outlasts_them() {
    let mut fleet = Fleet::new("rate");
    ["a", "b", "c"]
        .into_iter()
        .for_each(|name| fleet.start(name));
    until(|| fleet.begun("") >= IN_AN_HOUR as usize).await;
    ["a", "b", "c"]
        .into_iter()
        .for_each(|name| fleet.kill(name));
    let limit = limit_of(&fleet.disk.open(), "rate");
    stays_waiting(limit.acquire(&NodeContext::default())).await;
    assert_eq!(fleet.begun(""), IN_AN_HOUR as usize);
    assert!(fleet.most_at_once() <= AT_ONCE);
}
