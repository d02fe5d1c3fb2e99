//! How far training has come, and the learning rate there.

use std::time::Instant;

/// The steps between two looks at the clock.
const STEPS_A_LOOK: usize = 8;

pub(super) struct Schedule {
    /// The steps taken.
    pub steps: usize,
    /// The steps after which the rate is zero.
    pub planned: usize,
    wanted: usize,
    /// From 0 to 1.
    progress: f64,
    started: Instant,
    deadline: Option<Instant>,
    /// The time to keep for scoring the held-out rows, in steps.
    reserve: f64,
    pub is_cut_short: bool,
}

impl Schedule {
    pub fn new(wanted: usize, deadline: Option<Instant>, reserve: f64) -> Self {
        let (started, is_cut_short) = (Instant::now(), false);
        Self {
            steps: 0,
            planned: wanted,
            wanted,
            progress: 0.0,
            started,
            deadline,
            reserve,
            is_cut_short,
        }
    }

    /// Counts a step and gives its share of the highest rate, unless the schedule has ended.
    pub fn advance(&mut self) -> Option<f64> {
        if let Some(deadline) = self.deadline.filter(|_| self.steps.is_multiple_of(STEPS_A_LOOK)) {
            self.plan(deadline);
        }
        if self.is_over() {
            return None;
        }
        let warmth = (self.steps + 1) as f64 / (self.planned as f64 / 25.0).clamp(1.0, 200.0);
        let share = warmth.min(1.0) * (1.0 - self.progress);
        self.progress += (1.0 - self.progress) / (self.planned - self.steps) as f64;
        self.steps += 1;
        Some(share)
    }

    pub fn is_over(&self) -> bool {
        self.steps >= self.planned
    }

    /// Ends the schedule by the deadline, so that a fit that runs out of time still anneals.
    fn plan(&mut self, deadline: Instant) {
        let now = Instant::now();
        let left = deadline.saturating_duration_since(now).as_secs_f64();
        let spent = (now - self.started).as_secs_f64();
        let affordable = match left {
            0.0 => 0.0,
            // The first steps are slow, and say little of the pace.
            _ if self.steps == 0 || 20.0 * spent < left => f64::INFINITY,
            _ => left * self.steps as f64 / spent - self.reserve,
        };
        self.planned = self.wanted.min(self.steps.saturating_add(affordable as usize));
        self.is_cut_short |= self.planned < self.wanted;
    }
}
