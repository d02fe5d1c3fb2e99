//! Peers and a memory limit cannot change one bit of the model.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use ndarray::Axis;
use sapwood_boost::{Data, Fitted, Problem, Start};
use sapwood_core::site::{Memory, Peers, Site, attempt};
use sapwood_core::threads::Threads;
use sapwood_core::{Column, Error, Features, LevelSets, Result, Task};

use crate::repeatable::{MODES, SAMPLING};
use crate::support::*;

/// A peer that is a thread.
#[derive(Debug)]
struct Thread {
    position: usize,
    to: Vec<Sender<Vec<u8>>>,
    from: Mutex<Vec<Receiver<Vec<u8>>>>,
    sent: Arc<Mutex<Vec<usize>>>,
}

impl Peers for Thread {
    fn count(&self) -> usize {
        self.to.len()
    }

    fn position(&self) -> usize {
        self.position
    }

    fn exchange(&self, outgoing: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
        let lost = || Error::Peer("lost".into());
        self.sent.lock().unwrap()[self.position] += outgoing.concat().len();
        for (to, message) in self.to.iter().zip(outgoing) {
            to.send(message.to_vec()).map_err(|_| lost())?;
        }
        self.from.lock().unwrap().iter().map(|from| from.recv().map_err(|_| lost())).collect()
    }
}

/// Runs `work` at each of `count` peers. Also returns the bytes that each sent.
fn together<T: Send>(count: usize, work: impl Fn(usize, Site) -> T + Sync) -> (Vec<T>, Vec<usize>) {
    let sent = Arc::new(Mutex::new(vec![0; count]));
    let mut senders = vec![Vec::new(); count];
    let receivers: Vec<Vec<_>> = (0..count)
        .map(|_| {
            let open = |senders: &mut Vec<_>| {
                let (sender, receiver) = channel();
                senders.push(sender);
                receiver
            };
            senders.iter_mut().map(open).collect()
        })
        .collect();
    let results = std::thread::scope(|scope| {
        let start = |(position, (to, from))| {
            let peers = Thread { position, to, from: Mutex::new(from), sent: Arc::clone(&sent) };
            let (work, site) = (&work, Site::default().among(Some(Arc::new(peers))));
            scope.spawn(move || Threads::Exactly(1 + position % 2).install(|| work(position, site)))
        };
        let running: Vec<_> = senders.into_iter().zip(receivers).enumerate().map(start).collect();
        running.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    (results, sent.lock().unwrap().clone())
}

fn part(data: &Data<'_>, site: &Site, keep: impl Fn(usize) -> bool) -> Data<'static> {
    let rows: Vec<usize> = (0..data.features.rows()).filter(|&row| keep(row)).collect();
    let select = |column: &Column<'_>| match column {
        Column::F32(values) => Column::F32(values.select(Axis(0), &rows).into()),
        Column::F64(values) => Column::F64(values.select(Axis(0), &rows).into()),
        Column::I64(values) => Column::I64(values.select(Axis(0), &rows).into()),
        Column::Levels { codes, levels } => {
            Column::Levels { codes: codes.select(Axis(0), &rows).into(), levels: *levels }
        }
        Column::LevelSets(sets) => {
            let sets_of_rows = rows.iter().map(|&row| sets.row(row).to_vec());
            Column::LevelSets(LevelSets::new(sets_of_rows, sets.levels()))
        }
    };
    let columns = data.features.columns().iter().map(select).collect();
    let mut labels = data.labels.select(keep);
    labels.site = site.clone().numbered(Vec::from_iter(rows.iter().map(|&it| it as u32)).into());
    Data { features: Features::new(rows.len(), columns, None).unwrap(), labels }
}

fn dense_only(goal: Goal, rows: usize, seed: u64) -> Problem<'static> {
    let mut problem = mixed(goal, rows, 2, seed);
    problem.training = part(&problem.training, &Site::default(), |_| true);
    problem.training.labels.site = Site::default();
    problem
}

fn outcome(problem: &Problem<'_>, settings: &str) -> String {
    let Fitted { ensemble, history, calibration, params, .. } =
        try_fit(problem, settings, Start::Fresh).unwrap();
    assert!(!ensemble.trees.is_empty());
    format!("{ensemble:?} {history:?} {calibration:?} {params:?}")
}

/// Deals the rows out in uneven runs, or by group. The last of four peers gets none.
#[track_caller]
fn assert_same_among_peers(problem: &Problem<'_>, settings: &str, count: usize) {
    let (outcomes, _) = together(count, |position, site| {
        let own = |data: &Data<'_>| {
            let groups = data.labels.groups.as_ref().filter(|_| problem.task == Task::Ranking);
            let run = |row: usize| groups.map_or(row.isqrt(), |it| it[row] as usize);
            part(data, &site, |row| run(row) % count.min(3) == position)
        };
        let validation = problem.validation.iter().map(own).collect();
        outcome(
            &Problem { validation, ..Problem::new(problem.task, own(&problem.training)) },
            settings,
        )
    });
    let alone = outcome(problem, settings);
    assert!(outcomes.iter().all(|it| *it == alone), "{count} peers, {settings}");
}

