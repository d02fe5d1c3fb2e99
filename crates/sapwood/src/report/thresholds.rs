//! What each threshold on the probability of one class or label finds.

use ndarray::Axis;
use sapwood_core::Labels;
use sapwood_core::metric::Metric;

use super::rows::Rows;

/// The most points that a curve keeps for each of its two axes.
const POINTS: f64 = 500.0;

/// The weight of the rows at or above a threshold.
#[derive(Clone, Copy)]
struct Above {
    threshold: f64,
    positives: f64,
    negatives: f64,
}

/// One output against all the rest.
pub(super) struct Sweep {
    /// By descending threshold. The last has all the rows.
    steps: Vec<Above>,
    pub auc: f64,
    pub average_precision: f64,
}

impl Rows<'_> {
    /// Whether the class or label of an output is the row's.
    pub fn is_positive(&self, row: usize, output: usize) -> bool {
        match &self.labels().targets[..] {
            [classes] if self.predictions.ncols() > 1 => classes[row] == output as f64,
            flags => flags[output][row] > 0.5,
        }
    }
}

impl Sweep {
    pub fn new(rows: &Rows<'_>, output: usize) -> Self {
        let truths = (0..rows.count()).map(|row| f64::from(rows.is_positive(row, output)));
        let weights = rows.labels().view().weights;
        let labels = Labels { weights, ..Labels::new(Vec::from_iter(truths)) };
        let probabilities = rows.predictions.column(output);
        let [auc, average_precision] = [Metric::Auc, Metric::AveragePrecision]
            .map(|metric| metric.evaluate(probabilities.insert_axis(Axis(1)), &labels));

        let mut steps: Vec<Above> = Vec::from_iter((0..rows.count()).map(|row| {
            let (weight, truth) = (rows.weight(row), labels.targets[0][row]);
            let (positives, negatives) = (weight * truth, weight * (1.0 - truth));
            Above { threshold: probabilities[row], positives, negatives }
        }));
        steps.sort_unstable_by(|a, b| a.threshold.total_cmp(&b.threshold).reverse());
        for at in 1..steps.len() {
            steps[at].positives += steps[at - 1].positives;
            steps[at].negatives += steps[at - 1].negatives;
        }
        let all = steps[steps.len() - 1];
        let cell = |it: &Above| {
            let shares = [it.positives / all.positives, it.negatives / all.negatives, it.threshold];
            shares.map(|share| (share * POINTS) as u32)
        };
        let ties: Vec<Above> =
            steps.chunk_by(|a, b| a.threshold == b.threshold).map(|it| it[it.len() - 1]).collect();
        let steps = ties.chunk_by(|a, b| cell(a) == cell(b)).map(|it| it[it.len() - 1]).collect();
        Self { steps, auc, average_precision }
    }

    fn all(&self) -> Above {
        self.steps[self.steps.len() - 1]
    }

    /// The share of the weight that is positive.
    pub fn prevalence(&self) -> f64 {
        self.all().positives / (self.all().positives + self.all().negatives)
    }

    /// False and true positive rates.
    pub fn roc(&self) -> impl Iterator<Item = [f64; 2]> {
        let all = self.all();
        let rates = move |it: &Above| [it.negatives / all.negatives, it.positives / all.positives];
        [[0.0, 0.0]].into_iter().chain(self.steps.iter().map(rates))
    }

    /// Each threshold with its recall and its precision.
    pub fn decisions(&self) -> impl Iterator<Item = [f64; 3]> + Clone {
        self.steps.iter().map(|it| {
            let precision = it.positives / (it.positives + it.negatives);
            [it.threshold, it.positives / self.all().positives, precision]
        })
    }

    /// Recall and precision, in the steps whose area is the average precision.
    pub fn precision_recall(&self) -> impl Iterator<Item = [f64; 2]> {
        let before = [0.0].into_iter().chain(self.decisions().map(|[_, recall, _]| recall));
        let step = |(before, [_, recall, precision]): (f64, [f64; 3])| {
            [[before, precision], [recall, precision]]
        };
        before.zip(self.decisions()).flat_map(step)
    }
}
