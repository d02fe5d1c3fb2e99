//! Cox's proportional hazards. Each event is compared with every row that lasted as long.

use fearless_simd::dispatch;
use ndarray::ArrayView1;

use crate::math::{exp, ln};
use crate::{Labels, simd};

/// A row's time, and whether its event was seen then. The targets are a time and an event flag,
/// or one time that is negative where the row was censored.
pub fn survival(labels: &Labels<'_>, row: usize) -> (f64, bool) {
    let time = labels.targets[0][row];
    labels.targets.get(1).map_or((time.abs(), time > 0.0), |events| (time, events[row] > 0.0))
}

#[derive(Clone, Copy, Debug)]
struct Subject {
    row: u32,
    has_event: bool,
    /// Whether no later subject has the same time.
    ends_tie: bool,
    weight: f64,
}

/// The rows by descending time, so that each one's risk set is the rows up to the end of its tie.
#[derive(Debug)]
pub(crate) struct RiskSets(Vec<Subject>);

impl RiskSets {
    pub fn new(labels: &Labels<'_>, take_part: impl Fn(usize) -> bool) -> Self {
        let rows = labels.live_rows().filter(|&row| take_part(row));
        let mut by_time: Vec<(f64, u32)> =
            rows.map(|row| (-survival(labels, row).0, row as u32)).collect();
        radsort::sort_by_key(&mut by_time, |subject| subject.0);
        let heaviest = by_time.iter().map(|it| labels.weight(it.1 as usize)).fold(0.0, f64::max);
        let subject = |(position, &(time, row)): (usize, &(f64, u32))| Subject {
            row,
            has_event: survival(labels, row as usize).1,
            ends_tie: by_time.get(position + 1).is_none_or(|next| next.0 != time),
            weight: labels.weight(row as usize) / heaviest,
        };
        Self(by_time.iter().enumerate().map(subject).collect())
    }

    /// For each subject that ends a tie, the tie's weight of events and its risk set's hazard.
    /// The others get no events.
    fn ties(&self, hazards: &[f64]) -> Vec<(f64, f64)> {
        let (mut events, mut at_risk) = (0.0, 0.0);
        let tie = |(subject, hazard): (&Subject, &f64)| {
            at_risk += subject.weight * hazard;
            events += subject.weight * f64::from(subject.has_event);
            let ended = events * f64::from(subject.ends_tie);
            events -= ended;
            (ended, at_risk)
        };
        self.0.iter().zip(hazards).map(tie).collect()
    }

    /// Each row's gradient and Hessian, before its own weight.
    pub fn derivatives(&self, scores: ArrayView1<'_, f64>) -> (Vec<f64>, Vec<f64>) {
        let mut hazards: Vec<f64> =
            self.0.iter().map(|subject| scores[subject.row as usize]).collect();
        dispatch!(simd::level(), _ => for hazard in &mut hazards { *hazard = exp(*hazard) });
        let (mut gradients, mut hessians) = (vec![0.0; scores.len()], vec![0.0; scores.len()]);
        let (mut first, mut second) = (0.0, 0.0);
        let ties = self.ties(&hazards);
        for ((subject, hazard), (events, at_risk)) in self.0.iter().zip(&hazards).zip(ties).rev() {
            let inverse = 1.0 / at_risk;
            first += events * inverse;
            second += events * inverse * inverse;
            let row = subject.row as usize;
            gradients[row] = hazard * first - f64::from(subject.has_event);
            hessians[row] = (hazard * (first - subject.weight * hazard * second)).max(0.0);
        }
        (gradients, hessians)
    }

    /// Minus the partial log-likelihood of these hazard ratios, per event.
    pub fn loss(&self, ratios: ArrayView1<'_, f64>) -> f64 {
        let hazards: Vec<f64> = self.0.iter().map(|subject| ratios[subject.row as usize]).collect();
        // Risk sets are counted in rows of average weight, so that the weights' unit is moot.
        let mean_weight = self.0.iter().map(|it| it.weight).sum::<f64>() / self.0.len() as f64;
        let (mut loss, mut all_events) = (0.0, 0.0);
        for ((subject, &hazard), (events, at_risk)) in
            self.0.iter().zip(&hazards).zip(self.ties(&hazards))
        {
            loss += events * ln(at_risk / mean_weight)
                - f64::from(subject.has_event) * subject.weight * ln(hazard);
            all_events += events;
        }
        loss / all_events
    }
}
