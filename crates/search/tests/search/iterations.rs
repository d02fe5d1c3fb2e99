//! The loop: what it trains, what it keeps and how it ends.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use sapwood_boost::Ending;
use sapwood_core::Error;
use sapwood_core::metric::Metric;
use sapwood_search::{
    Budget, Evaluator, Group, Grow, Mean, Method, ReplayEntry, Solo, State, Strategy,
};

use crate::support::{Given, ROWS, assert_near, indices, members, noise, pooled, run, sum_ground};

/// Two candidates that each know one part of the target, the second of them less well.
fn halves() -> [Arc<Given>; 2] {
    let blurred = noise(1).iter().zip(noise(9)).map(|(part, blur)| part + 0.5 * blur).collect();
    [Given::new("a", noise(0)), Given::new("b", blurred)]
}

fn growing(method: Method) -> Method {
    Method { strategies: vec![Arc::new(Grow)], ..method }
}

#[test]
fn growth_adds_one_member_at_a_time_and_records_a_win_of_the_previous_ensemble() {
    let [a, b] = halves();
    let found = run(&growing(pooled(&[&a, &b], 4)), &sum_ground()).unwrap();
    assert_eq!((indices(&found), members(&found)), (vec![0, 2, 0, 0], vec!["t0_a", "t1_b"]));
    assert_eq!((a.trainings(), found.ending), (4, Ending::Completed));
    assert!(found.history[1] < found.history[0] && found.history[3] == found.history[1]);
}

#[test]
fn forced_growth_with_the_mean_keeps_every_member() {
    let a = Given::new("a", noise(0));
    let method = Method { ensemblers: vec![Arc::new(Mean)], ..pooled(&[&a], 3) };
    assert_eq!(members(&run(&method, &sum_ground()).unwrap()), ["t0_a"]);
    let forced = run(&Method { force_grow: true, ..method }, &sum_ground()).unwrap();
    assert_near(forced.reports.iter().map(|report| report.weight), &[1.0 / 3.0; 3], 1e-12);
}

#[test]
fn a_member_of_weight_zero_is_left_out() {
    let (useful, harmful) =
        (Given::new("a", noise(0)), Given::new("b", noise(1).iter().map(|it| -it).collect()));
    let found = run(&pooled(&[&useful, &harmful], 1), &sum_ground()).unwrap();
    assert!(found.external.iter().all(|member| member.name == "t0_a"));
    assert!(found.reports[0].was_chosen && !found.reports[1].was_chosen);
}

#[test]
fn the_evaluator_goes_by_its_metric_in_that_direction() {
    let [a, b] = halves();
    let solo = Method { strategies: vec![Arc::new(Solo)], ..pooled(&[&b, &a], 1) };
    for metric in [Metric::Mae, Metric::R2] {
        let evaluator = Evaluator::Metric(Arc::new(metric.clone()));
        let found = run(&Method { evaluator, ..solo.clone() }, &sum_ground()).unwrap();
        assert_eq!((members(&found), found.metric.clone()), (vec!["t0_a"], metric.name()));
    }
}

#[test]
fn candidates_that_fail_or_diverge_are_reported_and_skipped() {
    let (broken, diverged) = (Given::new("x", Vec::new()), Given::new("y", vec![f64::NAN; ROWS]));
    let [a, _] = halves();
    for method in
        [pooled(&[&broken, &diverged, &a], 2), growing(pooled(&[&broken, &diverged, &a], 2))]
    {
        let found = run(&method, &sum_ground()).unwrap();
        assert_eq!(members(&found), ["t0_a"]);
        assert_eq!(found.reports[0].failure.as_deref(), Some("it broke"));
        assert!(found.reports[1].failure.as_ref().unwrap().contains("diverged"));
    }
    let error = run(&pooled(&[&broken], 2), &sum_ground()).unwrap_err();
    assert_eq!(error.to_string(), "every candidate failed: `x`: it broke");
}

#[test]
fn example_8_a_replay_of_indices_trains_only_the_winners_and_then_selection_resumes() {
    let [a, b] = halves();
    let replay = vec![ReplayEntry::Index(1), ReplayEntry::Index(0)];
    let method = Method { replay, force_grow: true, ..growing(pooled(&[&b, &a], 3)) };
    let found = run(&method, &sum_ground()).unwrap();
    assert_eq!((indices(&found), members(&found)), (vec![1, 0, 1], vec!["t0_a", "t2_b"]));
    assert_eq!((a.trainings(), b.trainings()), (2, 1));

    let beyond = Method { replay: vec![ReplayEntry::Index(2)], ..method };
    assert!(run(&beyond, &sum_ground()).unwrap_err().to_string().contains("last index is 1"));
    let adaptive = Method { replay: vec![ReplayEntry::Index(0)], ..Method::default() };
    assert!(run(&adaptive, &sum_ground()).unwrap_err().to_string().contains("bare indices"));
}

#[test]
fn a_strategy_of_the_callers_own_can_prune() {
    #[derive(Debug)]
    struct Replace;
    impl Strategy for Replace {
        fn groups(&self, previous: &[String], _: &[String]) -> Vec<Group> {
            let kept = (1..previous.len()).collect();
            let new = if previous.is_empty() { vec![0, 1] } else { vec![0] };
            vec![Group { name: "replace".into(), kept, new }]
        }
    }
    let [a, b] = halves();
    let method =
        Method { strategies: vec![Arc::new(Replace)], force_grow: true, ..pooled(&[&a, &b], 2) };
    assert_eq!(members(&run(&method, &sum_ground()).unwrap()), ["t0_b", "t1_a"]);
}

#[test]
fn a_stop_leaves_the_best_ensemble_so_far() {
    let [a, b] = halves();
    let (method, ground) = (growing(pooled(&[&a, &b], 9)), sum_ground());
    let stop_at = |iterations: usize| {
        method.run(&ground, State::default(), &mut |standing| match standing.state.replay.len() {
            done if done < iterations => ControlFlow::Continue(()),
            _ => ControlFlow::Break(()),
        })
    };
    let found = stop_at(1).unwrap();
    assert_eq!((members(&found), found.ending), (vec!["t0_a"], Ending::Interrupted));
    assert_eq!(stop_at(0).unwrap_err(), Error::Cancelled);
}

#[test]
fn a_budget_that_is_spent_from_the_start_still_gives_a_model() {
    let budget = Some(Budget { began: Instant::now(), seconds: 1e-9 });
    let found = run(&Method { budget, ..Method::default() }, &sum_ground()).unwrap();
    assert_eq!((members(&found), found.ending), (vec!["t0_boosted"], Ending::TimeBudget));
}
