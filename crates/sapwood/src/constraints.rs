//! Constraints on the caller's columns as constraints on the engine's features.

use std::collections::HashMap;
use std::ops::Range;

use sapwood_boost::{ColumnRef, Directions, Params, Value};
use sapwood_table::{Schema, Table};

use crate::layout::Layout;
use crate::{Error, Result};

const MONOTONE: &str = "monotone_constraints";
const INTERACTION: &str = "interaction_constraints";

/// Whether a value of `monotone_constraints` is bare signs, one for each column in turn, and so
/// calls for [`Fit::sign_for_each_column`](crate::Fit::sign_for_each_column).
pub fn is_sign_list(value: &Value) -> bool {
    match value {
        Value::Map(_) => false,
        Value::List(items) => items.iter().any(is_sign_list),
        Value::Text(text) => !text.contains('='),
        _ => true,
    }
}

/// Finds the features of the columns that the parameters name.
pub(crate) struct Resolver<'a> {
    layout: Layout<'a>,
    table: &'a Table<'a>,
}

impl<'a> Resolver<'a> {
    pub(crate) fn new(schema: &'a Schema, table: &'a Table<'a>) -> Self {
        Self { layout: Layout::new(schema), table }
    }

    /// `params` with every constrained column replaced by the positions of its features.
    pub(crate) fn resolve(&self, params: &Params, is_sign_list: bool) -> Result<Params> {
        let mut resolved = params.clone();
        if let Some(Directions(given)) = &params.monotone_constraints {
            if is_sign_list && given.len() != self.layout.columns() {
                let (signs, columns) = (given.len(), self.layout.columns());

                let problem =
                    format!("needs a sign for each of {columns} features, but has {signs}");
                return Err(Error::parameter(MONOTONE, problem));
            }
            resolved.monotone_constraints = Some(self.directions(given)?);
        }
        for group in resolved.interaction_constraints.iter_mut().flatten() {
            let features = group.iter().map(|column| self.features(INTERACTION, column));
            let features = features.collect::<Result<Vec<_>>>()?;
            *group = features.into_iter().flatten().map(ColumnRef::Position).collect();
        }
        Ok(resolved)
    }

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
        Ok(Directions(directions))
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
