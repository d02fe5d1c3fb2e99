//! Derived features in terms of the user's columns: which are allowed, and what they are called.

use std::ops::Range;

use sapwood_boost::{ColumnRef, Data, Directions, Params, SMALL_TABLE_ROWS};
use sapwood_core::Cancel;
use sapwood_core::site::Shelf;
use sapwood_encode::{Allowed, Derivation, Derived, Training, giveaways, groups_of_copies};
use sapwood_table::{Kind, TimeUnit};

use crate::layout::Layout;
use crate::signature::Signature;
use crate::{Error, Model, Result, class_weights};

impl Signature {
    /// What a fit and a search both do to their encoded rows: with `derives`, copies of a row are
    /// grouped and features chosen; then the derived features and the class weights are added.
    pub(crate) fn complete<'t>(
        &mut self,
        mut data: Data<'t>,
        resolved: &mut Params,
        derives: bool,
        shelf: &'t Shelf,
        cancel: &Cancel,
    ) -> Result<Data<'t>> {
        if derives && data.labels.groups.is_none() && data.labels.times.is_none() {
            let groups = groups_of_copies(&data.features, &data.labels);
            data.labels.groups = groups.map(|groups| shelf.lend(groups));
        }
        let mut data = self.derive(data, resolved, derives, shelf, cancel)?;
        if let Some(weights) = &resolved.class_weight {
            class_weights::apply(weights, self, &mut data.labels, shelf)?;
        }
        Ok(data)
    }

    /// Adds the derived features to the training data and to the constraints in `resolved`, which
    /// name features by position. With `chooses` they are chosen here, else they are this one's.
    fn derive<'t>(
        &mut self,
        data: Data<'t>,
        resolved: &mut Params,
        chooses: bool,
        shelf: &'t Shelf,
        cancel: &Cancel,
    ) -> Result<Data<'t>> {
        let Data { features, labels } = data;
        let (task, seed) = (self.engine_task(), resolved.random_state());
        let loss = &resolved.loss(task)?;
        let training = Training { features: &features, labels: &labels, task, loss, seed, cancel };
        let is_limited = resolved.max_features_used.is_some();
        if is_limited && !self.derived.derivations.is_empty() {
            let problem = "cannot be set in a warm start from a model with derived features";
            return Err(Error::parameter("max_features_used", problem));
        }
        if chooses {
            let layout = Layout::new(&self.schema);
            self.giveaways = giveaways(&training).iter().map(|&it| layout.column_of(it)).collect();
            self.giveaways.dedup();
            if features.sparse().is_none() && !is_limited {
                let groups = resolved.interaction_constraints.as_deref().unwrap_or_default();
                let allowed = Allowed {
                    dates: self.free_dates(resolved),
                    pairs: &|first, second| may_interact(groups, [first, second]),
                    keeps_categories: labels.live_count() < SMALL_TABLE_ROWS,
                };
                self.derived = Derived::fit(&training, &allowed)?;
            }
        }
        for group in resolved.interaction_constraints.iter_mut().flatten() {
            for (derivation, features) in self.derived.placed(self.schema.feature_count()) {
                if derivation.sources().iter().all(|&source| holds(group, source)) {
                    group.extend(features.map(ColumnRef::Position));
                }
            }
        }
        let derived = self.derived.training_columns(&training, shelf)?;
        Ok(Data { features: self.derived.for_training(features, derived)?, labels })
    }

    /// The features of dates that are not monotone, each with its ticks per day.
    fn free_dates(&self, resolved: &Params) -> Vec<(usize, i64)> {
        let layout = Layout::new(&self.schema);
        let directions =
            resolved.monotone_constraints.as_ref().map_or(Vec::new(), Directions::signs);
        let date = |column| {
            let &Kind::Time(unit) = layout.kind(column) else { return None };
            let feature = layout.features_of(column).start;
            let is_free = |(named, sign): &_| *sign == 0 || *named != ColumnRef::Position(feature);
            directions.iter().all(is_free).then(|| (feature, ticks_per_day(unit)))
        };
        (0..self.schema.fields.len()).filter_map(date).collect()
    }

    /// Whether derived features from a file are made from columns of the right kind.
    pub(crate) fn has_sound_derived(&self, outputs: usize) -> bool {
        let (layout, derived) = (Layout::new(&self.schema), &self.derived);
        let kind = |feature: usize| layout.kind(layout.column_of(feature));
        let is_category = |&feature: &usize| matches!(kind(feature), Kind::Category(_));
        let is_sound = |derivation: &Derivation| match derivation {
            Derivation::Calendar(it) => {
                matches!(*kind(it.source), Kind::Time(unit) if ticks_per_day(unit) == it.ticks_per_day)
            }
            Derivation::Statistics(it) => {
                it.sources().iter().all(is_category)
                    && it.cells().means.len() <= derived.outputs.len()
            }
        };
        derived.derivations.iter().all(is_sound)
            && derived
                .hidden
                .iter()
                .all(|&it| it < self.schema.feature_count() - self.schema.sparse_columns)
            && derived.outputs.iter().all(|&output| (output as usize) < outputs)
            && derived.sketch.is_sorted()
            && (self.schema.sparse_columns == 0 || *derived == Derived::default())
            && self.giveaways.iter().all(|&column| column < layout.columns())
    }
}

