//! Choosing the trials of a rehearsal, and judging how they end.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use pocketflow_core::base::{Action, Awaits, ErrorKind, Key, NodePath};
use pocketflow_recording::Difference;
use serde_json::Value;

use super::graph::Graph;
use super::memory::{Upset, UpsetKind};
use super::noise::Noise;
use super::report::{Fault, Report};
use super::trial::{ENDLESS, End, Runner, Trial};
use super::variation::Variation;

/// A run with up to this many saves is crashed at all of them, and a longer one at a sample.
const ALL_SAVES: usize = 64;
const SAMPLED_SAVES: usize = 40;
const MAX_VARIATIONS: usize = 64;

/// A difference is a fault only if this many more clean runs lack it, and half as many crashes have it.
const REPEATS: usize = 12;

const LOST_HINT: &str = "Something that it needs is not saved: look for a `#[serde(skip)]` field, data in a node's own fields, or a type that reads back otherwise";
const REPEAT_HINT: &str = "Work that is not yet saved runs again: keep effects out of `prep` and `post`, and let `exec` give them `cx.key()`";

pub(super) struct Search<'a, S, A> {
    runner: Runner<'a, S, A>,
    seed: u64,
    report: Report,
    /// What tells each fault from the others, whichever crash shows it.
    known_faults: HashSet<String>,
    /// The paths, without indices, of the saves that some run has been crashed at.
    crashed: HashSet<NodePath>,
    labels: HashSet<(NodePath, &'static str)>,
}

/// How the run ends with some variations and no crash.
struct Baseline<'v> {
    variations: &'v [Variation],
    summary: Value,
    noise: Noise,
}

/// How a trial has ended otherwise than its baseline.
struct Deviation {
    /// It is the same for all the crashes that show one fault.
    subject: String,
    /// It completes a sentence that starts with "the run".
    text: String,
    hint: Option<&'static str>,
}

impl Baseline<'_> {
    fn learn(&mut self, clean: &Trial) {
        self.noise.learn(&self.summary, &clean.summary());
    }

    fn deviation(&self, trial: &Trial) -> Option<Deviation> {
        let (mut now, mut then) = (trial.summary(), self.summary.clone());
        self.noise.remove_from(&mut now);
        self.noise.remove_from(&mut then);
        let differs = |name: &str| {
            (now[name] != then[name]).then(|| Difference::of(name, &now[name], &then[name]))
        };
        let field = differs("state").or_else(|| differs("action"));
        let has_more_keys = |(node, count): &(&String, &Value)| {
            (count.as_u64().zip(then["keys"][node].as_u64())).is_some_and(|(now, then)| now > then)
        };
        let doubled = now["keys"]
            .as_object()
            .and_then(|keys| keys.iter().find(has_more_keys));
        let (subject, text, hint) = match (&trial.end, field, doubled) {
            (End::Failed(error), ..) if now["end"] != then["end"] => {
                (trial.end.describe(), format!("cannot go on: {error}"), None)
            }
            (End::Panicked(panic), ..) if now["end"] != then["end"] => {
                let text = format!("panics at `{}`: {panic}", trial.seen.last_begun);
                (
                    format!("panic at {}", without_digits(&trial.seen.last_begun)),
                    text,
                    None,
                )
            }
            (.., Some((node, _))) => (
                format!("keys of {node}"),
                format!("does the work of `{node}` under two keys"),
                Some(
                    "Work that is not saved must get the same inputs each time: take times and random ids out of them, or remove `repeatable`",
                ),
            ),
            (end, Some(Difference { place, now, then }), _) => (
                without_digits(&place),
                format!(
                    "{}, but `{place}` is {now} in place of {then}",
                    end.describe()
                ),
                None,
            ),
            (end, None, _) if now["end"] != then["end"] => (
                end.describe(),
                format!(
                    "{}, where it otherwise {}",
                    end.describe(),
                    then["end"].as_str()?
                ),
                None,
            ),
            _ => return None,
        };
        Some(Deviation {
            subject,
            text,
            hint,
        })
    }
}

