//! First vectors for the items, from the log alone: random ones, averaged over neighbours a few
//! times. Unlike the leading factors of the log, they keep thousands of small clusters apart.

use sapwood_core::{Cancel, Result, threads};

use crate::draws::{Draw, signed};
use crate::sampler::in_blocks;
use crate::scorer::neighbours::Neighbours;
use crate::scorer::tower::BIAS;
use crate::vector::{Vector, WIDTH, combine};

/// Three passes were measurably worse than six, and twelve no better than ten.
const PASSES: usize = 10;
/// The neighbours that an average takes in.
const STRONGEST: usize = 64;
/// The covariance is measured on this many items, at most.
const COVARIANCE_SAMPLE: usize = 1 << 14;

/// A unit vector for each item, whose last element is 0.
pub(super) fn diffuse(neighbours: &Neighbours, seed: u64, cancel: &Cancel) -> Result<Vec<Vector>> {
    let (count, key) = (neighbours.starts.len() - 1, Draw::FirstVectors.key(seed));
    let mut vectors: Vec<Vector> = bytemuck::zeroed_vec(count);
    let mut averaged = bytemuck::zeroed_vec(count);
    for_each(&mut vectors, |item| {
        Vector::from_fn(|at| if at == BIAS { 0.0 } else { signed(key, item * WIDTH + at) }).unit()
    });
    for _ in 0..PASSES {
        cancel.check()?;
        for_each(&mut averaged, |item| {
            let list =
                |item: usize| neighbours.of(item.min(count - 1) as u32).iter().take(STRONGEST);
            list(item + 1).for_each(|next| vectors[next.item as usize].prefetch());
            let total: f32 = list(item).map(|it| it.overall()).sum();
            let terms = list(item).map(|it| (it.overall(), &vectors[it.item as usize]));
            combine(terms.chain([(total / 10.0 + 1e-6, &vectors[item])])).unit()
        });
        // Averaging alone would draw every vector toward the few largest clusters.
        let whitener = whitener(&averaged);
        for_each(&mut vectors, |item| combine(averaged[item].0.into_iter().zip(&whitener)).unit());
    }
    Ok(vectors)
}

fn for_each(vectors: &mut [Vector], value: impl Fn(usize) -> Vector + Sync) {
    in_blocks(bytemuck::cast_slice_mut(vectors), WIDTH, |item, vector: &mut [f32]| {
        vector.copy_from_slice(&value(item).0);
    });
}

/// The matrix that makes the elements of the vectors uncorrelated: the inverse of the Cholesky
/// factor of their second moments. A ridge keeps it from blowing up noise.
fn whitener(vectors: &[Vector]) -> Vec<Vector> {
    let sample: Vec<_> =
        vectors.iter().step_by(vectors.len().div_ceil(COVARIANCE_SAMPLE)).collect();
    let share = 1.0 / sample.len() as f32;
    let moments =
        threads::map(0..WIDTH, |row| combine(sample.iter().map(|&it| (it.0[row] * share, it))));
    let ridge = 1.0 / WIDTH as f64;
    let mut factor = [[0f64; WIDTH]; WIDTH];
    for row in 0..WIDTH {
        for column in 0..=row {
            let known: f64 = (0..column).map(|at| factor[row][at] * factor[column][at]).sum();
            let rest = f64::from(moments[row].0[column]) - known;
            factor[row][column] =
                if column == row { (rest + ridge).sqrt() } else { rest / factor[column][column] };
        }
    }
    let solve = |input: usize| {
        let mut solved = [0f64; WIDTH];
        for row in input..WIDTH {
            let known: f64 = (input..row).map(|at| factor[row][at] * solved[at]).sum();
            solved[row] = (f64::from(row == input) - known) / factor[row][row];
        }
        Vector(solved.map(|value| value as f32))
    };
    (0..WIDTH).map(solve).collect()
}
