//! Picks a token by its score.

use rand::distr::weighted::WeightedIndex;
use rand::prelude::*;

use super::Settings;

/// Sampling keeps to this many of the likeliest tokens; a small model derails on the rest.
const CANDIDATES: usize = 40;

pub(super) struct Sampler {
    temperature: f64,
    random: StdRng,
}

impl Sampler {
    pub(super) fn new(settings: Settings) -> Self {
        Self {
            temperature: settings.temperature,
            random: StdRng::seed_from_u64(settings.seed),
        }
    }

    /// `scores` has the tokens that may come next, each with its score.
    pub(super) fn pick(&mut self, scores: impl Iterator<Item = (u32, f32)>) -> anyhow::Result<u32> {
        let mut best: Vec<(u32, f32)> = Vec::new();
        for (token, score) in scores {
            if best.len() < CANDIDATES || score > best[CANDIDATES - 1].1 {
                best.truncate(CANDIDATES - 1);
                best.insert(
                    best.partition_point(|&(_, other)| other >= score),
                    (token, score),
                );
            }
        }
        let Some(&(likeliest, top)) = best.first() else {
            anyhow::bail!("no token can come next");
        };
        if self.temperature > 0.0 {
            let weight =
                |&(_, score): &(u32, f32)| (f64::from(score - top) / self.temperature).exp();
            let weights = WeightedIndex::new(best.iter().map(weight))?;
            return Ok(best[weights.sample(&mut self.random)].0);
        }
        Ok(likeliest)
    }
}