fn without_digits(text: &str) -> String {
    text.replace(|c: char| c.is_ascii_digit(), "")
}

fn conditions(variations: &[Variation]) -> String {
    Vec::from_iter(variations.iter().map(ToString::to_string)).join(", and ")
}

impl<'a, S: Send + 'static, A: Action> Search<'a, S, A> {
    pub(super) fn new(runner: Runner<'a, S, A>, seed: u64) -> Self {
        Self {
            runner,
            seed,
            report: Report::default(),
            known_faults: HashSet::new(),
            crashed: HashSet::new(),
            labels: HashSet::new(),
        }
    }

    pub(super) async fn carry_out(mut self, first_state: S) -> Report {
        let script = Arc::clone(&self.runner.script);
        let graph = Graph::new(script.top(), &script.signals);
        if let Some((mut baseline, clean)) = self.run_clean(first_state).await {
            self.crash(&mut baseline, &clean).await;
            self.runner.endless = (clean.steps * 10 + 100).min(ENDLESS);
            self.vary(&graph, clean).await;
        }
        self.report.untaken_edges = graph.edges_other_than(&self.labels);
        self.report
    }

    fn add_fault(&mut self, subject: String, path: &str, message: String) {
        if self.known_faults.insert(subject) {
            let path = path.to_owned();
            self.report.faults.push(Fault { path, message });
        }
    }

    async fn run(&mut self, variations: &[Variation], live: Option<S>) -> Trial {
        let trial = self.runner.run(variations, None, live).await;
        self.labels.extend(trial.seen.labels.iter().cloned());
        trial
    }

    /// Gives nothing if even a clean run goes wrong.
    async fn run_clean(&mut self, first_state: S) -> Option<(Baseline<'static>, Trial)> {
        let clean = self.run(&[], None).await;
        (self.report.clean_end, self.report.saves) = (clean.end.describe(), clean.saves.len());
        // Only this run begins with the state itself. It comes between two others, so that its times do too.
        let original = match clean.end {
            End::Endless | End::TimedOut(_) => None,
            _ => Some(self.run(&[], Some(first_state)).await),
        };
        if let Some((path, message)) = self.setback(original.as_ref().unwrap_or(&clean)) {
            self.add_fault(String::new(), &path, message);
            return None;
        }
        let mut baseline = Baseline {
            variations: &[],
            summary: clean.summary(),
            noise: Noise::default(),
        };
        let original = original?;
        for repeat in 0..=REPEATS {
            baseline.learn(&self.run(&[], None).await);
            if baseline.deviation(&original).is_none() {
                break;
            }
            if repeat == REPEATS {
                baseline.summary = original.summary();
                let Deviation { subject, text, .. } = baseline.deviation(&clean)?;
                let message = format!(
                    "If its first state is read back, as by a worker, the run {text}. {LOST_HINT}."
                );
                self.add_fault(subject, "", message);
                return None;
            }
        }
        Some((baseline, clean))
    }

    /// Where and how a run with nothing in its way has come to a bad end, if it has.
    fn setback(&self, clean: &Trial) -> Option<(String, String)> {
        let (at, signals) = (&clean.seen.last_begun, &self.runner.script.signals);
        let (path, what) = match &clean.end {
            End::Finished(..) | End::CutOff => return None,
            // A chat ends by waiting for one more message than it was given.
            End::Waits(_, Awaits::Signal(name)) if signals.iter().any(|sent| sent.0 == *name) => {
                return None;
            }
            End::Waits(path, Awaits::Signal(name)) => (
                path.to_string(),
                format!(
                    "waits at `{path}` for the signal {name:?}, which nobody sends. Give the rehearsal `send({name:?}, …)`"
                ),
            ),
            End::Waits(path, _) => (
                path.to_string(),
                format!(
                    "asks a question at `{path}`, which nobody answers. Give the rehearsal `answer_with`"
                ),
            ),
            End::Failed(error) if error.kind() == ErrorKind::BadAnswer => (
                error.path().to_owned(),
                format!("cannot be answered: {error}"),
            ),
            End::Failed(error) => (error.path().to_owned(), format!("fails: {error}")),
            End::Panicked(panic) => (at.clone(), format!("panics at `{at}`: {panic}")),
            End::Endless => (
                at.clone(),
                format!(
                    "never ends: it is at `{at}` after {ENDLESS} steps. If it is meant to go on for ever, give the rehearsal `max_steps`"
                ),
            ),
            End::TimedOut(limit) => (
                at.clone(),
                format!(
                    "has not ended after {limit:?}, and is at `{at}`. If it is only slow, give the rehearsal a longer `timeout`"
                ),
            ),
        };
        Some((path, format!("With no crash, the run {what}.")))
    }

    /// Makes each thing that can go otherwise do so, also at the nodes that only another one leads to.
    async fn vary(&mut self, graph: &Graph<'_>, clean: Trial) {
        let (mut known, mut queue) = (HashSet::new(), VecDeque::new());
        let mut add_new = |queue: &mut VecDeque<Vec<Variation>>,
                           before: &[Variation],
                           trial: &Trial| {
            let mut steps = Vec::from_iter(&trial.seen.begun);
            steps.sort_by_key(|(_, place)| **place);
            let found = steps
                .into_iter()
                .flat_map(|(step, _)| graph.variations_at(step));
            let new = found.filter(|variation| known.insert(*variation));
            queue.extend(new.map(|variation| [before, std::slice::from_ref(variation)].concat()));
        };
        add_new(&mut queue, &[], &clean);
        if queue.len() > MAX_VARIATIONS {
            let kept = self.sample(Vec::from_iter(0..queue.len()), MAX_VARIATIONS, |_| false);
            queue = kept.into_iter().map(|place| queue[place].clone()).collect();
        }
        for _ in 0..MAX_VARIATIONS {
            let Some(variations) = queue.pop_front() else {
                return;
            };
            let trial = self.run(&variations, None).await;
            if trial.seen.has_varied() {
                add_new(&mut queue, &variations, &trial);
                self.judge_variation(&variations, &trial).await;
            }
        }
        (self.report.sampled_from) = self
            .report
            .sampled_from
            .or(queue.front().map(|_| self.seed));
    }

    async fn judge_variation(&mut self, variations: &[Variation], trial: &Trial) {
        let (conditions, at) = (conditions(variations), &trial.seen.last_begun);
        let end = match &trial.end {
            End::Finished(..) => format!("{} after `{}`", trial.end.describe(), trial.last_step),
            end => end.describe(),
        };
        self.report.endings.push((conditions.clone(), end));
        let mut fault = |path: &str, what: String| {
            self.add_fault(
                format!("{} {path}", trial.end.describe()),
                path,
                format!("If {conditions}, the run {what}."),
            );
        };
        match &trial.end {
            End::Panicked(panic) => fault(at, format!("panics at `{at}`: {panic}")),
            End::Failed(error)
                if matches!(error.kind(), ErrorKind::Store | ErrorKind::Incompatible) =>
            {
                fault(error.path(), format!("cannot go on: {error}"));
            }
            End::Endless | End::TimedOut(_) => {}
            _ if trial
                .saves
                .iter()
                .all(|path| self.crashed.contains(&node_at(path))) => {}
            _ => {
                let (summary, noise) = (trial.summary(), Noise::default());
                let mut baseline = Baseline {
                    variations,
                    summary,
                    noise,
                };
                baseline.learn(&self.run(variations, None).await);
                self.crash(&mut baseline, trial).await;
            }
        }
    }

    /// Takes `count` of the `numbers`, in order. Those that are `preferred` come first.
    fn sample(
        &mut self,
        mut numbers: Vec<usize>,
        count: usize,
        preferred: impl Fn(usize) -> bool,
    ) -> Vec<usize> {
        let seed = Key::from_bytes(u128::from(self.seed).to_be_bytes());
        numbers.sort_by_cached_key(|number| {
            (
                !preferred(*number),
                seed.derive(b"", *number as u64).short(),
            )
        });
        numbers.truncate(count);
        numbers.sort_unstable();
        self.report.sampled_from = Some(self.seed);
        numbers
    }

    /// Crashes the run before and after the saves of `clean`. With variations, it takes only those of new nodes.
    async fn crash(&mut self, baseline: &mut Baseline<'_>, clean: &Trial) {
        let mut saves = Vec::from_iter(0..clean.saves.len());
        saves.retain(|save| !self.crashed.contains(&node_at(&clean.saves[*save])));
        let firsts = saves
            .iter()
            .filter(|save| self.crashed.insert(node_at(&clean.saves[**save])));
        let firsts = HashSet::<usize>::from_iter(firsts.copied());
        if saves.len() > ALL_SAVES {
            saves = self.sample(saves, SAMPLED_SAVES, |save| firsts.contains(&save));
        }
        for save in saves {
            for kind in [UpsetKind::CrashBefore, UpsetKind::CrashAfter] {
                self.report.crashes += 1;
                let upset = Upset { save, kind };
                let trial = self
                    .runner
                    .run(baseline.variations, Some(upset), None)
                    .await;
                self.judge_crash(baseline, upset, &trial).await;
                // Each further crash could take as long.
                if matches!(trial.end, End::TimedOut(_)) {
                    return;
                }
            }
        }
    }

    async fn judge_crash(&mut self, baseline: &mut Baseline<'_>, upset: Upset, trial: &Trial) {
        if let Some((gate, field)) = &trial.seen.changed_question {
            let message = format!(
                "The question of `{gate}` cannot be answered, since `{field}` has changed by the time that the run is read back. Let `prep` take all of it from what is saved, with no clock and no random id."
            );
            return self.add_fault(format!("question of {}", node_at(gate)), gate, message);
        }
        let (Some(path), Some(deviation)) =
            (trial.saves.get(upset.save), baseline.deviation(trial))
        else {
            return;
        };
        if self.known_faults.contains(&deviation.subject)
            || !self.is_due_to_crash(baseline, upset, trial).await
        {
            return;
        }
        let Some(Deviation {
            subject,
            text,
            hint,
        }) = baseline.deviation(trial)
        else {
            return;
        };
        let (when, usual_hint) = match upset.kind {
            UpsetKind::CrashBefore => ("before", REPEAT_HINT),
            _ => ("after", LOST_HINT),
        };
        let opening = match baseline.variations {
            [] => "After".to_owned(),
            variations => format!("If {}, then after", conditions(variations)),
        };
        let hint = hint.unwrap_or(usual_hint);
        self.add_fault(
            subject,
            path,
            format!("{opening} a crash just {when} `{path}` is saved, the run {text}. {hint}."),
        );
    }

    /// Two clean runs may agree by chance, as on a time in seconds or the toss of a coin.
    async fn is_due_to_crash(
        &mut self,
        baseline: &mut Baseline<'_>,
        upset: Upset,
        trial: &Trial,
    ) -> bool {
        if matches!(
            trial.end,
            End::TimedOut(_) | End::Endless | End::Panicked(_)
        ) {
            return true;
        }
        let kind = UpsetKind::Delay(trial.took + Duration::from_millis(2));
        let (mut delay, mut recurrences) = (Some(Upset { kind, ..upset }), 0);
        for _ in 0..REPEATS {
            baseline.learn(
                &self
                    .runner
                    .run(baseline.variations, delay.take(), None)
                    .await,
            );
            if baseline.deviation(trial).is_none() {
                return false;
            }
            let again = self
                .runner
                .run(baseline.variations, Some(upset), None)
                .await;
            recurrences += usize::from(baseline.deviation(&again).is_some());
        }
        recurrences >= REPEATS / 2
    }
}

fn node_at(path: &str) -> NodePath {
    NodePath::from_stored(path).without_items()
}
