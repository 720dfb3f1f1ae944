//! Cutting a failing plan down to one that is small enough to read.

use crate::audit::Breach;
use crate::model;
use crate::plan::{Batch, Disturbance, Plan, Quirks, Shape, Source, Task, Work};

/// A smaller plan may need its replies in another order, so each is tried with several seeds.
const ORDERS: u64 = 4;

pub fn shrink(
    mut plan: Plan,
    mut breach: Breach,
    run: &dyn Fn(&Plan) -> Result<(), Breach>,
) -> (Plan, Breach) {
    let rule = breach.rule;
    let fails_alike = |plan: Plan| {
        let breach = run(&plan).err().filter(|other| other.rule == rule)?;
        Some((plan, breach))
    };
    while let Some(smaller) = (smaller_plans(&plan).into_iter())
        .filter(|plan| model::expected(plan, &|_| true).end.is_ok())
        .flat_map(|plan| {
            (0..ORDERS).map(move |order| Plan {
                seed: plan.seed ^ order,
                ..plan.clone()
            })
        })
        .find_map(fails_alike)
    {
        (plan, breach) = smaller;
    }
    (plan, breach)
}

fn smaller_plans(plan: &Plan) -> Vec<Plan> {
    let mut plans = Vec::new();
    let mut add = |change: &dyn Fn(&mut Plan)| {
        let mut smaller = plan.clone();
        change(&mut smaller);
        plans.push(smaller);
    };
    for index in (0..plan.disturbances.len()).rev() {
        add(&|plan| _ = plan.disturbances.remove(index));
    }
    for flow in smaller_shapes(&plan.flow) {
        add(&|plan| plan.flow = flow.clone());
        // A smaller flow reaches the same point sooner.
        add(&|plan| {
            plan.flow = flow.clone();
            plan.disturbances.iter_mut().for_each(bring_forward);
        });
    }
    let quirks: [fn(&mut Quirks) -> &mut bool; 8] = [
        |quirks| &mut quirks.shuffled_items,
        |quirks| &mut quirks.stamped_inputs,
        |quirks| &mut quirks.replaced_inputs,
        |quirks| &mut quirks.equal_items,
        |quirks| &mut quirks.wide_numbers,
        |quirks| &mut quirks.wide_answers,
        |quirks| &mut quirks.lossy_outputs,
        |quirks| &mut quirks.trimmed,
    ];
    for quirk in quirks {
        if *quirk(&mut { plan.quirks }) {
            add(&|plan| *quirk(&mut plan.quirks) = false);
        }
    }
    plans
}

fn bring_forward(disturbance: &mut Disturbance) {
    if let Disturbance::StepLimit(point)
    | Disturbance::Outage(point)
    | Disturbance::FullDisk { rows: point, .. }
    | Disturbance::AnsweringInPlace(point, _)
    | Disturbance::AfterPolls(point, _) = disturbance
    {
        *point = *point * 2 / 3;
    }
}

fn smaller_shapes(shape: &Shape) -> Vec<Shape> {
    let mut shapes = Vec::new();
    match shape.clone() {
        Shape::Step(task) => {
            if let Work::SubFlow(body) = &task.work {
                shapes.push(*body.clone());
            }
            if task.batch.is_some() {
                shapes.push(Shape::Step(Task {
                    batch: None,
                    ..task.clone()
                }));
            }
            shapes.extend(smaller_tasks(&task).map(Shape::Step));
        }
        Shape::Then(first, second) => {
            shapes.extend([*first.clone(), *second.clone()]);
            shapes.extend(
                smaller_shapes(&first)
                    .into_iter()
                    .map(|new| new.then(*second.clone())),
            );
            shapes.extend(
                smaller_shapes(&second)
                    .into_iter()
                    .map(|new| first.clone().then(new)),
            );
        }
        Shape::Loop(id, body) => {
            shapes.push(*body.clone());
            shapes.extend(
                smaller_shapes(&body)
                    .into_iter()
                    .map(|new| Shape::Loop(id, new.into())),
            );
        }
        Shape::FanOut(left, right) => {
            shapes.extend([left.clone(), right.clone()].map(Shape::Step));
            shapes.extend(smaller_tasks(&left).map(|new| Shape::FanOut(new, right.clone())));
            shapes.extend(smaller_tasks(&right).map(|new| Shape::FanOut(left.clone(), new)));
        }
        Shape::Carry(source, taker) => {
            let (alone, sources): (_, Vec<_>) = match &source {
                Source::Nested(body) => (
                    *body.clone(),
                    smaller_shapes(body)
                        .into_iter()
                        .map(|new| Source::Nested(new.into()))
                        .collect(),
                ),
                Source::SubFlow(task) => (
                    Shape::Step(task.clone()),
                    smaller_tasks(task).map(Source::SubFlow).collect(),
                ),
            };
            shapes.extend([alone, Shape::Step(taker.clone())]);
            shapes.extend(
                sources
                    .into_iter()
                    .map(|new| Shape::Carry(new, taker.clone())),
            );
            shapes.extend(smaller_tasks(&taker).map(|new| Shape::Carry(source.clone(), new)));
        }
        Shape::Catch(body, taker) => {
            shapes.push(*body.clone());
            shapes.extend(
                smaller_shapes(&body)
                    .into_iter()
                    .map(|new| Shape::Catch(new.into(), taker.clone())),
            );
            if let Some(taker) = taker {
                shapes.extend([Shape::Step(taker.clone()), Shape::Catch(body.clone(), None)]);
                shapes
                    .extend(smaller_tasks(&taker).map(|new| Shape::Catch(body.clone(), Some(new))));
            }
        }
    }
    shapes
}

/// These keep the task's options, so that it can still be a branch.
fn smaller_tasks(task: &Task) -> impl Iterator<Item = Task> {
    let bodies = match &task.work {
        Work::SubFlow(body) => smaller_shapes(body),
        _ => Vec::new(),
    };
    let with_body = |body| Task {
        work: Work::SubFlow(Box::new(body)),
        ..task.clone()
    };
    let with_fewer_items = task
        .batch
        .filter(|batch| batch.items > 1)
        .map(|batch| Task {
            batch: Some(Batch {
                items: batch.items - 1,
                ..batch
            }),
            ..task.clone()
        });
    bodies.into_iter().map(with_body).chain(with_fewer_items)
}
