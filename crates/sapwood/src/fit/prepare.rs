//! From a fit's data sets to the problem that the engine takes.

use std::sync::Arc;

use sapwood_boost::{Data, Params, Problem, Size};
use sapwood_core::site::{Memory, Peers, Shelf, Site, attempt};

use super::{Job, warm_start};
use crate::blocks::{Loader, locate};
use crate::dataset::{Resolved, Usual, WeightedBy};
use crate::model::Record;
use crate::signature::Signature;
use crate::{Dataset, Error, Model, Result, Task, constraints};

/// What the ranking losses hold for each row, none of which can spill.
const RANKING_ROW_BYTES: usize = 64;

/// A fit's data sets without their derived features, and its parameters as the engine takes them.
struct Encoded<'t> {
    signature: Signature,
    params: Params,
    training: Data<'t>,
    validation: Vec<Data<'t>>,
}

impl Job<'_> {
    /// Encodes the data and hands it to `learn`, on the fit's threads, with the parameters as the
    /// engine takes them. The engine's own result is kept apart, so that its complaint about a
    /// label can be traced to a file and line. Only a fit that `derives` chooses derived features.
    pub(super) fn with_problem<T: Send>(
        &self,
        params: &Params,
        derives: bool,
        learn: impl FnOnce(&Signature, &Problem<'_>, &Params) -> Result<sapwood_core::Result<T>> + Send,
    ) -> Result<(Signature, Record, T)> {
        params.validate()?;
        let (site, shelf) = (&self.site(params)?, &Shelf::default());
        let finish = |encoded: Encoded<'_>, locate: &Locate<'_>| {
            self.finish(encoded, params, derives, shelf, learn, locate)
        };
        let work = move || match self.has_blocks() {
            false => self.encode_tables(params, site, finish),
            true => {
                self.encode_blocks(params, Loader { site, shelf, cancel: &self.cancel }, finish)
            }
        };
        params.threads().install(|| attempt(work)?)
    }

    fn site(&self, params: &Params) -> Result<Site> {
        let memory = params.memory_limit.map(|Size(limit)| {
            let folder = params.scratch.as_ref().map_or_else(std::env::temp_dir, Into::into);
            Memory::new(usize::try_from(limit).unwrap_or(usize::MAX), folder).map(Arc::new)
        });
        let peers = self.worker.clone().map(|worker| worker as Arc<dyn Peers>);
        Ok(Site::default().within(memory.transpose()?).among(peers))
    }

    fn has_blocks(&self) -> bool {
        self.validation.iter().chain([&self.training]).any(Dataset::is_in_blocks)
    }

    /// Refuses the parameter `name` unless every data set is one table.
    pub(super) fn check_is_in_memory(&self, name: &str) -> Result<()> {
        let problem = "needs the table in memory: not files under a `memory_limit`, nor a cluster";
        if self.has_blocks() { Err(Error::parameter(name, problem)) } else { Ok(()) }
    }

    /// Encodes tables, whose columns are borrowed where they can be.
    fn encode_tables<T>(
        &self,
        params: &Params,
        site: &Site,
        then: impl FnOnce(Encoded<'_>, &Locate<'_>) -> Result<T>,
    ) -> Result<T> {
        let earlier = self.warm_start.map(Model::signature);
        let data = self.training.resolve(earlier.map_or_else(Usual::default, Signature::usual))?;
        let (signature, mut training) = match earlier {
            None => Signature::fit(&data, Task::settle(self.task, params, &data)?, params)?,
            Some(earlier) => {
                (self.warm_signature(earlier, params, &data)?, earlier.encode_own(&data)?)
            }
        };
        training.labels.site = site.clone();
        let params = constraints::resolve(params, &signature.schema, data.table)?;
        let sets = each_set(&self.validation, |set| set.resolve(signature.usual()))?;
        let validation = each_set(&sets, |set| signature.encode_own(set))?;
        let locate = |_: &Signature, error| match validation_set(&error) {
            Some(position) => in_set(position)(sets[position].locate(error)),
            None => data.locate(error),
        };
        then(Encoded { signature, params, training, validation }, &locate)
    }

    /// Encodes blocks into columns of the fit's own.
    fn encode_blocks<T>(
        &self,
        params: &Params,
        loader: Loader<'_>,
        then: impl FnOnce(Encoded<'_>, &Locate<'_>) -> Result<T>,
    ) -> Result<T> {
        let (blocks, earlier) = (&self.training, self.warm_start.map(Model::signature));
        let usual = earlier.map_or_else(Usual::default, Signature::usual);
        let (weight, signature, training) = match earlier {
            None => {
                let (signature, training) = loader.fit(blocks, self.task, params)?;
                (signature.weight.clone(), signature, training)
            }
            Some(earlier) => {
                let (weight, signature) = loader.first(blocks, usual, |block| {
                    Ok((block.weight_name.clone(), self.warm_signature(earlier, params, block)?))
                })?;
                (weight, signature, loader.encode(blocks, earlier)?)
            }
        };
        let params = match constraints::are_set(params) {
            true => loader.first(blocks, usual, |block| {
                constraints::resolve(params, &signature.schema, block.table)
            })?,
            false => params.clone(),
        };
        let sets =
            Vec::from_iter(self.validation.iter().map(|set| WeightedBy(set, weight.as_deref())));
        let validation = each_set(&sets, |set| loader.encode(set, &signature))?;
        then(Encoded { signature, params, training, validation }, &|signature, error| {
            match validation_set(&error) {
                Some(at) => in_set(at)(locate(&sets[at], signature, error)),
                None => locate(blocks, signature, error),
            }
        })
    }

    fn warm_signature(
        &self,
        earlier: &Signature,
        params: &Params,
        data: &Resolved<'_>,
    ) -> Result<Signature> {
        let task = Task::settle(self.task.or(Some(earlier.task)), params, data)?;
        warm_start::signature(earlier, task, data)
    }

    /// Adds the derived features and the class weights, and hands the problem to `learn`.
    fn finish<'t, T>(
        &self,
        Encoded { mut signature, params: mut resolved, training, validation }: Encoded<'t>,
        params: &Params,
        derives: bool,
        shelf: &'t Shelf,
        learn: impl FnOnce(&Signature, &Problem<'_>, &Params) -> Result<sapwood_core::Result<T>>,
        locate: &Locate<'_>,
    ) -> Result<(Signature, Record, T)> {
        let record = Record {
            has_custom_loss: self.custom_loss.is_some(),
            is_maximised: self.last_metric_is_maximised(&signature, params)?,
            ..Record::new(params.clone())
        };
        let site = training.labels.site.clone();
        let memory = site.memory().filter(|_| signature.task == Task::Ranking);
        let _pairs =
            memory.map(|it| it.reserve(RANKING_ROW_BYTES * training.labels.rows())).transpose()?;
        let training = signature.complete(training, &mut resolved, derives, shelf, &self.cancel)?;
        let extend = |Data { features, labels }| {
            Ok(Data { features: signature.derived.extend(features)?, labels })
        };
        let problem = Problem {
            validation: validation.into_iter().map(extend).collect::<Result<_>>()?,
            custom_loss: self.custom_loss.clone(),
            custom_metrics: self.custom_metrics.clone(),
            ..Problem::new(signature.engine_task(), training)
        };
        self.cancel.check()?;
        let learnt =
            learn(&signature, &problem, &resolved)?.map_err(|it| locate(&signature, it))?;
        Ok((signature, record, learnt))
    }

    /// Also refuses a metric that does not suit the model.
    fn last_metric_is_maximised(&self, signature: &Signature, params: &Params) -> Result<bool> {
        let loss = params.loss(signature.engine_task())?;
        let last = signature.last_metric(params, &loss)?.unwrap_or_else(|| loss.metric());
        Ok(self.custom_metrics.last().map_or(last.is_maximised(), |it| it.is_maximised()))
    }
}

/// Words an engine's error in terms of the file, column and line that it is about.
type Locate<'l> = dyn Fn(&Signature, sapwood_core::Error) -> Error + 'l;

fn validation_set(error: &sapwood_core::Error) -> Option<usize> {
    if let sapwood_core::Error::Label { validation_set, .. } = error {
        *validation_set
    } else {
        None
    }
}

/// Applies `function` to each validation set, and names the one that it fails on.
fn each_set<'s, S, T>(sets: &'s [S], function: impl Fn(&'s S) -> Result<T>) -> Result<Vec<T>> {
    sets.iter().enumerate().map(|(position, set)| function(set).map_err(in_set(position))).collect()
}

pub(super) fn in_set(position: usize) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Data(problem) => Error::Data(format!("validation set {position}: {problem}")),
        other => other,
    }
}
