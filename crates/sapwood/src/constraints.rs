//! Constraints on the caller's columns as constraints on the engine's features.

use std::collections::HashMap;
use std::ops::Range;

use sapwood_boost::{ColumnRef, Directions, Params};
use sapwood_table::{Schema, Table};

use crate::layout::Layout;
use crate::{Error, Result};

const MONOTONE: &str = "monotone_constraints";
const INTERACTION: &str = "interaction_constraints";

/// Whether `params` names any column that [`resolve`] must find.
pub(crate) fn are_set(params: &Params) -> bool {
    params.monotone_constraints.is_some() || params.interaction_constraints.is_some()
}

/// `params` with every constrained column replaced by the positions of its features.
pub(crate) fn resolve(params: &Params, schema: &Schema, table: &Table<'_>) -> Result<Params> {
    let (finder, mut resolved) = (Finder { layout: Layout::new(schema), table }, params.clone());
    if let Some(directions) = &params.monotone_constraints {
        let given = directions.signs();
        let (signs, columns) = (given.len(), finder.layout.columns());
        if matches!(directions, Directions::ForEach(_)) && signs != columns {
            let problem = format!("needs a sign for each of {columns} features, but has {signs}");
            return Err(Error::parameter(MONOTONE, problem));
        }
        resolved.monotone_constraints = Some(finder.directions(&given)?);
    }
    for group in resolved.interaction_constraints.iter_mut().flatten() {
        let features = group.iter().map(|column| finder.features(INTERACTION, column));
        let features = features.collect::<Result<Vec<_>>>()?;
        *group = features.into_iter().flatten().map(ColumnRef::Position).collect();
    }
    Ok(resolved)
}

/// Finds the features of the columns that the parameters name.
struct Finder<'a> {
    layout: Layout<'a>,
    table: &'a Table<'a>,
}

impl Finder<'_> {
    fn directions(&self, given: &[(ColumnRef, i8)]) -> Result<Directions> {
        let (mut directions, mut seen) = (Vec::new(), HashMap::new());
        for (column, sign) in given {
            let refusal = |why| Err(Error::parameter(MONOTONE, format!("names {column}{why}")));
            for feature in self.features(MONOTONE, column)? {
                if *sign != 0 && self.layout.levels(feature).is_some() {
                    return refusal(", whose categories have no order");
                }
                if seen.insert(feature, sign).is_some_and(|earlier| earlier != sign) {
                    return refusal(" again, with another sign");
                }
                directions.push((ColumnRef::Position(feature), *sign));
            }
        }
        Ok(Directions::ByColumn(directions))
    }

    fn features(&self, parameter: &str, column: &ColumnRef) -> Result<Range<usize>> {
        let features = match column {
            ColumnRef::Position(position) => self.at(*position),
            ColumnRef::Name(name) => self.named(name),
        };
        features.ok_or_else(|| {
            let count = self.layout.columns();
            let problem = format!("names {column}, which is not among the {count} features");
            Error::parameter(parameter, problem)
        })
    }

    fn at(&self, position: usize) -> Option<Range<usize>> {
        (position < self.layout.columns()).then(|| self.layout.features_of(position))
    }

    /// A whole column, or else one feature such as `embedding[3]` or a sparse `x17`.
    fn named(&self, name: &str) -> Option<Range<usize>> {
        let schema = self.layout.schema;
        let field = |name: &str| {
            let spelt = self.table.column(name).ok().and_then(|it| it.name()).unwrap_or(name);
            self.at(schema.fields.iter().position(|field| field.name == spelt)?)
        };
        field(name).or_else(|| {
            let feature = match name.strip_suffix(']').and_then(|name| name.rsplit_once('[')) {
                Some((list, item)) => field(list)?.nth(item.parse().ok()?)?,
                None => name.strip_prefix('x')?.parse().ok()?,
            };
            (feature < schema.feature_count() && schema.feature_name(feature) == name)
                .then(|| feature..feature + 1)
        })
    }
}
