//! The matrix product.
//!
//! Each entry is one chain of multiply-adds in a fixed order, so it depends neither on the rows
//! beside it nor on the vector width. The matrices of a small network fit in L2 as they are, which
//! leaves nothing to gain from packing them.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use sapwood_core::simd::Level;

use crate::matrix::{LANES, Matrix};

/// The rows of a tile. With four vectors a row, its sums take 24 of AVX-512's 32 registers; with
/// one, 12 of AVX2's 16.
const TILE_ROWS: usize = 6;

/// `max(floor, left × right + bias)`, over the first `rows` rows and `depth` terms.
#[derive(Clone, Copy)]
pub(crate) struct Product<'a> {
    pub left: &'a Matrix,
    pub is_left_transposed: bool,
    pub right: &'a Matrix,
    /// Whether the row of `right` after the first `depth` is added to every row.
    pub has_bias: bool,
    pub is_rectified: bool,
    pub rows: usize,
    pub depth: usize,
}

impl<'a> Product<'a> {
    pub fn plain(left: &'a Matrix, right: &'a Matrix, rows: usize, depth: usize) -> Self {
        let [is_left_transposed, has_bias, is_rectified] = [false; 3];
        Self { left, is_left_transposed, right, has_bias, is_rectified, rows, depth }
    }

    pub fn write(&self, level: Level, into: &mut Matrix) {
        debug_assert_eq!(into.columns, self.right.columns);
        dispatch!(level, simd => multiply(simd, self, into.padded_mut()));
    }
}

#[simd]
fn multiply<S: Simd>(simd: S, product: &Product<'_>, into: &mut [f32]) {
    let (mut column, stride) = (0, product.right.stride());
    let widest = if S::f32s::LEN == LANES { 4 } else { 1 };
    while column < stride {
        column += match ((stride - column) / LANES).min(widest) {
            4 => panel::<S, 4>(simd, product, column, into),
            2 | 3 => panel::<S, 2>(simd, product, column, into),
            _ => panel::<S, 1>(simd, product, column, into),
        };
    }
}

/// Writes `VECTORS` vectors of every row, and returns the number of those columns.
#[inline(always)]
fn panel<S: Simd, const VECTORS: usize>(
    simd: S,
    product: &Product<'_>,
    column: usize,
    into: &mut [f32],
) -> usize {
    if product.rows < TILE_ROWS {
        for row in 0..product.rows {
            tile::<S, 1, VECTORS>(simd, product, row, column, into);
        }
    } else {
        for row in (0..product.rows).step_by(TILE_ROWS) {
            // The last tile overlaps the one before, and writes the same values again.
            let row = row.min(product.rows - TILE_ROWS);
            tile::<S, TILE_ROWS, VECTORS>(simd, product, row, column, into);
        }
    }
    VECTORS * LANES
}

/// Repeats the body for each index below a constant of at most 6.
///
/// A plain loop is not always unrolled in time for the compiler to keep a tile's sums in
/// registers, and storing them at every term halves the speed.
macro_rules! unrolled {
    ($index:ident < $count:expr, $body:block) => {
        const { assert!($count <= 6) };
        unrolled!($index < $count, $body, 0 1 2 3 4 5);
    };
    ($index:ident < $count:expr, $body:block, $($value:literal)*) => {$(
        let $index: usize = $value;
        if $index < $count $body
    )*};
}

#[inline(always)]
fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    product: &Product<'_>,
    row: usize,
    column: usize,
    into: &mut [f32],
) {
    let (left, left_stride, depth) = (product.left.padded(), product.left.stride(), product.depth);
    let (right, stride) = (product.right.padded(), product.right.stride());
    let zero = f32x16::splat(simd, 0.0);
    let mut first = [zero; VECTORS];
    if product.has_bias {
        first = load(simd, &right[depth * stride + column..]);
    }
    let mut sums = [first; ROWS];
    if product.is_left_transposed {
        let terms = left.chunks_exact(left_stride).zip(right.chunks_exact(stride));
        for (left, right) in terms.take(depth) {
            let (left, right) = (&left[row..row + ROWS], load(simd, &right[column..]));
            unrolled!(at < ROWS, {
                accumulate(&mut sums[at], f32x16::splat(simd, left[at]), right)
            });
        }
    } else {
        let mut lefts = [&left[..depth]; ROWS];
        unrolled!(at < ROWS, { lefts[at] = &left[(row + at) * left_stride..][..depth] });
        for (term, right) in (0..depth).zip(right.chunks_exact(stride)) {
            let right = load(simd, &right[column..]);
            unrolled!(at < ROWS, {
                accumulate(&mut sums[at], f32x16::splat(simd, lefts[at][term]), right);
            });
        }
    }
    let floor = f32x16::splat(simd, if product.is_rectified { 0.0 } else { f32::NEG_INFINITY });
    unrolled!(at < ROWS, {
        let target = &mut into[(row + at) * stride + column..][..VECTORS * LANES];
        unrolled!(vector < VECTORS, {
            let sum = sums[at][vector];
            sum.simd_le(floor)
                .select(floor, sum)
                .store_slice(&mut target[vector * LANES..][..LANES]);
        });
    });
}

#[inline(always)]
fn load<S: Simd, const VECTORS: usize>(simd: S, values: &[f32]) -> [f32x16<S>; VECTORS] {
    let (mut vectors, values) = ([f32x16::splat(simd, 0.0); VECTORS], &values[..VECTORS * LANES]);
    unrolled!(at < VECTORS, {
        vectors[at] = f32x16::from_slice(simd, &values[at * LANES..][..LANES]);
    });
    vectors
}

#[inline(always)]
fn accumulate<S: Simd, const VECTORS: usize>(
    sums: &mut [f32x16<S>; VECTORS],
    factor: f32x16<S>,
    right: [f32x16<S>; VECTORS],
) {
    unrolled!(at < VECTORS, { sums[at] = factor.mul_add(right[at], sums[at]) });
}
