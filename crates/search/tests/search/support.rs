use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ndarray::{Array1, Array2};
use sapwood_boost::{Data, Params, Problem};
use sapwood_core::random::{Key, Purpose};
use sapwood_core::{Cancel, Column, Error, Features, Labels, Result, Task};
use sapwood_search::{
    Candidate, External, Fold, Found, Ground, Job, Kind, Method, Pool, Recipe, State, Term, Trained,
};

pub const ROWS: usize = 600;

/// A number from -1 to 1 for each row.
pub fn noise(seed: u64) -> Vec<f64> {
    let key = Key::new(seed, Purpose::RowSample);
    (0..ROWS as u64).map(|row| 2.0 * key.uniform(row) - 1.0).collect()
}

/// Three features, which are the noise of seeds 0 to 2, and three folds.
pub fn ground(task: Task, target: impl Fn(f64, f64, f64) -> f64) -> Ground<'static> {
    let [a, b, c] = [0, 1, 2].map(noise);
    let targets: Vec<f64> = (0..ROWS).map(|row| target(a[row], b[row], c[row])).collect();
    let columns = [a, b, c].map(|values| Column::F64(Array1::from(values).into()));
    let features = Features::new(ROWS, columns.into(), None).unwrap();
    let problem = Problem::new(task, Data { features, labels: Labels::new(targets) });
    let fold = |fold| Fold {
        held_out: (0..ROWS).map(|row| row % 3 == fold).collect(),
        own_features: Vec::new(),
    };
    Ground::new(problem, &Params::default(), (0..3).map(fold).collect(), Cancel::default()).unwrap()
}

/// The target is the sum of the first two features.
pub fn sum_ground() -> Ground<'static> {
    ground(Task::Regression, |a, b, _| a + b)
}

/// A candidate whose scores are given, and that counts its trainings. Without scores, it fails.
#[derive(Debug)]
pub struct Given {
    name: &'static str,
    scores: Vec<f64>,
    trainings: AtomicUsize,
}

impl Given {
    pub fn new(name: &'static str, scores: Vec<f64>) -> Arc<Self> {
        Arc::new(Self { name, scores, trainings: AtomicUsize::new(0) })
    }

    pub fn trainings(&self) -> usize {
        self.trainings.load(Ordering::Relaxed)
    }
}

#[derive(Debug)]
struct Scores(Array2<f64>);

impl External for Scores {
    fn training_scores(&self) -> Result<Array2<f64>> {
        Ok(self.0.clone())
    }
}

impl Candidate for Given {
    fn recipe(&self) -> Recipe {
        Recipe::new(Kind::Custom).named(self.name)
    }

    fn train(&self, ground: &Ground<'_>, job: &Job) -> Result<Trained> {
        self.trainings.fetch_add(1, Ordering::Relaxed);
        let all = Array2::from_shape_vec((ROWS, 1), self.scores.clone())
            .map_err(|_| Error::Data("it broke".into()))?;
        let fold = |fold| {
            (Term::External(Arc::new(Scores(all.clone()))), ground.held_out_part(fold, &all))
        };
        Ok(Trained::new(job.recipe.clone(), job.folds(ground).into_iter().map(fold).collect(), 0.1))
    }
}

pub fn pooled<C: Candidate + 'static>(pool: &[&Arc<C>], iterations: usize) -> Method {
    let pool = pool.iter().map(|&candidate| Arc::clone(candidate) as Arc<dyn Candidate>);
    Method {
        generator: Arc::new(Pool(pool.collect())),
        max_iterations: Some(iterations),
        ..Method::default()
    }
}

pub fn run(method: &Method, ground: &Ground<'_>) -> Result<Found> {
    method.run(ground, State::default(), &mut |_| ControlFlow::Continue(()))
}

pub fn indices(found: &Found) -> Vec<usize> {
    found.replay.iter().map(|entry| entry.index()).collect()
}

pub fn members(found: &Found) -> Vec<&str> {
    found.reports.iter().filter(|it| it.weight != 0.0).map(|it| it.name.as_str()).collect()
}

#[track_caller]
pub fn assert_near(values: impl IntoIterator<Item = f64>, expected: &[f64], tolerance: f64) {
    let values: Vec<f64> = values.into_iter().collect();
    let is_near = |(value, expected): (&f64, &f64)| (value - expected).abs() <= tolerance;
    let agree = values.len() == expected.len() && values.iter().zip(expected).all(is_near);
    assert!(agree, "{values:?} against {expected:?}");
}
