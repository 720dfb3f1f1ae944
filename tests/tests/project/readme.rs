use std::fs;
use std::path::Path;

fn rust_lines(path: &Path) -> usize {
    if path.is_dir() {
        fs::read_dir(path)
            .unwrap()
            .map(|entry| rust_lines(&entry.unwrap().path()))
            .sum()
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        fs::read_to_string(path).unwrap().lines().count()
    } else {
        0
    }
}

#[test]
fn the_line_counts_are_within_a_twentieth_of_the_truth() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let readme = fs::read_to_string(root.join("pocketflow/core/src/README.md")).unwrap();
    // A line may break anywhere in the sentence.
    let readme = readme.replace('\n', " ");
    for (lead, folder) in [
        ("The core is about ", "pocketflow/core/src"),
        ("durable runs about ", "pocketflow/durable/src"),
        ("the macros about ", "pocketflow-macros/src"),
    ] {
        let figure = readme
            .split_once(lead)
            .unwrap()
            .1
            .split(' ')
            .next()
            .unwrap();
        let stated: usize = figure.replace(',', "").parse().unwrap();
        let counted = rust_lines(&root.join(folder));
        assert!(
            stated.abs_diff(counted) * 20 <= counted,
            "{folder} has {counted} lines"
        );
    }
}
