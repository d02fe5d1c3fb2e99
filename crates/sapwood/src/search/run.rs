//! A search from its settings to its model.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use sapwood_boost::Curve;
use sapwood_core::Calibration;
use sapwood_core::metric::AnyMetric;
use sapwood_search::{Budget, Evaluator, Found, Ground, Method, Report, Weighted};

use super::checkpoint::Keeper;
use super::prepare::FoldCount;
use super::{DEFAULT_TIME_BUDGET, Search, Searched, Setup, workers};
use crate::model::Record;
use crate::signature::Signature;
use crate::{DenseMember, Error, Model, Result, Task};

impl Search<'_> {
    /// Searches.
    pub fn run(self) -> Result<Searched> {
        let Self { setup, mut observer } = self;
        let mut method = setup.method()?;
        if setup.custom_metric.is_some() && setup.params.checkpoint.is_some() {
            let problem = "cannot be combined with a custom metric, since a resumed search could \
                           not tell whether its code has changed";
            return Err(Error::parameter("checkpoint", problem));
        }
        let mut keeper = setup.params.checkpoint.as_ref().map(Keeper::lock).transpose()?;
        let count = match (keeper.as_ref().and_then(Keeper::folds), method.budget) {
            (Some(count), _) => FoldCount::Exactly(count),
            (None, Some(budget)) if setup.generator.is_none() => FoldCount::Affordable(budget),
            (None, _) => FoldCount::Usual,
        };
        setup.with_ground(count, |signature, ground| {
            method.executor = setup.workers.clone().map(|it| workers::executor(it, ground.folds()));
            let named = signature.last_metric(&setup.params, ground.loss())?;
            let named = named.map(|metric| Arc::new(metric) as AnyMetric);
            if let Some(metric) = setup.custom_metric.clone().or(named) {
                method.evaluator = Evaluator::Metric(metric);
            }
            let saved = keeper.as_mut().map(|it| it.resume(&setup, &method, signature, ground));
            let state = saved.transpose()?.unwrap_or_default();
            let found = method.run(ground, state, &mut |standing| {
                keeper
                    .as_mut()
                    .map_or(ControlFlow::Continue(()), |keeper| keeper.offer(standing))?;
                observer.as_mut().map_or(ControlFlow::Continue(()), |hear| hear(standing))
            });
            keeper.map_or(Ok(()), Keeper::finish)?;
            setup.searched(signature, ground, &method, found?)
        })
    }
}

impl Setup<'_> {
    /// All but the evaluator's metric and the executor, which depend on the data.
    fn method(&self) -> Result<Method> {
        let began = self.began.unwrap_or_else(Instant::now);
        self.params.validate()?;
        if self.params.memory_limit.is_some() {
            let problem = "cannot hold for a search, which works in memory";
            return Err(Error::parameter("memory_limit", problem));
        }
        let mut method = self.settings.method()?;
        fn extend<T: Clone>(all: &mut Vec<T>, is_default: bool, own: &[T]) {
            all.retain(|_| !is_default || own.is_empty());
            all.extend_from_slice(own);
        }
        extend(&mut method.strategies, self.settings.strategies.is_none(), &self.strategies);
        extend(&mut method.ensemblers, self.settings.ensemblers.is_none(), &self.ensemblers);
        if self.params.monotone_constraints.is_some()
            && self.settings.non_negative_weights == Some(false)
        {
            let problem =
                "must be on with `monotone_constraints`, which a negative weight would turn";
            return Err(Error::parameter("non_negative_weights", problem));
        }
        let has_no_limit = method.max_iterations.is_none() && self.replay.is_empty();
        let seconds = self.params.time_budget.or(has_no_limit.then_some(DEFAULT_TIME_BUDGET));
        Ok(Method {
            generator: self.generator.clone().unwrap_or(method.generator),
            replay: self.replay.clone(),
            budget: seconds.map(|seconds| Budget { began, seconds }),
            ..method
        })
    }

    fn searched(
        &self,
        signature: &Signature,
        ground: &Ground<'_>,
        method: &Method,
        found: Found,
    ) -> Result<Searched> {
        let Found { ensemble, networks, external, reports, replay, metric, held_out, .. } = found;
        let record = Record {
            history: vec![Curve { validation_set: None, metric, values: found.history }],
            ending: found.ending,
            candidates: reports.iter().map(|it| Report { seconds: 0.0, ..it.clone() }).collect(),
            is_maximised: matches!(&method.evaluator, Evaluator::Metric(it) if it.is_maximised()),
            ..Record::new(self.params.clone()).with(ground.params().clone())
        };
        let labels = ground.objective().labels();
        let has_intervals = signature.task == Task::Regression && labels.targets.len() == 1;
        let member =
            |Weighted { name, model, weights }| DenseMember { name, network: model, weights };
        let own_part = Model::new(signature.clone(), ensemble, record)
            .with_dense(
                networks.into_iter().map(member).collect(),
                &ground.whole().training.features,
            )?
            .with_calibration(has_intervals.then(|| Calibration::new(held_out.view(), labels)))
            .with_threads(self.params.threads());
        Ok(Searched { own_part, external, reports, replay })
    }
}
