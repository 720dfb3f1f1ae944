//! Keeps the imports of each crate pointing one way.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// The top-level modules of two crates. Each imports only from those before it.
const CORE: [&str; 8] = [
    "base",
    "runtime",
    "node",
    "work",
    "flow",
    "run",
    "check",
    "for_macros",
];
const DURABLE: [&str; 14] = [
    "saved",
    "definition",
    "quarantine",
    "journal",
    "remote",
    "rules",
    "backend",
    "store",
    "meter",
    "runs",
    "worker",
    "handle",
    "rehearsal",
    "inspect",
];

/// The methods of `Node` are shortcuts to what is built on it.
const EXCEPTION: [&str; 2] = ["node", "interface"];

/// A module by its path from the crate's root, such as `["node", "step"]`.
type Module = Vec<String>;

/// The code of each module of a crate, without comments. Unit tests are left out.
fn modules(folder: &Path, outer: &[String]) -> BTreeMap<Module, String> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let inner = [outer, std::slice::from_ref(&name)].concat();
        if path.is_dir() && name != "tests" {
            found.extend(modules(&path, &inner));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let text = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let code = text.lines().map(|line| line.split("//").next().unwrap());
            let is_root = ["mod", "lib", "main"].contains(&name.as_str());
            found.insert(if is_root { outer.to_vec() } else { inner }, code.collect());
        }
    }
    found
}

/// The paths that `text` begins with, as `a::{b, c::d}` gives `a::b` and `a::c::d`, and the rest.
fn paths(text: &str) -> (Vec<Module>, &str) {
    let text = text.trim_start();
    if let Some(mut rest) = text.strip_prefix('{') {
        let mut all = Vec::new();
        while !rest.starts_with('}') {
            let (more, after) = paths(rest.trim_start_matches(','));
            all.extend(more);
            rest = &after[after.find([',', '}']).unwrap()..];
        }
        return (all, &rest[1..]);
    }
    let end = text.find(|c: char| !c.is_alphanumeric() && c != '_');
    let (name, rest) = text.split_at(end.unwrap_or(text.len()));
    let (mut inner, rest) = rest.strip_prefix("::").map_or((vec![vec![]], rest), paths);
    inner
        .iter_mut()
        .for_each(|path| path.insert(0, name.to_owned()));
    inner.retain(|path| !path[0].is_empty());
    (inner, rest)
}

/// Each module of `package`, with each module that it names.
fn imports(package: &str) -> BTreeSet<(Module, Module)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let modules = modules(&root.join(package).join("src"), &[]);
    let mut imports = BTreeSet::new();
    for (module, code) in &modules {
        let is_in_name = |c: char| c.is_alphanumeric() || c == '_' || c == ':';
        let starts = code
            .char_indices()
            .filter(|&(at, c)| c.is_ascii_lowercase() && !code[..at].ends_with(is_in_name));
        for path in starts.flat_map(|(at, _)| paths(&code[at..]).0) {
            let mut target = module.clone();
            for name in path.iter().filter(|_| path.len() > 1) {
                match name.as_str() {
                    "crate" => target.clear(),
                    "super" => drop(target.pop()),
                    "self" => {}
                    name => target.push(name.to_owned()),
                }
            }
            while !modules.contains_key(&target) {
                target.pop();
            }
            if target != *module {
                imports.insert((module.clone(), target));
            }
        }
    }
    assert!(imports.len() > 15, "few imports were found in {package}");
    imports
}

/// What is left of `imports` once all that cannot be part of a cycle is removed. An import counts
/// between the two parts of the nearest folder that holds both ends, where `mod.rs` is a part too.
fn cycles(imports: &BTreeSet<(Module, Module)>) -> BTreeSet<(String, String)> {
    let between_parts = |(from, to): &(Module, Module)| {
        let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
        let part = |module: &Module| match module.get(..=shared) {
            Some(part) => part.join("/"),
            None => format!("{}/mod.rs", module.join("/")),
        };
        (part(from), part(to))
    };
    let mut left: BTreeSet<_> = imports.iter().map(between_parts).collect();
    loop {
        let (importers, imported): (BTreeSet<_>, BTreeSet<_>) = left.iter().cloned().unzip();
        let count = left.len();
        left.retain(|(from, to)| imported.contains(from) && importers.contains(to));
        if left.len() == count {
            return left;
        }
    }
}

fn core_imports() -> BTreeSet<(Module, Module)> {
    let mut imports = imports("pocketflow/core");
    imports.retain(|(from, to)| {
        let is_shortcut = to
            .first()
            .is_none_or(|layer| CORE[3..].contains(&layer.as_str()));
        // A hook is handed the scope that holds it.
        let is_hook_argument = *from == ["runtime", "hooks"] && to[0] == "runtime";
        !is_hook_argument && !(*from == EXCEPTION && (is_shortcut || *to == ["node", "boxed"]))
    });
    imports
}

#[test]
fn each_layer_imports_only_from_those_before_it() {
    let durable = imports("pocketflow/durable");
    for (layers, mut upwards) in [(&CORE[..], core_imports()), (&DURABLE[..], durable)] {
        let rank = |module: &Module| match module.first() {
            Some(name) => layers.iter().position(|layer| layer == name).expect(name),
            None => layers.len(),
        };
        upwards.retain(|(from, to)| rank(to) > rank(from));
        assert!(upwards.is_empty(), "{upwards:?}");
    }
}

#[test]
fn no_files_import_each_other() {
    for imports in [
        core_imports(),
        imports("pocketflow/durable"),
        imports("pocketflow/json"),
        imports("pocketflow/recording"),
        imports("pocketflow-inspect"),
        imports("pocketflow-macros"),
        imports("pocketflow-temporal"),
    ] {
        assert_eq!(cycles(&imports), BTreeSet::new());
    }
}

#[test]
fn the_exception_would_count_as_a_cycle() {
    let found = cycles(&imports("pocketflow/core"));
    assert!(
        found.contains(&("node".to_owned(), "run".to_owned())),
        "{found:?}"
    );
}

#[test]
fn the_notes_list_the_layers_in_order() {
    let core = include_str!("../../../pocketflow/core/src/README.md");
    let durable = include_str!("../../../pocketflow/durable/src/README.md");
    for (page, layers) in [(core, &CORE[..]), (durable, &DURABLE[..])] {
        let section = page
            .split_once("## Modules")
            .unwrap()
            .1
            .split("\n#")
            .next()
            .unwrap();
        let rows = section
            .lines()
            .filter_map(|line| line.strip_prefix("| `")?.split('`').next());
        assert_eq!(rows.collect::<Vec<_>>(), layers);
    }
}
