//! The grower on given statistics. A numbered example is a worked example of TensorFlow Boosted
//! Trees' behaviour.

use std::sync::Arc;

use sapwood_core::{Error, Result, Task};

use super::bins::binned;
use super::support::*;
use crate::Stepped;
use crate::bins::{Left, Test};
use crate::grower::Grower;
use crate::histogram::Sums;
use crate::plan::Plan;
use crate::protocol::{Answer, Finding, Path, Query, Shard, Stamped, Step, Work};
use crate::split::Candidate;

/// A shard that answers from a script.
#[derive(Default)]
struct Scripted {
    totals: Vec<[f64; 2]>,
    /// Each node's Newton step and the gain of its best split, by path from 1.
    nodes: Vec<(f64, f64)>,
    /// Added to the stamp of each answer that a query gets, in order. Empty for one timely answer.
    lags: Vec<i64>,
}

impl Scripted {
    fn finding(&self, path: Path, examined: bool) -> Finding {
        let (step, gain) = self.nodes[path.0 as usize - 1];
        let test = Test { feature: 0, left: Left::UpTo(1), missing_left: false };
        let candidate = Candidate { test, gain: Some(gain), children: [Sums::new(), Sums::new()] };
        let step = smallvec::smallvec![step];
        Finding {
            rows: 1,
            step,
            examined,
            candidate: examined.then_some(candidate),
            children: None,
        }
    }

    fn answer(&self, query: &Query) -> Answer {
        let Query::Grow { trees, .. } = query else { return Answer::Totals(self.totals.clone()) };
        Answer::Findings(vec![match &trees[0].work {
            Work::Examine(places) => places.iter().map(|it| self.finding(it.path, true)).collect(),
            Work::Split(orders) => orders
                .iter()
                .flat_map(|it| it.0.path.children())
                .map(|path| self.finding(path, false))
                .collect(),
        }])
    }
}

impl Shard for Scripted {
    fn apply(&mut self, _: Step) {}

    fn ask(&mut self, stamp: u64, query: Query) -> Result<Vec<Stamped>> {
        let stamped = |&lag: &i64| Stamped {
            stamp: stamp.wrapping_add_signed(lag),
            answer: if lag == 0 {
                self.answer(&query)
            } else {
                Answer::Totals(vec![[9.0, 1.0]; 2])
            },
        };
        Ok(if self.lags.is_empty() { &[0][..] } else { &self.lags }.iter().map(stamped).collect())
    }
}

/// For a regression whose targets span 1.
fn grower(outputs: usize, settings: &str) -> Grower {
    let problem =
        problem(Task::Regression, dense(&[vec![0.0, 1.0]]), vec![vec![0.0, 1.0]; outputs]);
    let plan = Arc::new(Plan::new(&problem, &params(settings), |_, _| ()).unwrap());
    Grower::new(&plan, &binned(&problem, "").layout, 1)
}

#[test]
fn example_6_centring() {
    let mut grower = grower(2, "");
    for (totals, bias, done) in [
        ([[0.4, 2.0], [-0.3, 1.0]], [-0.2, 0.3], false),
        ([[0.06, 0.5], [0.01, 0.5]], [-0.32, 0.28], false),
        ([[1e-7, 0.5], [-3e-5, 0.0]], [-0.32, 0.28], true),
    ] {
        let mut shard = Scripted { totals: totals.into(), ..Scripted::default() };
        assert_eq!(grower.centre(&mut shard), Ok(Stepped::Centred { done }));
        assert_near(&grower.ensemble.bias, &bias);
        assert_eq!(counters(grower.stats()), [done.into(), 1, 1, 1, 1, 1]);
    }
}

#[test]
fn example_8_a_layer_adds_to_its_parents() {
    let mut grower = grower(1, "center_bias=false layer_by_layer=true max_depth=3");
    let steps = [0.0, 7.143, -4.375, -6.0, 1.65, -1.5, 2.3];
    let mut shard = Scripted { nodes: steps.map(|step| (step, 1.0)).into(), ..Scripted::default() };
    for _ in 0..2 {
        assert_eq!(grower.grow(&mut shard, None), Ok(Stepped::Grew { round_ended: false }));
    }
    assert_near(&grower.ensemble_so_far().trees[0].values[3..], &[1.143, 8.793, -5.875, -2.075]);
    assert_eq!(counters(grower.stats()), [0, 2, 1, 2, 1, 2]);
}

#[test]
fn example_9_post_pruning() {
    // The example's gains are net of the cost of a split, here 1.
    let pruned = |root_step: f64, gains: [f64; 3]| {
        let mut grower = grower(1, "center_bias=false pruning=post max_depth=2 min_split_gain=1");
        let steps = [root_step].into_iter().chain((2..8).map(f64::from));
        let nodes = steps.zip(gains.map(|gain| gain + 1.0).into_iter().cycle());
        let mut shard = Scripted { nodes: nodes.collect(), ..Scripted::default() };
        grower.grow(&mut shard, None).unwrap();
        assert_eq!(grower.grow(&mut shard, None), Ok(Stepped::Grew { round_ended: true }));
        (counters(grower.stats()), grower.ensemble)
    };
    let (stats, ensemble) = pruned(1.0, [-0.2, -0.2, 0.5]);
    assert_eq!(stats, [1, 2, 1, 2, 1, 2]);
    assert_eq!(ensemble.trees[0].values, [1.0, 2.0, 3.0, 6.0, 7.0]);
    assert_eq!(ensemble.validate(|_| None), Ok(()));

    let (stats, ensemble) = pruned(0.0, [-0.62, -0.2, -0.5]);
    assert_eq!((stats, ensemble.trees.len()), ([0, 0, 0, 0, 1, 2], 0));

    // Unlike the original, a root that still has a step to take stays.
    assert_eq!(pruned(1.0, [-0.62, -0.2, -0.5]).1.trees[0].values, [1.0]);
}

#[test]
fn late_answers_are_dropped_and_counted() {
    let run = |lags: Vec<i64>| {
        let mut grower = grower(1, "max_depth=1");
        let mut shard =
            Scripted { totals: vec![[1.0, 2.0]], nodes: vec![(1.0, 1.0); 3], lags: Vec::new() };
        (0..2).for_each(|_| assert!(grower.centre(&mut shard).is_ok()));
        shard.lags = lags;
        grower.centre(&mut shard).unwrap();
        grower.grow(&mut shard, None).unwrap();
        (grower.ensemble, grower.stale_answers)
    };
    // Centring asks once and growing twice.
    assert_eq!(run(vec![-1, 0, -2]), (run(vec![0]).0, 6));
}

#[test]
fn late_answers_alone_change_nothing() {
    let mut grower = grower(1, "");
    let mut shard = Scripted { totals: vec![[1.0, 2.0]], ..Scripted::default() };
    grower.centre(&mut shard).unwrap();
    shard.lags = vec![-1];
    let before = (grower.ensemble.clone(), grower.stamp, grower.stats());
    assert_eq!(grower.centre(&mut shard), Err(Error::StaleStamp { given: 0, current: 1 }));
    assert_eq!((grower.ensemble.clone(), grower.stamp, grower.stats()), before);
    assert_eq!(grower.stale_answers, 1);
}
