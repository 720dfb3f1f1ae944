//! Random values come back to the last bit. They are compared by `Debug`, which tells any two
//! finite floats apart, also `0.0` and `-0.0`.

use std::collections::BTreeMap;

use pocketflow::prelude::*;
use pocketflow_tests::Random;
use serde::{Deserialize, Serialize};

use crate::durable::fixtures::*;
use crate::durable::values::stored;

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Tree {
    Empty,
    Single(f32),
    Double(f64),
    Whole(i64, u64),
    Text(String),
    Maybe(Option<Box<Tree>>),
    List(Vec<Tree>),
    Map { entries: BTreeMap<String, Tree> },
}

fn single(random: &mut Random) -> f32 {
    let mut numbers = std::iter::repeat_with(|| f32::from_bits(random.next_u64() as u32));
    numbers.find(|number| number.is_finite()).unwrap()
}

fn double(random: &mut Random) -> f64 {
    let mut numbers = std::iter::repeat_with(|| f64::from_bits(random.next_u64()));
    numbers.find(|number| number.is_finite()).unwrap()
}

fn text(random: &mut Random) -> String {
    let characters = ['a', '\0', '"', '\\', '\n', '\u{7f}', 'é', '\u{2028}', '🦀'];
    (0..random.below(6))
        .map(|_| *random.pick(&characters))
        .collect()
}

fn tree(random: &mut Random, depth: usize) -> Tree {
    match random.below(if depth == 0 { 5 } else { 10 }) {
        0 => Tree::Empty,
        1 => Tree::Single(single(random)),
        2 => Tree::Double(double(random)),
        3 => Tree::Whole(random.next_u64().cast_signed(), random.next_u64()),
        4 => Tree::Text(text(random)),
        5 => Tree::Maybe(random.one_in(2).then(|| Box::new(tree(random, depth - 1)))),
        6 | 7 => Tree::List(
            (0..random.below(5))
                .map(|_| tree(random, depth - 1))
                .collect(),
        ),
        _ => Tree::Map {
            entries: (0..random.below(5))
                .map(|_| (text(random), tree(random, depth - 1)))
                .collect(),
        },
    }
}

#[tokio::test]
async fn floats_come_back_directly_and_through_flatten() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Floats {
        singles: Vec<f32>,
        doubles: Vec<f64>,
    }
    #[derive(Serialize, Deserialize)]
    struct Both {
        direct: Floats,
        #[serde(flatten)]
        flat: Floats,
    }
    let random = &mut Random::new(1);
    // The last of these changes if its shortest form is read as an `f64` and then narrowed.
    let mut singles = vec![-0.0, f32::MAX, f32::MIN, f32::from_bits(1), 7.038_531e-26];
    let mut doubles = vec![-0.0, f64::MAX, f64::MIN, f64::from_bits(1), 0.1 + 0.2];
    singles.extend((0..20_000).map(|_| single(random)));
    doubles.extend((0..20_000).map(|_| double(random)));
    let sent = Floats { singles, doubles };
    let both = Both {
        direct: sent.clone(),
        flat: sent.clone(),
    };
    let Both { direct, flat } = stored(both).await.unwrap();
    for back in [direct, flat] {
        assert_eq!((back.singles.len(), back.doubles.len()), (20_005, 20_005));
        for (back, sent) in back.singles.iter().zip(&sent.singles) {
            assert_eq!(back.to_bits(), sent.to_bits(), "{sent:e}");
        }
        for (back, sent) in back.doubles.iter().zip(&sent.doubles) {
            assert_eq!(back.to_bits(), sent.to_bits(), "{sent:e}");
        }
    }
}

#[tokio::test]
async fn nested_values_come_back_as_states_results_questions_and_answers() {
    struct Repeat;
    #[node(checkpoint)]
    impl Repeat {
        fn prep(trees: &[Tree; 3]) -> &Tree {
            &trees[0]
        }
        fn exec(tree: &Tree) -> Tree {
            tree.clone()
        }
        fn post(trees: &mut [Tree; 3], tree: Tree) {
            trees[1] = tree;
        }
    }
    struct Echo;
    #[node(ask)]
    impl Echo {
        fn prep(trees: &[Tree; 3]) -> &Tree {
            &trees[0]
        }
        fn post(trees: &mut [Tree; 3], tree: Tree) {
            trees[2] = tree;
        }
    }
    let disk = Disk::new();
    let runs = flow! { [Repeat, Echo] }.durable(disk.open(), "f");
    for seed in 0..30 {
        let (id, random) = (seed.to_string(), &mut Random::new(seed));
        let sent = Tree::List((0..30).map(|_| tree(random, 5)).collect());
        question(
            runs.start(&id, [sent.clone(), Tree::Empty, Tree::Empty])
                .await,
        );
        let asked = open_questions(&runs, &id).await.remove(0);
        runs.answer(&id, asked.id, asked.value)
            .enqueue()
            .await
            .unwrap();
        finished(runs.resume(&id).await);
        for back in runs.state(&id).await.unwrap() {
            assert_eq!(format!("{back:?}"), format!("{sent:?}"), "seed {seed}");
        }
    }
}
