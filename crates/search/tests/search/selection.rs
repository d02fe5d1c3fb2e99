//! AdaNet's rules of selection, and its worked examples 1 and 5 to 8.

use std::sync::Arc;

use sapwood_core::Result;
use sapwood_search::{
    All, Contest, Ensembler, Grow, Mean, Proposal, Solo, Strategy, moving_average, proposals,
    select,
};

use crate::support::assert_near;

const NAN: f64 = f64::NAN;
const LATER: Contest = Contest {
    ensembles: 0,
    has_previous: true,
    force_grow: false,
    is_maximised: false,
    replayed: None,
};
const FORCED: Contest = Contest { force_grow: true, ..LATER };

fn by_scores(contest: Contest, scores: &[f64]) -> Result<usize> {
    select(Contest { ensembles: scores.len(), ..contest }, |index| Ok(scores[index]))
}

fn without_scores(contest: Contest, ensembles: usize) -> Result<usize> {
    select(Contest { ensembles, ..contest }, |_| panic!("no score is needed"))
}

#[test]
fn example_1_the_moving_average_is_debiased() {
    let losses = [1.0, 0.5, 0.25];
    let averages = |decay| (1..=3).map(move |steps| moving_average(&losses[..steps], decay));
    assert_near(averages(0.999), &[1.0, 0.749_875, 0.583_083], 1e-6);
    assert_near(averages(0.9), &[1.0, 0.736_842, 0.557_196], 1e-6);
    assert_eq!(moving_average(&[], 0.9), 0.0);
}

#[test]
fn example_5_the_previous_ensemble_is_listed_first() {
    let strategies: [Arc<dyn Strategy>; 3] = [Arc::new(Grow), Arc::new(Solo), Arc::new(All)];
    let ensemblers: [Arc<dyn Ensembler>; 1] = [Arc::new(Mean)];
    let (previous, candidates) = (["old".into()], ["a".into(), "b".into()]);
    let listed = proposals(Some(&previous), &candidates, &strategies, &ensemblers).unwrap();
    let described = listed.iter().map(|proposal| match proposal {
        Proposal::Previous => "previous".into(),
        Proposal::New(group, _) => format!("{} {:?} {:?}", group.name, group.kept, group.new),
    });
    let expected = [
        "previous",
        "a_grow [0] [0]",
        "b_grow [0] [1]",
        "a_solo [] [0]",
        "b_solo [] [1]",
        "all [0] [0, 1]",
    ];
    assert_eq!(described.collect::<Vec<String>>(), expected);
    assert_eq!(proposals(None, &candidates, &strategies, &ensemblers).unwrap().len(), 5);
    assert!(proposals(None, &["a".into(), "a".into()], &strategies, &ensemblers).is_err());
    assert!(proposals(None, &[], &strategies, &ensemblers).is_err());
}

#[test]
fn example_6_ties_go_to_the_previous_ensemble() {
    let scores = [0.30, 0.30, 0.35];
    assert_eq!(by_scores(LATER, &scores), Ok(0));
    assert_eq!(by_scores(FORCED, &scores), Ok(1));
    assert_eq!(by_scores(Contest { is_maximised: true, ..LATER }, &scores), Ok(2));
}

#[test]
fn example_7_nan_is_skipped() {
    assert_eq!(by_scores(LATER, &[0.4, NAN, 0.3]), Ok(2));
    assert_eq!(by_scores(LATER, &[0.4, NAN]), Ok(0));
    assert_eq!(by_scores(FORCED, &[0.4, NAN]), Ok(1));
    assert!(by_scores(FORCED, &[0.4, NAN, NAN]).is_err());
}

#[test]
fn example_8_selection_resumes_after_the_replay() {
    let (replay, scores) = ([1, 0], [0.1, 0.3, 0.2]);
    let chosen = [0, 1, 2].map(|iteration| {
        let replayed = replay.get(iteration).copied();
        by_scores(Contest { replayed, has_previous: iteration > 0, ..FORCED }, &scores).unwrap()
    });
    assert_eq!(chosen, [1, 0, 2]);
}

#[test]
fn row_1_the_replay_comes_first() {
    assert_eq!(without_scores(Contest { replayed: Some(0), ..FORCED }, 3), Ok(0));
    assert_eq!(without_scores(Contest { replayed: Some(7), ..LATER }, 1), Ok(7));
}

#[test]
fn row_2_a_lone_ensemble_wins() {
    assert_eq!(without_scores(Contest::default(), 1), Ok(0));
    assert_eq!(without_scores(FORCED, 1), Ok(0));
}

#[test]
fn row_3_forced_growth_takes_the_only_new_ensemble() {
    assert_eq!(without_scores(FORCED, 2), Ok(1));
}

#[test]
fn row_4_forced_growth_takes_the_best_new_ensemble() {
    assert_eq!(by_scores(FORCED, &[0.1, 0.5, 0.4]), Ok(2));
    assert_eq!(by_scores(Contest { has_previous: false, ..FORCED }, &[0.1, 0.5]), Ok(0));
}

#[test]
fn row_5_the_best_of_all_wins() {
    assert_eq!(by_scores(LATER, &[0.1, 0.5, 0.4]), Ok(0));
    assert_eq!(by_scores(LATER, &[0.5, 0.2, 0.2]), Ok(1));
    assert_eq!(by_scores(Contest { is_maximised: true, ..LATER }, &[NAN, 0.2, 0.7]), Ok(2));
    assert!(by_scores(LATER, &[NAN, NAN]).is_err());
}
