//! Single-precision matrices whose rows start on cache lines.

use bytemuck::{Pod, Zeroable};

/// The floats of a cache line, and of the widest vector.
pub(crate) const LANES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([f32; LANES]);

/// Stored by rows. Each is padded with zeros to whole lines, so that kernels need no remainder.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Matrix {
    lines: Vec<Line>,
    pub rows: usize,
    pub columns: usize,
}

impl Matrix {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { lines: vec![Line::zeroed(); rows * columns.div_ceil(LANES)], rows, columns }
    }

    pub fn from_fn(rows: usize, columns: usize, value: impl Fn(usize, usize) -> f32) -> Self {
        let mut matrix = Self::zeros(rows, columns);
        for row in 0..rows {
            matrix.row_mut(row).iter_mut().enumerate().for_each(|(at, it)| *it = value(row, at));
        }
        matrix
    }

    /// The floats from one row to the next.
    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.columns.next_multiple_of(LANES)
    }

    #[inline(always)]
    pub fn padded(&self) -> &[f32] {
        bytemuck::cast_slice(&self.lines)
    }

    #[inline(always)]
    pub fn padded_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.lines)
    }

    /// The first `rows` rows, with their padding.
    #[inline(always)]
    pub fn top_mut(&mut self, rows: usize) -> &mut [f32] {
        let length = rows * self.stride();
        &mut self.padded_mut()[..length]
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f32] {
        &self.padded()[row * self.stride()..][..self.columns]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        let (start, columns) = (row * self.stride(), self.columns);
        &mut self.padded_mut()[start..][..columns]
    }

    /// Becomes the transpose of as many of `other`'s rows as it has columns.
    #[inline(always)]
    pub fn transpose_from(&mut self, other: &Self) {
        let (rows, columns, lines) = (self.rows, self.columns, self.stride() / LANES);
        let (source, stride) = (other.padded(), other.stride());
        for (line, first) in (0..columns).step_by(LANES).enumerate() {
            let sources: [&[f32]; LANES] = std::array::from_fn(|lane| {
                &source[(first + lane).min(columns - 1) * stride..][..rows]
            });
            for (row, target) in self.lines.chunks_exact_mut(lines).enumerate().take(rows) {
                target[line].0.iter_mut().zip(&sources).for_each(|(it, source)| *it = source[row]);
            }
        }
        if columns % LANES > 0 {
            for target in self.lines.chunks_exact_mut(lines) {
                target[lines - 1].0[columns % LANES..].fill(0.0);
            }
        }
    }
}

/// `target += factor * source`.
#[inline(always)]
pub(crate) fn add_scaled(target: &mut [f32], factor: f32, source: &[f32]) {
    target.iter_mut().zip(source).for_each(|(target, source)| *target += factor * source);
}
