//! The checks notice a store that has been tampered with, and a run that strays from its plan.

use crate::audit::{Audit, Rule};
use crate::plan::{Batch, Disturbance, Plan, Quirks, Shape, Task, Work};
use crate::state::ERROR_MARK;
use crate::store::HOLDS_INPUTS;
use crate::trial::Trial;
use crate::{generate, model};

fn call(id: u32) -> Shape {
    Shape::Step(Task::call(id))
}

fn gate(id: u32) -> Task {
    Task {
        work: Work::Gate,
        ..Task::call(id)
    }
}

fn plan(flow: Shape) -> Plan {
    Plan {
        seed: 0,
        flow,
        quirks: Quirks::default(),
        disturbances: Vec::new(),
    }
}

/// Fails the last item of a batch, runs `sql`, and finishes the run.
fn broken_after(sql: &str) -> Option<Rule> {
    broken_in_step(Some(4), Quirks::default(), sql)
}

/// The same for a batch of so many `items`, or else for a lone call with `checkpoint`.
fn broken_in_step(items: Option<usize>, quirks: Quirks, sql: &str) -> Option<Rule> {
    let step = Shape::Step(Task {
        batch: items.map(|items| Batch {
            items,
            concurrency: 1,
        }),
        is_saved: true,
        ..Task::call(2)
    });
    let mut trial = Trial::new(&Plan {
        quirks,
        ..plan(call(1).then(step))
    });
    let outage = Disturbance::Outage(items.unwrap_or(1));
    trial.drive(Some(outage)).unwrap();
    trial.store.execute(sql).unwrap();
    trial.finish().err().map(|breach| breach.rule)
}

/// Runs the flow `real`, and holds it to the flow `planned`.
fn broken_by(real: Shape, planned: Shape) -> Rule {
    let mut trial = Trial::new(&plan(real));
    trial.plan.flow = planned;
    trial.finish().unwrap_err().rule
}

#[test]
fn an_untouched_store_passes() {
    assert_eq!(broken_after("SELECT 1"), None);
}

#[test]
fn lost_items_are_noticed() {
    assert_eq!(
        broken_after("DELETE FROM pieces"),
        Some(Rule::SavedWorkNeverRunsAgain)
    );
}

#[test]
fn a_step_that_goes_on_with_other_inputs_is_noticed() {
    let stamped = Quirks {
        stamped_inputs: true,
        ..Quirks::default()
    };
    let replaced = Quirks {
        replaced_inputs: true,
        ..Quirks::default()
    };
    let lose_inputs = format!("DELETE FROM pieces WHERE {HOLDS_INPUTS}");
    for (items, quirks, rule) in [
        (Some(4), stamped, Rule::OneKeyPerWork),
        (None, stamped, Rule::OneInputPerKey),
        (None, replaced, Rule::OneInputPerKey),
    ] {
        assert_eq!(broken_in_step(items, quirks, "SELECT 1"), None);
        assert_eq!(broken_in_step(items, quirks, &lose_inputs), Some(rule));
    }
}

#[test]
fn lost_steps_are_noticed() {
    let sql = "UPDATE runs SET last_step = 1";
    assert_eq!(broken_after(sql), Some(Rule::SavedWorkNeverRunsAgain));
}

#[test]
fn changed_keys_are_noticed() {
    let sql = "UPDATE runs SET key = zeroblob(16)";
    assert_eq!(broken_after(sql), Some(Rule::OneKeyPerWork));
}

#[test]
fn skipped_work_is_noticed() {
    assert_eq!(
        broken_by(call(1), call(1).then(call(2))),
        Rule::StateIsAsUndisturbed
    );
}

#[test]
fn extra_work_is_noticed() {
    assert_eq!(
        broken_by(call(1).then(call(2)), call(1)),
        Rule::NoOtherEffectHappens
    );
}

#[test]
fn an_extra_or_missing_question_is_noticed() {
    let (one, two) = (Shape::Step(gate(1)), Shape::FanOut(gate(1), gate(2)));
    assert_eq!(
        broken_by(two.clone(), one.clone()),
        Rule::QuestionsAreAsUndisturbed
    );
    assert_eq!(broken_by(one, two), Rule::QuestionsAreAsUndisturbed);
}

#[test]
fn one_key_for_two_inputs_is_noticed() {
    let mut audit = Audit::default();
    audit.note_call("<a>", "key");
    audit.note_call("<b>", "key");
    assert_eq!(audit.check_calls().unwrap_err().rule, Rule::OneInputPerKey);
}

#[test]
fn a_result_without_its_effect_is_noticed() {
    let expected = model::expected(&plan(call(1)), &|_| true);
    let breach = Audit::default().check_end(&expected.state, &expected);
    assert_eq!(breach.unwrap_err().rule, Rule::EveryEffectHappens);
}

#[test]
fn many_plans_have_work_that_takes_a_parcel_or_an_error() {
    let calls: Vec<_> = (0..150)
        .map(|seed| model::expected(&generate::plan(seed), &|_| true).calls)
        .collect();
    for mark in ["+parcel", ERROR_MARK] {
        let plans = calls
            .iter()
            .filter(|calls| calls.iter().any(|name| name.contains(mark)))
            .count();
        assert!(plans >= 10, "only {plans} plans have {mark}");
    }
}