#[test]
fn peers_grow_the_same_trees_in_every_mode() {
    let modes = ["", SAMPLING].into_iter().flat_map(|sampling| MODES.map(|it| (it, sampling)));
    for (case, (mode, sampling)) in modes.enumerate() {
        let (goal, strategy) = STRATEGIES[case % 7];
        let mut problem = dense_only(goal, 3000, 1);
        problem.validation.push(dense_only(goal, 500, 7).training);
        let settings = format!("n_estimators=3 max_depth=4 {strategy} {sampling} {mode}");
        assert_same_among_peers(&problem, &settings, 1 + case % 4);
    }
}

/// Peers sum every feature, where a lone process skips those that a split has closed.
#[test]
fn peers_grow_the_same_trees_under_interaction_constraints() {
    for (case, mode) in MODES.into_iter().enumerate() {
        let (goal, strategy) = STRATEGIES[case % 7];
        let groups = "interaction_constraints=0,1,8;1,4;4,0";
        let settings = format!("n_estimators=6 max_depth=5 {strategy} {mode} {groups}");
        assert_same_among_peers(&dense_only(goal, 3000, 1), &settings, 2);
    }
}

#[test]
fn peers_agree_on_every_loss_and_on_early_stopping() {
    let weights = Draws::new(1).many(9000, |it| it.below(4) as f64 * it.uniform());
    let mut problem = weighted(dense_only(REGRESSION, 9000, 1), weights);
    problem.training.labels.targets[0].to_mut().iter_mut().for_each(|it| *it = it.abs() + 0.1);
    for objective in ["squared_error", "absolute_error", "huber", "poisson", "gamma"] {
        assert_same_among_peers(&problem, &format!("objective={objective} learning_rate=1"), 4);
    }
    assert_same_among_peers(&problem, "quantile=0.1,0.9 n_estimators=3 max_depth=1", 3);

    let (mut classes, mut draws) = (dense_only(CLASSES, 2000, 1), Draws::new(2));
    assert_same_among_peers(&classes, "learning_rate=0.7 eval_metric=auc", 3);
    classes.training.labels.groups = Some(draws.many(2000, |it| it.below(150) as u32).into());
    classes.training.labels.times = Some(draws.many(2000, Draws::uniform).into());
    assert_same_among_peers(&classes, "learning_rate=0.7", 2);
    classes.task = Task::Ranking;
    assert_same_among_peers(&classes, "learning_rate=0.7", 4);
}

#[test]
fn peers_agree_where_samples_stand_for_the_table() {
    let problem = on_grid(BINARY, 280_000);
    assert_same_among_peers(&problem, "learning_rate=1 early_stopping_rounds=1 max_depth=2", 3);
}

#[test]
fn no_peer_sends_more_than_twice_the_histograms_however_many_there_are() {
    const LANES: usize = 100_000;
    let (sums, sent) = together(16, |position, site| {
        let mut lanes = Vec::from_iter((0..LANES).map(|lane| (lane * position) as i64));
        site.add(&mut lanes);
        lanes
    });
    assert!(sums.iter().all(|sums| sums.iter().zip(0..).all(|(&sum, lane)| sum == lane * 120)));
    assert!(sent.iter().all(|&bytes| bytes < 2 * 8 * LANES), "{sent:?}");
}

#[test]
fn a_lost_peer_is_an_error() {
    let (totals, _) =
        together(2, |position, site| (position == 0).then(|| attempt(|| site.total(1))));
    assert_eq!(totals[0], Some(Err(Error::Peer("lost".into()))));
}

#[test]
fn a_memory_limit_spills_and_changes_nothing() {
    let weights = Draws::new(1).many(30_000, |it| it.below(4) as f64);
    for (goal, strategy) in STRATEGIES {
        let mut problem = weighted(dense_only(goal, 30_000, 1), weights.clone());
        let settings = format!("n_estimators=2 max_leaves=12 subsample=0.8 {strategy}");
        let unlimited = outcome(&problem, &settings);
        let memory = Arc::new(Memory::new(1_000_000, std::env::temp_dir()).unwrap());
        problem.training.labels.site = Site::default().within(Some(Arc::clone(&memory)));
        assert!(outcome(&problem, &settings) == unlimited, "{goal:?} {strategy}");
        assert!(memory.spilled_bytes() > 1_000_000);
    }
}
