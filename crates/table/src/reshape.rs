//! Tables with other columns or fewer rows, whose errors still name each row's file and line.

use std::borrow::Cow;

use arrow_array::{ArrayRef, BooleanArray};
use arrow_buffer::BooleanBuffer;
use arrow_schema::ArrowError;
use ndarray::Array1;
use sapwood_core::{MISSING_INTEGER, SparseRows, SparseValues, Values};

use crate::origin::Origin;
use crate::raw::CellBlock;
use crate::{Error, RawColumn, Result, Scalar, Table};

/// The rows that are left after each of `filters` in turn; `None` if there is no filter.
pub fn kept_rows(filters: &[BooleanBuffer]) -> Option<Vec<usize>> {
    let (first, later) = filters.split_first()?;
    let narrow =
        |rows: Vec<usize>, kept: &BooleanBuffer| kept.set_indices().map(|at| rows[at]).collect();
    Some(later.iter().fold(first.set_indices().collect(), narrow))
}

impl Origin {
    /// Where a row stood before any filter.
    pub(crate) fn unfiltered(&self, row: usize) -> usize {
        self.filters.iter().rfold(row, |row, kept| kept.set_indices().nth(row).unwrap_or(row))
    }
}

impl<'a> Table<'a> {
    /// The same rows, with their sparse features but no columns.
    pub fn without_columns(&self) -> Table<'_> {
        Table {
            rows: self.rows,
            names: self.names.as_ref().map(|_| Vec::new()),
            columns: Vec::new(),
            sparse: self.sparse.as_ref().map(SparseRows::view),
            // These find a column by its position. Cells keep their own.
            origin: Origin { conventions: None, ..self.origin.clone() },
        }
    }

    /// The same rows with these columns instead.
    pub fn with_columns(self, columns: Vec<(String, RawColumn<'a>)>) -> Result<Self> {
        if columns.is_empty() {
            return Ok(self);
        }
        let table = Self { origin: self.origin, ..Self::from_columns(columns)? };
        self.sparse.into_iter().try_fold(table, Self::with_sparse)
    }

    /// One column alone, whose rows came from where these did.
    pub fn beside<'b>(&self, name: &'b str, column: RawColumn<'b>) -> Table<'b> {
        Table {
            rows: column.rows(),
            names: Some(vec![name.into()]),
            columns: vec![column],
            sparse: None,
            origin: Origin { format: None, ..self.origin.clone() },
        }
    }

    /// The rows that are set in `kept`, which has a bit for each.
    pub fn filtered(&self, kept: &BooleanBuffer) -> Result<Table<'static>> {
        let mut origin = self.origin.clone();
        origin.filters.push(kept.clone());
        let owned = |names: &[Cow<'_, str>]| names.iter().map(|it| it.to_string().into()).collect();
        Ok(Table {
            rows: kept.count_set_bits(),
            names: self.names().map(owned),
            columns: self.columns.iter().map(|it| it.filtered(kept)).collect::<Result<_>>()?,
            sparse: self.sparse.as_ref().map(|it| copy_rows(it, kept.set_indices())).transpose()?,
            origin,
        })
    }

    /// What [`Self::filtered`] was given on the way to these rows, in order.
    pub fn filters(&self) -> &[BooleanBuffer] {
        &self.origin.filters
    }

    /// Marks the result of a model's ops, so that the model does not run them again.
    #[doc(hidden)]
    #[must_use]
    pub fn into_shaped(mut self) -> Self {
        self.origin.is_shaped = true;
        self
    }

    #[doc(hidden)]
    pub fn is_shaped(&self) -> bool {
        self.origin.is_shaped
    }
}

/// Some rows of a sparse matrix.
pub fn copy_rows(
    matrix: &SparseRows<'_>,
    rows: impl Iterator<Item = usize>,
) -> Result<SparseRows<'static>> {
    let (mut offsets, mut entries) = (vec![0], (Vec::new(), Vec::new()));
    for row in rows {
        entries.extend(matrix.row(row).map(|(column, value)| (column as u32, value)));
        offsets.push(entries.0.len());
    }
    let values = SparseValues::F64(entries.1.into());
    Ok(SparseRows::new(matrix.columns(), offsets.into(), entries.0.into(), values)?)
}

