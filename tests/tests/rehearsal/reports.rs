//! What a report says, also of flows that do not end.

use std::time::Duration;

use pocketflow::prelude::*;
use pocketflow::{Error, ErrorKind, Rehearsal, Report};

#[track_caller]
fn only_fault(report: Result<Report, Error>) -> (String, String) {
    let report = report.unwrap();
    let [fault] = report.faults() else {
        panic!("expected one fault: {report}")
    };
    (fault.path.clone(), fault.message.clone())
}

#[derive(Action)]
enum Round {
    Again,
    Done,
}

fn count_down(left: &mut u32) -> Round {
    *left -= 1;
    if *left > 0 { Round::Again } else { Round::Done }
}

fn rest(_: &mut u32) {}

struct Write;

#[node(attempts = 5, wait = "1h")]
impl Write {
    fn exec() -> Result<(), String> {
        Ok(())
    }
}

struct Approve;

#[node(ask)]
impl Approve {
    fn prep(left: &u32) -> u32 {
        *left
    }
    fn post(_: &mut u32, _: bool) {}
}

struct Parcel;

#[node(signal = "parcel")]
impl Parcel {
    fn post(left: &mut u32, more: u32) {
        *left += more;
    }
}

#[test]
fn it_tells_how_each_failure_ends_and_which_edges_no_run_took() {
    let give_up = |_: &mut u32, _: Error| {};
    let flow = || {
        let polish = Write;
        flow! {
            Write >> count_down - "done" >> polish;
            count_down - "again" >> Write;
            Write - Err >> give_up;
        }
    };
    let report = Rehearsal::new(flow, 1).blocking().unwrap();
    assert_eq!(report.untaken_edges(), ["count_down - \"again\" >> Write"]);
    let expected = "The run finishes. Saves: 3. Crashes: 8. Faults: 0.

  If              The run
  `Write` fails   finishes after `give_up`
  `polish` fails  fails at `polish`

No run took:
  count_down - \"again\" >> Write";
    assert_eq!(report.to_string(), expected);
    let report = Rehearsal::new(flow, 2).blocking().unwrap();
    assert!(report.untaken_edges().is_empty(), "{report}");
}

#[test]
fn a_nested_flow_takes_its_edges_too() {
    let flow = || {
        let inner = flow! { rest >> count_down };
        let recover = |_: &mut u32, _: Error| {};
        flow! { inner - "again" >> inner; inner - "done" >> rest; inner - Err >> recover }
    };
    let untaken = |left| {
        Rehearsal::new(flow, left)
            .blocking()
            .unwrap()
            .untaken_edges()
            .to_vec()
    };
    assert_eq!(untaken(1), ["inner - \"again\" >> inner"]);
    assert!(untaken(2).is_empty());
}

#[test]
fn a_flow_that_never_ends_is_a_fault_unless_it_is_meant_to() {
    let flow = || flow! { rest >> Write - _ >> rest };
    let (_, message) = only_fault(Rehearsal::new(flow, 0).blocking());
    assert!(message.contains("never ends"), "{message}");
    assert!(message.contains("`max_steps`"), "{message}");

    let report = Rehearsal::new(flow, 0).max_steps(6).blocking().unwrap();
    assert_eq!(report.faults(), []);
    assert!(report.to_string().starts_with("The run goes on. Saves: 6."));
}

#[test]
fn a_sub_flow_that_never_ends_is_a_fault() {
    struct Inner;
    #[node(repeatable)]
    impl Inner {
        fn prep(left: &u32) -> u32 {
            *left
        }
        fn flow() -> impl Node<u32> {
            flow! { rest >> Write - _ >> rest }
        }
    }
    let (path, message) = only_fault(Rehearsal::new(|| Inner, 0).blocking());
    assert!(path.starts_with("Inner/"), "{path}");
    assert!(message.contains("never ends"), "{message}");
}

#[tokio::test(start_paused = true)]
async fn a_step_that_hangs_is_a_fault() {
    async fn hang(_: &mut u32) {
        std::future::pending().await
    }
    let rehearsal = Rehearsal::new(|| flow! { hang }, 0);
    let (path, message) = only_fault(rehearsal.timeout(Duration::from_millis(50)).await);
    assert_eq!(path, "hang");
    assert!(message.contains("has not ended after 50ms"), "{message}");
}

#[test]
fn a_wait_for_what_nobody_gives_is_a_fault() {
    let flow = || flow! { Approve >> Parcel };
    let (path, message) = only_fault(Rehearsal::new(flow, 0).blocking());
    assert_eq!(path, "Approve");
    assert!(message.contains("`answer_with`"), "{message}");

    let answered = || Rehearsal::new(flow, 0).answer_with(|_| async { true });
    let (path, message) = only_fault(answered().blocking());
    assert_eq!(path, "Parcel");
    assert!(message.contains("`send(\"parcel\", …)`"), "{message}");

    let report = answered().send("parcel", 1).blocking().unwrap();
    assert!(
        report.to_string().starts_with("The run finishes."),
        "{report}"
    );
}

#[test]
fn an_answer_or_a_signal_that_does_not_fit_is_named() {
    let rehearsal = Rehearsal::new(|| Approve, 0).answer_with(|_| async { "yes" });
    let (path, message) = only_fault(rehearsal.blocking());
    assert_eq!(path, "Approve");
    assert!(message.contains("expected a boolean"), "{message}");

    for (name, words) in [("parcel", "expected u32"), ("letter", "\"letter\"")] {
        let rehearsal = Rehearsal::new(|| Parcel, 0).send(name, "big");
        let error = rehearsal.blocking().unwrap_err();
        assert_ne!(error.kind(), ErrorKind::Failed);
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn a_long_run_is_sampled_from_its_seed() {
    #[derive(Default, serde::Serialize, serde::Deserialize)]
    struct Tally {
        #[serde(skip)]
        unsaved: u32,
        steps: u32,
        total: u32,
    }
    fn add(tally: &mut Tally) -> Round {
        tally.steps += 1;
        tally.unsaved += u32::from(tally.steps > 100);
        tally.total = tally.unsaved;
        if tally.steps < 300 {
            Round::Again
        } else {
            Round::Done
        }
    }
    let rehearse = |seed| {
        let rehearsal = Rehearsal::new(|| flow! { add - "again" >> add }, Tally::default());
        rehearsal.seed(seed).blocking().unwrap()
    };
    let report = rehearse(7);
    let text = report.to_string();
    assert!(
        text.contains("Saves: 300. Crashes: 80. Faults: 1."),
        "{text}"
    );
    assert!(text.contains("from the seed 7"), "{text}");
    assert_eq!(report, rehearse(7));
    assert_ne!(report.faults(), rehearse(8).faults());
}
