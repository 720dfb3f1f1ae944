//! Feeds the macros seeded random tokens. No input may panic, or expand in two ways.

use proc_macro2::{Group, TokenStream, TokenTree};

const FLOWS: &[&str] = &[
    r#"a >> b; b - "retry" >> a"#,
    r#"crate = x::y; a >> m::b::<u8> - "x" | "y" >> [d, e] >> r#c; r#c - _ >> return V::A; a - "z" >> return"#,
];
const OPTIONS: &[&str] = &[
    "",
    "batch, concurrency = 8, keep_going",
    "blocking, checkpoint",
    "ask",
    r#"attempts = 3, wait = "1.5s", backoff = 2.0, max_wait = self.cap, retry = f, timeout = "1m", crate = x"#,
];
const NODES: &[&str] = &[
    "impl<'a, T: X, const N: usize> A<'a, T, N> where T: Y {
        const C: u8 = 1;
        fn prep<'b>(&self, s: &'b S<'_>) -> &'b str {}
        async fn exec(i: &str, cx: &NodeContext) -> Result<u8, E> {}
        fn fallback(i: &str, e: Error) -> u8 {}
        fn post<U: Z>(s: &mut (U, impl W), o: u8) -> V where U: Q {}
    }",
    "impl A { #[cfg(x)] fn exec() {} }",
    "impl A { fn prep(s: &S) -> Vec<T> {} fn flow() -> impl Node<T> {} fn post(s: &mut S, t: Vec<T>) {} }",
    "pub async fn r#f(s: &mut S, cx: &NodeContext) -> Result<V, E> {}",
];
const ACTIONS: &[&str] = &[
    r#"#[action(crate = x)] enum V { A, #[action(rename = "b{")] B = 2, r#C }"#,
    r#"enum V { #[doc = "Finds."] A(T), #[doc = x!()] B, #[tool(skip)] C }"#,
];

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }

    fn sample(&mut self, samples: &[&str]) -> TokenStream {
        samples[self.below(samples.len())].parse().unwrap()
    }

    /// Drops, repeats or swaps about one token in `rarity`. Most of the input stays valid, so
    /// that it gets past the parser to the checks and the expansion.
    fn mutate(&mut self, tokens: TokenStream, rarity: usize, spare: &[TokenTree]) -> TokenStream {
        let mut result = Vec::new();
        for token in tokens {
            match (self.below(rarity * 3), token) {
                (0, _) => {}
                (1, token) => result.extend([token.clone(), token]),
                (2, _) => result.push(spare[self.below(spare.len())].clone()),
                (_, TokenTree::Group(group)) => {
                    result.push(
                        Group::new(
                            group.delimiter(),
                            self.mutate(group.stream(), rarity, spare),
                        )
                        .into(),
                    );
                }
                (_, token) => result.push(token),
            }
        }
        result.into_iter().collect()
    }
}

fn flatten(tokens: TokenStream, all: &mut Vec<TokenTree>) {
    for token in tokens {
        if let TokenTree::Group(group) = &token {
            flatten(group.stream(), all);
        }
        all.push(token);
    }
}

#[test]
fn no_input_panics_and_each_expands_the_same_way_twice() {
    let mut spare = Vec::new();
    for sample in [FLOWS, OPTIONS, NODES, ACTIONS].concat() {
        flatten(sample.parse().unwrap(), &mut spare);
    }
    let mut accepted = [0; 4];
    for seed in 0..1500 {
        let mut random = Random(seed);
        let rarity = [1, 10, 40, 150][seed as usize % 4];
        let [flow, options, node, action] = [FLOWS, OPTIONS, NODES, ACTIONS].map(|samples| {
            let sample = random.sample(samples);
            random.mutate(sample, rarity, &spare)
        });
        let expand = || {
            [
                crate::flow::function(flow.clone()),
                crate::node::attribute(options.clone(), node.clone()),
                crate::action::derive(action.clone()),
                crate::tools::derive(action.clone()),
            ]
            .map(|tokens| tokens.to_string())
        };
        let expansions = expand();
        assert_eq!(expansions, expand(), "seed {seed}");
        for (count, expansion) in accepted.iter_mut().zip(expansions) {
            *count += usize::from(!expansion.contains("compile_error"));
        }
    }
    assert!(
        accepted.iter().all(|count| (100..1400).contains(count)),
        "{accepted:?}"
    );
}
