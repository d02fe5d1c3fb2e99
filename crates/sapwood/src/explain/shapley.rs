//! Shapley values in the user's own columns.

use ndarray::{Array, Array2, Dimension, Ix3, Ix4};
use sapwood_boost::explain::Shapley;
use sapwood_core::{Cancel, Features};
use sapwood_table::{Table, TableColumn};

use super::Layout;
use crate::{Columns, Error, Model, Result};

/// What [`Model::explain`] takes besides the rows.
#[derive(Clone, Debug, Default)]
pub struct ExplainOptions<'a> {
    /// Added to the base values: one column, or one for each output.
    pub offset: Option<Columns<'a>>,
    /// Stops the work with [`Error::Cancelled`].
    pub cancel: Cancel,
}

/// Raw scores, shared out among the columns.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Explanation<D: Dimension = Ix3> {
    /// Rows by columns by outputs; for interactions, rows by columns by columns by outputs.
    pub values: Array<f64, D>,
    /// Rows by outputs: the mean score of the rows that grew the trees, plus the row's offset.
    pub base_values: Array2<f64>,
}

impl Model {
    /// The exact Shapley value of each column for each row (path-dependent TreeSHAP). With its
    /// base value, a row's values add up to [`Self::predict_raw`].
    ///
    /// Columns are in the order of [`Self::column_name`].
    pub fn explain(&self, table: &Table<'_>, options: &ExplainOptions<'_>) -> Result<Explanation> {
        self.share_out(table, options, |shapley, rows| shapley.values(rows, &options.cancel))
    }

    /// Shapley interaction values. Each pair's is split evenly between its two cells, and a sum
    /// over either axis of columns gives [`Self::explain`].
    pub fn explain_interactions(
        &self,
        table: &Table<'_>,
        options: &ExplainOptions<'_>,
    ) -> Result<Explanation<Ix4>> {
        self.share_out(table, options, |shapley, rows| shapley.interactions(rows, &options.cancel))
    }

    fn share_out<D: Dimension>(
        &self,
        table: &Table<'_>,
        options: &ExplainOptions<'_>,
        values: impl FnOnce(&Shapley<'_>, &Features<'_>) -> sapwood_core::Result<Array<f64, D>> + Send,
    ) -> Result<Explanation<D>> {
        self.threads.install(|| {
            let (features, layout) = (self.schema().encode(table)?, Layout::new(self));
            let column_of = |feature| layout.column_of(feature);
            let shapley =
                Shapley::new(self.ensemble(), self.predictor(), self.column_count(), column_of);
            let bases = shapley.base_values();
            let mut base_values =
                Array2::from_shape_fn((table.rows(), bases.len()), |at| bases[at.1]);
            if let Some(offset) = &options.offset {
                add_offset(&mut base_values, offset, table)?;
            }
            Ok(Explanation { values: values(&shapley, &features)?, base_values })
        })
    }
}

fn add_offset(scores: &mut Array2<f64>, offset: &Columns<'_>, table: &Table<'_>) -> Result<()> {
    let lone;
    let columns: Vec<TableColumn<'_>> = match offset {
        Columns::Named(names) => {
            names.iter().map(|it| table.column(it)).collect::<Result<_, _>>()?
        }
        Columns::Table(apart) => apart.columns().collect(),
        Columns::Values(values) => {
            lone = Table::from_columns([("offset", values.clone())])?;
            lone.columns().collect()
        }
    };
    let (rows, outputs) = scores.dim();
    if ![1, outputs].contains(&columns.len()) || columns[0].raw().rows() != rows {
        return Err(Error::Data(format!(
            "the offset must have {rows} rows, and one column or one for each output"
        )));
    }
    for (mut scores, column) in scores.columns_mut().into_iter().zip(columns.iter().cycle()) {
        let offsets = column.numbers()?;
        if let Some(row) = offsets.iter().position(|offset| !offset.is_finite()) {
            return Err(column.error(Some(row), "must be finite to serve as an offset").into());
        }
        scores.iter_mut().zip(&*offsets).for_each(|(score, offset)| *score += offset);
    }
    Ok(())
}
