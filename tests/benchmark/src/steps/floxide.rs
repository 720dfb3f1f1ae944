//! The loop in `floxide`. The count goes from node to node, which saves a lock on the context.

use async_trait::async_trait;
use floxide::{FloxideError, Node, Transition, Workflow, WorkflowCtx, workflow};

#[derive(Clone, Debug)]
pub enum Next {
    Again(u64),
    Done(u64),
}

#[derive(Clone, Debug)]
pub struct Add;

#[async_trait]
impl Node<()> for Add {
    type Input = u64;
    type Output = u64;

    async fn process(&self, _: &(), count: u64) -> Result<Transition<u64>, FloxideError> {
        Ok(Transition::Next(count + 1))
    }
}

#[derive(Clone, Debug)]
pub struct Check(u64);

#[async_trait]
impl Node<()> for Check {
    type Input = u64;
    type Output = Next;

    async fn process(&self, _: &(), count: u64) -> Result<Transition<Next>, FloxideError> {
        Ok(Transition::Next(if count < self.0 {
            Next::Again(count)
        } else {
            Next::Done(count)
        }))
    }
}

/// A workflow needs a last node. It runs once.
#[derive(Clone, Debug)]
pub struct Finish;

#[async_trait]
impl Node<()> for Finish {
    type Input = u64;
    type Output = u64;

    async fn process(&self, _: &(), count: u64) -> Result<Transition<u64>, FloxideError> {
        Ok(Transition::Next(count))
    }
}

workflow! {
    pub struct Loop { add: Add, check: Check, finish: Finish }
    start = add;
    context = ();
    edges {
        add => { [check] };
        check => {
            Next::Again(_) => [add];
            Next::Done(_) => [finish];
        };
        finish => {};
    }
}

pub async fn run(rounds: u64) -> anyhow::Result<u64> {
    let flow = Loop {
        add: Add,
        check: Check(rounds),
        finish: Finish,
    };
    Ok(flow.run(&WorkflowCtx::new(()), 0).await?)
}
