use crate::math::{exp, exp_each, sigmoid};

/// How raw scores become predictions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// The score is the prediction.
    Identity,
    /// Each output is the log-odds of a probability.
    Logistic,
    /// The outputs are the log-probabilities of the classes, up to a constant.
    Softmax,
    /// The score is the logarithm of the prediction.
    Log,
    /// The outputs are ascending quantiles. A row's are sorted, so that they never cross.
    Sorted,
}

impl Link {
    /// Turns the scores of `N` rows, one array an output, into predictions.
    ///
    /// A row's result does not depend on `N` or on its neighbours.
    #[inline(always)]
    pub fn apply<const N: usize>(self, outputs: &mut [[f64; N]]) {
        match self {
            Self::Identity => {}
            Self::Logistic => {
                for score in outputs.as_flattened_mut() {
                    *score = sigmoid(*score);
                }
            }
            Self::Log => {
                for score in outputs.as_flattened_mut() {
                    *score = exp(*score);
                }
            }
            Self::Softmax => softmax(outputs, exp_each),
            Self::Sorted => sort(outputs),
        }
    }

    /// [`Self::apply`] for scores that are stored row by row.
    #[inline(always)]
    pub fn apply_to_rows(self, scores: &mut [f64], outputs: usize) {
        const ROWS: usize = 16;
        if !matches!(self, Self::Softmax | Self::Sorted) || scores.len() == outputs {
            return self.apply::<1>(scores.as_chunks_mut().0);
        }
        let mut columns = vec![[0.0; ROWS]; outputs];
        for rows in scores.chunks_mut(ROWS * outputs) {
            for (row, scores) in rows.chunks_exact(outputs).enumerate() {
                columns.iter_mut().zip(scores).for_each(|(column, &score)| column[row] = score);
            }
            self.apply(&mut columns);
            for (row, scores) in rows.chunks_exact_mut(outputs).enumerate() {
                columns.iter().zip(scores).for_each(|(column, score)| *score = column[row]);
            }
        }
    }
}

/// An insertion sort without branches, of all rows at once.
#[inline(always)]
fn sort<const N: usize>(outputs: &mut [[f64; N]]) {
    for end in 1..outputs.len() {
        for upper in (1..=end).rev() {
            let (below, above) = outputs.split_at_mut(upper);
            for (a, b) in below[upper - 1].iter_mut().zip(&mut above[0]) {
                (*a, *b) = if *b < *a { (*b, *a) } else { (*a, *b) };
            }
        }
    }
}

#[inline(always)]
pub(crate) fn softmax<const N: usize>(outputs: &mut [[f64; N]], exp_each: impl Fn(&mut [f64; N])) {
    let (mut highest, mut total) = ([f64::NEG_INFINITY; N], [0.0; N]);
    for scores in &*outputs {
        for row in 0..N {
            highest[row] = if scores[row] > highest[row] { scores[row] } else { highest[row] };
        }
    }
    for scores in &mut *outputs {
        for row in 0..N {
            scores[row] -= highest[row];
        }
        exp_each(scores);
        for row in 0..N {
            total[row] += scores[row];
        }
    }
    for sum in &mut total {
        *sum = 1.0 / *sum;
    }
    for scores in outputs {
        for row in 0..N {
            scores[row] *= total[row];
        }
    }
}