fn holds(group: &[ColumnRef], feature: usize) -> bool {
    group.contains(&ColumnRef::Position(feature))
}

/// The features that no group names form one more.
fn may_interact(groups: &[Vec<ColumnRef>], pair: [usize; 2]) -> bool {
    let mut named = groups.iter().map(|group| pair.map(|feature| holds(group, feature)));
    named.clone().all(|it| it == [false; 2]) || named.any(|it| it == [true; 2])
}

fn ticks_per_day(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Day => 1,
        TimeUnit::Second => 86_400,
        TimeUnit::Millisecond => 86_400_000,
        TimeUnit::Microsecond => 86_400_000_000,
        TimeUnit::Nanosecond => 86_400_000_000_000,
    }
}

impl Model {
    /// The names of the features that the fit derived from the columns, such as `month(sold)` or
    /// `mean(price by city)`. The trees number them after the schema's own.
    pub fn derived_features(&self) -> Vec<String> {
        let (schema, derived) = (self.schema(), &self.signature().derived);
        let output = |&output: &u32| match self.classes() {
            [] => self.targets()[output as usize].clone(),
            [_, second] => format!("{} = {second}", self.targets()[0]),
            classes => format!("{} = {}", self.targets()[0], classes[output as usize]),
        };
        let mut names = Vec::new();
        for derivation in &derived.derivations {
            let sources = derivation.sources().iter().map(|&it| schema.feature_name(it));
            let sources = sources.collect::<Vec<_>>().join(", ");
            if let Derivation::Calendar(calendar) = derivation {
                names.push(format!("{}({sources})", calendar.part.name()));
            } else {
                let outputs = derived.outputs.iter().take(derivation.width() - 1).map(output);
                names.push(format!("count({sources})"));
                names.extend(outputs.map(|output| format!("mean({output} by {sources})")));
            }
        }
        names
    }

    /// What the fit found suspicious in its data, in sentences to show to the user.
    pub fn warnings(&self) -> Vec<String> {
        let warning = |&column: &usize| {
            format!(
                "column `{}` gives the target away all by itself; leave it out unless it will be \
                 known when predicting",
                self.column_name(column)
            )
        };
        self.signature().giveaways.iter().map(warning).collect()
    }

    /// The user's one or two columns behind each derivation, and its features.
    pub(crate) fn derived_columns(&self) -> Vec<(Vec<usize>, Range<usize>)> {
        let layout = Layout::new(self.schema());
        let columns =
            |it: &Derivation| it.sources().iter().map(|&it| layout.column_of(it)).collect();
        let placed = self.signature().derived.placed(self.schema().feature_count());
        placed.map(|(derivation, features)| (columns(derivation), features)).collect()
    }
}
