//! The keys or the values that one layer keeps of the tokens that it has read.

use candle_core::{DType, Device, Result, Tensor};
use rayon::prelude::*;

/// Pages of one size are never copied, and a freed one leaves a hole that the next one fits.
const PAGE_TOKENS: usize = 128;

/// Half the size of 32-bit floats, and the form in which these models were trained.
const FORM: DType = DType::BF16;

/// Each page has the shape (heads, tokens, head size).
#[derive(Default)]
pub(super) struct Memory {
    pages: Vec<Tensor>,
    tokens: usize,
}

impl Memory {
    /// Writes `new` at the token `first`, and forgets all after it.
    pub(super) fn write(&mut self, first: usize, new: &Tensor) -> Result<()> {
        let (heads, count, size) = new.dims3()?;
        self.tokens = first + count;
        let mut next = first;
        while next < self.tokens {
            let (page, offset) = (next / PAGE_TOKENS, next % PAGE_TOKENS);
            if page == self.pages.len() {
                let shape = (heads, PAGE_TOKENS, size);
                self.pages.push(Tensor::zeros(shape, FORM, &Device::Cpu)?);
            }
            let length = (PAGE_TOKENS - offset).min(self.tokens - next);
            let part = new.narrow(1, next - first, length)?.to_dtype(FORM)?;
            self.pages[page].slice_set(&part, 1, offset)?;
            next += length;
        }
        self.pages.truncate(self.tokens.div_ceil(PAGE_TOKENS));
        Ok(())
    }

    /// How like each of the `queries` each token's key is.
    pub(super) fn compare(&self, queries: &Tensor) -> Result<Tensor> {
        Tensor::cat(&self.each_page(|_, keys| queries.matmul(&keys.t()?))?, 2)
    }

    /// The sum of the tokens' values, each times its share.
    pub(super) fn blend(&self, shares: &Tensor) -> Result<Tensor> {
        let parts = self.each_page(|first, values| {
            let shares = shares.narrow(2, first, values.dim(1)?)?;
            shares.contiguous()?.matmul(&values)
        })?;
        let (first, rest) = (parts[0].clone(), &parts[1..]);
        rest.iter().try_fold(first, |sum, part| sum + part)
    }

    /// Gives `work` each page's first token, and its used part as 32-bit floats.
    fn each_page(
        &self,
        work: impl Fn(usize, Tensor) -> Result<Tensor> + Sync,
    ) -> Result<Vec<Tensor>> {
        let pages = self.pages.par_iter().enumerate();
        let done = pages.map(|(number, page)| {
            let first = number * PAGE_TOKENS;
            let used = PAGE_TOKENS.min(self.tokens - first);
            work(first, page.to_dtype(DType::F32)?.narrow(1, 0, used)?)
        });
        done.collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    /// Small whole numbers are exact in both forms, so the results must be equal.
    fn numbers(random: &mut StdRng, shape: (usize, usize, usize)) -> Tensor {
        let all = (0..shape.0 * shape.1 * shape.2).map(|_| random.random_range(-8..8) as f32);
        Tensor::from_vec(all.collect(), shape, &Device::Cpu).unwrap()
    }

    #[test]
    fn pages_give_what_one_tensor_would() -> Result<()> {
        let random = &mut StdRng::seed_from_u64(1);
        let (mut memory, mut whole) = (Memory::default(), numbers(random, (2, 1, 4)));
        memory.write(0, &whole)?;
        for _ in 0..60 {
            let known = whole.dim(1)?;
            let first = [known, random.random_range(1..=known)][random.random_range(0..2)];
            let count = [1, 64, PAGE_TOKENS, 300][random.random_range(0..4)];
            let new = numbers(random, (2, count, 4));
            memory.write(first, &new)?;
            whole = Tensor::cat(&[whole.narrow(1, 0, first)?, new], 1)?.contiguous()?;

            let queries = numbers(random, (2, 3, 4));
            let shares = numbers(random, (2, 3, first + count));
            let equal =
                |a: Tensor, b: Tensor| a.to_vec3::<f32>().unwrap() == b.to_vec3::<f32>().unwrap();
            assert!(equal(
                memory.compare(&queries)?,
                queries.matmul(&whole.t()?)?
            ));
            assert!(equal(memory.blend(&shares)?, shares.matmul(&whole)?));
        }
        Ok(())
    }
}
