//! Repeated measurements.

use anyhow::Result;
use tokio::runtime::{Builder, Runtime};

const SAMPLES: usize = 7;

/// The median of each contender's samples. They take turns, so that a slow spell of the
/// machine falls on all of them.
pub fn medians(
    contenders: usize,
    mut sample: impl FnMut(usize) -> Result<f64>,
) -> Result<Vec<f64>> {
    let mut samples = vec![Vec::new(); contenders];
    for _ in 0..SAMPLES {
        for (index, samples) in samples.iter_mut().enumerate() {
            samples.push(sample(index)?);
        }
    }
    let median = |mut samples: Vec<f64>| {
        samples.sort_by(f64::total_cmp);
        samples[SAMPLES / 2]
    };
    Ok(samples.into_iter().map(median).collect())
}

/// The median of each column.
pub fn column_medians<const N: usize>(rows: &[[f64; N]]) -> [f64; N] {
    std::array::from_fn(|column| {
        let mut values: Vec<_> = rows.iter().map(|row| row[column]).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    })
}

pub fn runtime() -> Result<Runtime> {
    Ok(Builder::new_current_thread().enable_time().build()?)
}
