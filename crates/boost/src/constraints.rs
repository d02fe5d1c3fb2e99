//! Monotone and interaction constraints, and what they leave open at a node.

use std::borrow::Cow;

use sapwood_core::{Column, Error, Features, Result};

use crate::bins::{BinnedFeature, Layout, Left, Test};
use crate::protocol::Path;
use crate::split::Values;
use crate::{ColumnRef, Directions, Params};

/// The lowest and the highest that each output may be. Empty where nothing is bounded.
pub(crate) type Bounds = [[f64; 2]];

#[derive(Clone, Debug, Default)]
pub(crate) struct Constraints {
    /// For each source: 1 if the prediction must not fall as it rises, -1 for the reverse, else 0.
    directions: Vec<i8>,
    /// For each source, the interaction groups that it is in, ascending. The sources that no
    /// group names form one more.
    groups: Vec<Vec<u32>>,
}

impl Constraints {
    /// The parameters' columns must be positions among `features`.
    pub fn new(params: &Params, features: &Features<'_>) -> Result<Self> {
        let position = |name: &str, column: &ColumnRef| match *column {
            ColumnRef::Position(position) if position < features.count() => Ok(position),
            _ => Err(Error::parameter(name, format!("names {column}, which is not a feature"))),
        };
        let mut constraints = Self::default();
        for (column, direction) in
            params.monotone_constraints.iter().flat_map(Directions::signs).filter(|it| it.1 != 0)
        {
            let source = position("monotone_constraints", &column)?;
            if let Some(Column::Levels { .. } | Column::LevelSets(_)) =
                features.columns().get(source)
            {
                let problem = format!("names {column}, whose categories have no order");
                return Err(Error::parameter("monotone_constraints", problem));
            }
            constraints.directions.resize(features.count(), 0);
            constraints.directions[source] = direction.signum();
        }
        if let Some(groups) = &params.interaction_constraints {
            constraints.groups = vec![Vec::new(); features.count()];
            for (group, columns) in (0..).zip(groups) {
                for column in columns {
                    constraints.groups[position("interaction_constraints", column)?].push(group);
                }
            }
            let unnamed = constraints.groups.iter_mut().filter(|groups| groups.is_empty());
            unnamed.for_each(|rest| rest.push(groups.len() as u32));
        }
        Ok(constraints)
    }

    pub fn is_monotone(&self) -> bool {
        !self.directions.is_empty()
    }

    pub fn direction(&self, source: usize) -> i8 {
        self.directions.get(source).copied().unwrap_or(0)
    }

    /// The constraint on a test's children. Parting missing values from the rest orders nothing.
    pub fn direction_of(&self, feature: &BinnedFeature, test: &Test) -> i8 {
        let takes_every_value = test.left == Left::UpTo((feature.scheme.bins() - 1) as u16);
        if takes_every_value { 0 } else { self.direction(feature.source) }
    }

    /// Whether a node may split on a source.
    pub fn allows(&self, place: &Place, source: usize) -> bool {
        place.groups.as_ref().is_none_or(|open| self.is_in_any(open, source))
    }

    /// Whether any node under a split on `above` may split on a source; `None` if all may.
    pub fn allows_below(&self, place: &Place, above: usize) -> Option<impl Fn(usize) -> bool> {
        let open = self.groups_below(place, above)?;
        Some(move |source| self.is_in_any(&open, source))
    }

    fn is_in_any(&self, open: &[u32], source: usize) -> bool {
        self.groups[source].iter().any(|it| open.binary_search(it).is_ok())
    }

    fn groups_below(&self, place: &Place, source: usize) -> Option<Vec<u32>> {
        let is_open = |group: &u32| place.groups.as_ref().is_none_or(|open| open.contains(group));
        Some(self.groups.get(source)?.iter().copied().filter(is_open).collect())
    }

    /// The places of the children of a test, given their values.
    ///
    /// A monotone split parts its subtrees at the middle of those values, for good.
    pub fn children(
        &self,
        layout: &Layout,
        place: &Place,
        test: &Test,
        values: [&[f64]; 2],
    ) -> [Place; 2] {
        let feature = &layout.features[test.feature];
        let direction = self.direction_of(feature, test);
        let groups = self.groups_below(place, feature.source);
        let mut children = place.path.children().map(|path| Place {
            path,
            bounds: place.bounds.clone(),
            origin: Values::new(),
            groups: groups.clone(),
        });
        if direction != 0 {
            for (side, child) in children.iter_mut().enumerate() {
                let is_lower_side = (side == 0) == (direction > 0);
                child.bounds.resize(values[0].len(), [f64::NEG_INFINITY, f64::INFINITY]);
                for (output, bounds) in child.bounds.iter_mut().enumerate() {
                    bounds[usize::from(is_lower_side)] =
                        values[0][output].midpoint(values[1][output]);
                }
            }
        }
        children
    }
}

/// Where a node is, and what the splits above it leave open.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub path: Path,
    bounds: Vec<[f64; 2]>,
    /// The value that its next step starts from; empty for zero.
    pub origin: Values,
    /// The interaction groups that hold every source above it; `None` allows every source.
    groups: Option<Vec<u32>>,
}

impl Place {
    pub fn root() -> Self {
        Self { path: Path::ROOT, bounds: Vec::new(), origin: Values::new(), groups: None }
    }

    pub fn restricts_features(&self) -> bool {
        self.groups.is_some()
    }

    /// The bounds on the node's next step.
    pub fn step_bounds(&self) -> Cow<'_, Bounds> {
        if self.origin.is_empty() {
            return Cow::Borrowed(&self.bounds);
        }
        self.bounds
            .iter()
            .zip(&self.origin)
            .map(|(bounds, from)| bounds.map(|it| it - from))
            .collect()
    }

    /// Brings a value within the bounds.
    pub fn hold(&self, value: &mut [f64]) {
        value
            .iter_mut()
            .zip(&self.bounds)
            .for_each(|(it, [low, high])| *it = it.max(*low).min(*high));
    }
}
