//! A matrix of weights, quantised as it is loaded.

use candle_core::quantized::{GgmlDType, QMatMul, QTensor};
use candle_core::{Device, Module, Result, Tensor};
use rayon::prelude::*;

/// Eight bits a weight. With four, the 1.7B model gets clearly fewer of the `score` tasks right.
const FORM: GgmlDType = GgmlDType::Q8_0;

/// Where the rows are a multiple of four or of sixteen, candle may keep a second, rearranged copy.
/// That is quicker, but doubles the memory, so a row of zeros is added.
const SPARE_ROWS: usize = 1;

/// From this many tokens on, it is quicker to unpack the weights and multiply floats.
const UNPACK_FROM: usize = 6;

/// About this many weights are unpacked at a time, so that they stay in the processor's cache.
const BAND_WEIGHTS: usize = 256 * 1024;

pub(super) struct Matrix {
    weights: QMatMul,
    rows: usize,
}

impl Matrix {
    /// The weights stay floats if a row does not divide into blocks.
    pub(super) fn new(weights: Tensor) -> Result<Self> {
        let (rows, columns) = weights.dims2()?;
        let weights = if columns.is_multiple_of(FORM.block_size()) {
            let padded = weights.pad_with_zeros(0, 0, SPARE_ROWS)?;
            QMatMul::QTensor(QTensor::quantize(&padded, FORM)?.into())
        } else {
            QMatMul::Tensor(weights)
        };
        Ok(Self { weights, rows })
    }

    /// Multiplies each row of `input`.
    pub(super) fn apply(&self, input: &Tensor) -> Result<Tensor> {
        let (tokens, columns) = input.dims2()?;
        if tokens < UNPACK_FROM {
            let output = self.weights.forward(input)?;
            return output.narrow(1, 0, self.rows)?.contiguous();
        }
        let input = input.t()?.contiguous()?;
        let numbers = Vec::from_iter(0..self.rows as u32);
        let bands = numbers.par_chunks((BAND_WEIGHTS / columns).next_multiple_of(8).max(8));
        let parts = bands.map(|band| self.rows(band)?.matmul(&input));
        Tensor::cat(&parts.collect::<Result<Vec<_>>>()?, 0)?
            .t()?
            .contiguous()
    }

    pub(super) fn rows(&self, numbers: &[u32]) -> Result<Tensor> {
        self.weights.embedding(&Tensor::new(numbers, &Device::Cpu)?)
    }
}