/// What becomes of the rows whose bit is set, or not.
#[derive(Clone, Copy)]
enum Edit<'m> {
    Keep(&'m BooleanBuffer),
    Blank(&'m BooleanBuffer),
}

impl Edit<'_> {
    /// The values that are left, of those that start at row `first`.
    fn apply<T: Clone>(
        self,
        first: usize,
        values: impl Iterator<Item = T>,
        missing: T,
    ) -> impl Iterator<Item = T> {
        (first..).zip(values).filter_map(move |(row, value)| match self {
            Self::Keep(kept) => kept.value(row).then_some(value),
            Self::Blank(blank) => Some(if blank.value(row) { missing.clone() } else { value }),
        })
    }

    fn values<T: Copy>(self, values: &Values<'_, T>, missing: T) -> Values<'static, T> {
        Array1::from_iter(self.apply(0, values.iter().copied(), missing)).into()
    }

    fn arrow(self, first: usize, chunk: &ArrayRef) -> Result<ArrayRef, ArrowError> {
        let (Self::Keep(bits) | Self::Blank(bits)) = self;
        let bits = BooleanArray::from(bits.slice(first, chunk.len()));
        match self {
            Self::Keep(_) => arrow_select::filter::filter(chunk, &bits),
            Self::Blank(_) => arrow_select::nullif::nullif(chunk, &bits),
        }
    }

    fn cells(self, first: usize, block: &CellBlock) -> CellBlock {
        let mut edited = CellBlock { text: String::new(), bounds: vec![0] };
        for cell in self.apply(first, block.cells(), "") {
            edited.text.push_str(cell);
            edited.bounds.push(edited.text.len() as u32);
        }
        edited
    }
}

/// Each part after the number of rows before it.
fn placed<T>(parts: &[T], rows: fn(&T) -> usize) -> impl Iterator<Item = (usize, &T)> {
    parts.iter().scan(0, move |end, part| Some((std::mem::replace(end, *end + rows(part)), part)))
}

impl RawColumn<'_> {
    /// The same column, borrowed.
    pub fn view(&self) -> RawColumn<'_> {
        match self {
            Self::F32(values) => RawColumn::F32(values.view().into()),
            Self::F64(values) => RawColumn::F64(values.view().into()),
            Self::I64(values) => RawColumn::I64(values.view().into()),
            Self::I8(values) => RawColumn::I8(values.view().into()),
            Self::Bool(values) => RawColumn::Bool(values.view().into()),
            Self::Times(ticks, unit) => RawColumn::Times(ticks.view().into(), *unit),
            Self::Durations(ticks, unit) => RawColumn::Durations(ticks.view().into(), *unit),
            Self::Scalars(scalars) => {
                RawColumn::Scalars(scalars.iter().map(Scalar::view).collect())
            }
            Self::Coded { codes, categories, has_own_codes } => RawColumn::Coded {
                codes: codes.view().into(),
                categories: categories.view().into(),
                has_own_codes: *has_own_codes,
            },
            Self::Arrow(_) | Self::Cells(_) => self.clone(),
        }
    }

    /// The rows that are set in `kept`, which has a bit for each.
    pub fn filtered(&self, kept: &BooleanBuffer) -> Result<RawColumn<'static>> {
        self.edited(Edit::Keep(kept))
    }

    /// The column with the rows that are set in `blank` missing.
    pub fn blanked(&self, blank: &BooleanBuffer) -> Result<RawColumn<'static>> {
        self.edited(Edit::Blank(blank))
    }

    fn edited(&self, edit: Edit<'_>) -> Result<RawColumn<'static>> {
        let integers = |values: &Values<'_, i64>| edit.values(values, MISSING_INTEGER);
        Ok(match (self, edit) {
            (Self::F32(values), _) => RawColumn::F32(edit.values(values, f32::NAN)),
            (Self::F64(values), _) => RawColumn::F64(edit.values(values, f64::NAN)),
            (Self::I64(values), _) => RawColumn::I64(integers(values)),
            (Self::I8(values), Edit::Keep(_)) => RawColumn::I8(edit.values(values, 0)),
            (Self::I8(values), _) => RawColumn::I64(integers(&values.mapv(i64::from).into())),
            (Self::Bool(values), Edit::Keep(_)) => RawColumn::Bool(edit.values(values, false)),
            (Self::Bool(values), _) => RawColumn::I64(integers(&values.mapv(i64::from).into())),
            (Self::Times(ticks, unit), _) => RawColumn::Times(integers(ticks), *unit),
            (Self::Durations(ticks, unit), _) => RawColumn::Durations(integers(ticks), *unit),
            (Self::Scalars(scalars), _) => {
                let left = edit.apply(0, scalars.iter(), &Scalar::Missing);
                RawColumn::Scalars(left.map(Scalar::owned).collect())
            }
            (Self::Coded { codes, categories, has_own_codes }, _) => RawColumn::Coded {
                codes: edit.values(codes, -1),
                has_own_codes: *has_own_codes,
                categories: categories.filtered(&BooleanBuffer::new_set(categories.rows()))?.into(),
            },
            (Self::Arrow(chunks), _) => {
                let chunks = placed(chunks, |it| it.len()).map(|(at, chunk)| edit.arrow(at, chunk));
                let chunks: Result<_, _> = chunks.collect();
                RawColumn::Arrow(chunks.map_err(|error| Error::Data(error.to_string()))?)
            }
            (Self::Cells(cells), _) => {
                let blocks = placed(cells.blocks(), CellBlock::rows);
                let mut edited =
                    crate::Cells::new(blocks.map(|(at, it)| edit.cells(at, it)).collect());
                edited.conventions.clone_from(&cells.conventions);
                RawColumn::Cells(edited)
            }
        })
    }
}

impl Scalar<'_> {
    fn view(&self) -> Scalar<'_> {
        match self {
            Self::Text(text) => Scalar::Text(Cow::Borrowed(text)),
            other => other.clone(),
        }
    }

    fn owned(&self) -> Scalar<'static> {
        match *self {
            Self::Missing => Scalar::Missing,
            Self::Bool(truth) => Scalar::Bool(truth),
            Self::Integer(number) => Scalar::Integer(number),
            Self::Float(number) => Scalar::Float(number),
            Self::Text(ref text) => Scalar::Text(text.to_string().into()),
            Self::Time(nanoseconds) => Scalar::Time(nanoseconds),
            Self::Duration(nanoseconds) => Scalar::Duration(nanoseconds),
            Self::List(ref items) => Scalar::List(items.iter().map(Scalar::owned).collect()),
        }
    }
}
