//! A tuned loop for nodes that never wait.
//!
//! The loop in `run_loop.rs` is a future, so its variables live in memory, and each step updates
//! the scope in case someone asks for it. That is some 35 instructions a step. This loop is a plain
//! function: its variables stay in registers, and the compiler removes a scope that no node uses.
//! That is about 11. It runs only while nobody could tell the difference: the run has no observers,
//! limits or store, tracing is off, and it is not yet time to yield.

use super::member::{Members, Next};
use super::tree::Tree;
use crate::base::Halt;
use crate::runtime::{Scope, trace};

/// Runs sync nodes from the one numbered `index` on, and gives where the last of them leads.
#[inline]
pub(super) fn run_sync_nodes<A, B, C, D, E, F, G, H, S, X>(
    members: &Tree<A, B, C, D, E, F, G, H>,
    mut index: usize,
    state: &mut S,
    scope: &mut Scope<'_>,
) -> Result<Next<X>, Halt>
where
    A: Members<S, X>,
    B: Members<S, X>,
    C: Members<S, X>,
    D: Members<S, X>,
    E: Members<S, X>,
    F: Members<S, X>,
    G: Members<S, X>,
    H: Members<S, X>,
{
    if !Tree::<A, B, C, D, E, F, G, H>::HAS_SYNC || scope.monitor.is_some() || trace::is_on() {
        return Ok(Next::Node(index));
    }
    // Counting an `i32` down past zero compiles to fewer instructions than counting up to a limit.
    let first = scope.yields.left().cast_signed() - 1;
    let mut countdown = first;
    let next = 'steps: loop {
        if countdown < 0 {
            break Next::Node(index);
        }
        // Each part is tried in turn, so an edge to a later node falls through to it with no jump.
        macro_rules! try_parts {
            ($($part:tt)*) => {$(
                let (part, at) = members.locate::<S, X>(index);
                if part == $part {
                    let mut here = Scope { monitor: None, ..*scope };
                    here.place.count_visits((first - countdown) as u64);
                    let Some(next) = members.$part.run_sync(at, state, &mut here) else {
                        break 'steps Next::Node(index);
                    };
                    countdown -= 1;
                    match next? {
                        Next::Node(next) => index = next,
                        end => break 'steps end,
                    }
                }
            )*};
        }
        try_parts!(0 1 2 3 4 5 6 7);
    };
    let steps = (first - countdown) as u64;
    scope.yields.spend(steps as u32);
    scope.place.count_visits(steps);
    Ok(next)
}
