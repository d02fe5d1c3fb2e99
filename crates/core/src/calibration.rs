//! Split conformal prediction: intervals that are as wide as unseen rows show they must be.

use ndarray::ArrayView2;

use crate::{Error, Labels, Result};

/// A calibration keeps at most this many margins, evenly spread by rank.
const MAX_MARGINS: usize = 1999;

/// How far the targets of rows that the model had not seen lay outside its predictions.
///
/// With several outputs, which are quantiles, the interval runs from the first to the last, and a
/// margin is negative where the target was inside.
#[derive(Clone, Debug, PartialEq)]
pub struct Calibration {
    margins: Vec<f64>,
}

impl Calibration {
    /// From `predictions` (rows by outputs) of rows with one target. Every row that has weight
    /// counts once, since coverage is a share of rows.
    pub fn new(predictions: ArrayView2<'_, f64>, labels: &Labels<'_>) -> Self {
        let last = predictions.ncols() - 1;
        let margin = |row: usize| {
            let target = labels.targets[0][row];
            (predictions[[row, 0]] - target).max(target - predictions[[row, last]])
        };
        let live = labels.live_rows();
        let mut margins: Vec<f64> = live.map(margin).collect();
        radsort::sort(&mut margins);
        if margins.len() > MAX_MARGINS {
            let rank = |kept: usize| (kept * (margins.len() + 1)).div_ceil(MAX_MARGINS + 1);
            margins = (1..=MAX_MARGINS).map(|kept| margins[rank(kept) - 1]).collect();
        }
        Self { margins }
    }

    /// From the [`Self::margins`] of another.
    pub fn from_margins(margins: Vec<f64>) -> Result<Self> {
        if margins.is_sorted() && margins.iter().all(|margin| margin.is_finite()) {
            Ok(Self { margins })
        } else {
            Err(Error::Model("the calibration is out of order or not finite".into()))
        }
    }

    /// The margins, ascending.
    pub fn margins(&self) -> &[f64] {
        &self.margins
    }

    /// The lower and upper end, for each row, of an interval that holds the target with at least
    /// the probability `coverage`.
    pub fn intervals(
        &self,
        predictions: ArrayView2<'_, f64>,
        coverage: f64,
    ) -> Result<Vec<[f64; 2]>> {
        let count = self.margins.len();
        let rank = (coverage * (count + 1) as f64 - 1e-9).ceil().max(1.0) as usize;
        let Some(&margin) = self.margins.get(rank - 1).filter(|_| coverage > 0.0) else {
            let most = count as f64 / (count + 1) as f64;
            let problem =
                format!("must be above 0 and, with {count} calibration rows, at most {most:.4}");
            return Err(Error::parameter("coverage", problem));
        };
        let interval = |row: ndarray::ArrayView1<'_, f64>| {
            let (low, high) = (row[0], row[row.len() - 1]);
            [(low - margin).min(low.midpoint(high)), (high + margin).max(low.midpoint(high))]
        };
        Ok(predictions.rows().into_iter().map(interval).collect())
    }
}
