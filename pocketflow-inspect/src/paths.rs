//! How the paths of steps, items and nodes relate, as in `Review/Grade[2]/load`.

/// The path of a step that only changes the state, and so visits no node.
pub const EDIT: &str = "(update)";

/// Whether `path` is an item of `outer` or a node inside it.
fn is_inside(path: &str, outer: &str) -> bool {
    path.strip_prefix(outer)
        .is_some_and(|rest| rest.starts_with(['/', '[']))
}

/// The paths that `path` is inside, outermost first.
pub fn outer_paths(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices(['/', '[']).map(|(at, _)| &path[..at])
}

/// The path of the node, for that of one of its items.
pub fn without_indices(path: &str) -> String {
    let mut parts = path.split('[');
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once(']') {
            Some((index, rest)) if index.parse::<u64>().is_ok() => plain.push_str(rest),
            _ => plain.extend(["[", part]),
        }
    }
    plain
}

/// Whether the node or item at `path` takes part in a saved step. That of a fan-out is `a/[b, c]`.
pub fn takes_part(path: &str, step: &str) -> bool {
    let overlaps = |step: &str| path == step || is_inside(path, step) || is_inside(step, path);
    let fan_out = step.strip_suffix(']').and_then(|step| step.split_once('['));
    overlaps(step)
        || fan_out.is_some_and(|(flow, branches)| {
            branches
                .split(", ")
                .any(|branch| overlaps(&format!("{flow}{branch}")))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indices_go_and_a_fan_out_stays() {
        assert_eq!(without_indices("a[12]/[b, c]/d[0]"), "a/[b, c]/d");
    }

    #[test]
    fn a_step_takes_in_its_items_its_branches_and_its_flow() {
        for path in ["a", "a/b", "a/c[3]", "a/c/d", "a/[b, c]"] {
            assert!(takes_part(path, "a/[b, c]"), "{path}");
        }
        for path in ["b", "a/bb", "ab", "a/d"] {
            assert!(!takes_part(path, "a/[b, c]"), "{path}");
        }
    }
}
