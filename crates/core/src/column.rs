//! Features as the learners see them: borrowed where the caller's layout allows.

use std::borrow::Cow;
use std::ops::Range;

use ndarray::{ArrayBase, ArrayView2, CowRepr, Ix1, s};

use crate::{Error, Result};

/// One value a row, owned or borrowed with any stride.
// Unlike `CowArray`, which hides its element type in a projection, this is covariant in `'a`.
pub type Values<'a, T> = ArrayBase<CowRepr<'a, T>, Ix1, T>;

/// Marks a missing value in [`Column::I64`]. It is also NumPy's `NaT`.
pub const MISSING_INTEGER: i64 = i64::MIN;

/// Marks a missing or unseen level in [`Column::Levels`].
pub const MISSING_LEVEL: u32 = u32::MAX;

/// One feature. The three number types are interchangeable between training and prediction.
#[derive(Clone, Debug)]
pub enum Column<'a> {
    /// Numbers; NaN is missing.
    F32(Values<'a, f32>),
    /// Numbers; NaN is missing.
    F64(Values<'a, f64>),
    /// Integers and timestamps at full precision; [`MISSING_INTEGER`] is missing.
    I64(Values<'a, i64>),
    /// Category codes below `levels`; any other code is missing.
    Levels {
        /// The code of each row.
        codes: Values<'a, u32>,
        /// The number of known levels.
        levels: u32,
    },
    /// Any number of category codes a row, such as tags.
    LevelSets(LevelSets),
}

impl Column<'_> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
            Self::I64(values) => values.len(),
            Self::Levels { codes, .. } => codes.len(),
            Self::LevelSets(sets) => sets.offsets.len() - 1,
        }
    }

    /// Some of its rows.
    pub fn slice(&self, rows: Range<usize>) -> Column<'_> {
        match self {
            Self::F32(values) => Column::F32(values.slice(s![rows]).into()),
            Self::F64(values) => Column::F64(values.slice(s![rows]).into()),
            Self::I64(values) => Column::I64(values.slice(s![rows]).into()),
            Self::Levels { codes, levels } => {
                Column::Levels { codes: codes.slice(s![rows]).into(), levels: *levels }
            }
            Self::LevelSets(sets) if rows.len() == self.rows() => Column::LevelSets(sets.clone()),
            Self::LevelSets(sets) => {
                let rows = rows.map(|row| sets.row(row).iter().copied());
                Column::LevelSets(LevelSets::new(rows, sets.levels))
            }
        }
    }

    /// The same column, borrowed.
    pub fn view(&self) -> Column<'_> {
        self.slice(0..self.rows())
    }
}

/// A set of category codes for each row. Clones share the storage.
#[derive(Clone, Debug)]
pub struct LevelSets {
    offsets: std::sync::Arc<[usize]>,
    codes: std::sync::Arc<[u32]>,
    levels: u32,
}

impl LevelSets {
    /// Collects each row's codes, dropping repeats and codes that are not below `levels`.
    pub fn new<R: IntoIterator<Item = u32>>(
        rows: impl IntoIterator<Item = R>,
        levels: u32,
    ) -> Self {
        let (mut offsets, mut codes, mut set) = (vec![0], Vec::new(), Vec::new());
        for row in rows {
            set.extend(row.into_iter().filter(|&code| code < levels));
            set.sort_unstable();
            set.dedup();
            codes.append(&mut set);
            offsets.push(codes.len());
        }
        Self { offsets: offsets.into(), codes: codes.into(), levels }
    }

    /// The codes of one row, ascending.
    pub fn row(&self, row: usize) -> &[u32] {
        &self.codes[self.offsets[row]..self.offsets[row + 1]]
    }

    /// The number of known levels.
    pub fn levels(&self) -> u32 {
        self.levels
    }
}

/// The stored values of a sparse matrix.
#[derive(Clone, Debug)]
pub enum SparseValues<'a> {
    /// Single precision.
    F32(Cow<'a, [f32]>),
    /// Double precision.
    F64(Cow<'a, [f64]>),
}

/// Number features in compressed sparse rows. An absent entry is zero, and NaN is missing.
#[derive(Clone, Debug)]
pub struct SparseRows<'a> {
    columns: usize,
    offsets: Cow<'a, [usize]>,
    indices: Cow<'a, [u32]>,
    values: SparseValues<'a>,
    absent: f64,
}

impl<'a> SparseRows<'a> {
    /// Checks that `offsets` delimit the rows and that each row's `indices` strictly ascend.
    pub fn new(
        columns: usize,
        offsets: Cow<'a, [usize]>,
        indices: Cow<'a, [u32]>,
        values: SparseValues<'a>,
    ) -> Result<Self> {
        let stored = match &values {
            SparseValues::F32(values) => values.len(),
            SparseValues::F64(values) => values.len(),
        };
        let delimited = offsets.first() == Some(&0) && offsets.last() == Some(&indices.len());
        if !delimited || !offsets.is_sorted() || stored != indices.len() {
            return Err(Error::Data("the sparse matrix's offsets do not match its values".into()));
        }
        for (row, bounds) in offsets.windows(2).enumerate() {
            let row_indices = &indices[bounds[0]..bounds[1]];
            if !row_indices.is_sorted_by(|a, b| a < b)
                || row_indices.last().is_some_and(|&last| last as usize >= columns)
            {
                return Err(Error::Data(format!(
                    "the sparse matrix's column indices at row index {row} must ascend and stay \
                     below {columns}"
                )));
            }
        }
        Ok(Self { columns, offsets, indices, values, absent: 0.0 })
    }

    /// What prediction takes an absent entry for: zero, or NaN after
    /// [`Features::with_absent_missing`].
    pub fn absent(&self) -> f64 {
        self.absent
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The number of features.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The number of stored entries in `rows`.
    pub fn entries(&self, rows: Range<usize>) -> usize {
        self.offsets[rows.end] - self.offsets[rows.start]
    }

    /// One row's stored entries as (column, value), by ascending column.
    #[inline]
    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> + '_ {
        (self.offsets[row]..self.offsets[row + 1]).map(|entry| {
            let value = match &self.values {
                SparseValues::F32(values) => f64::from(values[entry]),
                SparseValues::F64(values) => values[entry],
            };
            (self.indices[entry] as usize, value)
        })
    }

    /// Some of its rows.
    pub fn slice(&self, rows: Range<usize>) -> SparseRows<'_> {
        let entries = self.offsets[rows.start]..self.offsets[rows.end];
        let offsets = self.offsets[rows.start..=rows.end].iter();
        SparseRows {
            columns: self.columns,
            absent: self.absent,
            offsets: offsets.map(|offset| offset - entries.start).collect(),
            indices: self.indices[entries.clone()].into(),
            values: match &self.values {
                SparseValues::F32(values) => SparseValues::F32(values[entries].into()),
                SparseValues::F64(values) => SparseValues::F64(values[entries].into()),
            },
        }
    }

    /// The same matrix, borrowed.
    pub fn view(&self) -> SparseRows<'_> {
        SparseRows {
            columns: self.columns,
            absent: self.absent,
            offsets: Cow::Borrowed(&self.offsets),
            indices: Cow::Borrowed(&self.indices),
            values: match &self.values {
                SparseValues::F32(values) => SparseValues::F32(Cow::Borrowed(values)),
                SparseValues::F64(values) => SparseValues::F64(Cow::Borrowed(values)),
            },
        }
    }
}

/// A table of features, numbered from 0: first the columns, then those of the sparse matrix.
#[derive(Clone, Debug)]
pub struct Features<'a> {
    rows: usize,
    columns: Vec<Column<'a>>,
    sparse: Option<SparseRows<'a>>,
}

impl<'a> Features<'a> {
    /// Checks that every part has `rows` rows.
    pub fn new(
        rows: usize,
        columns: Vec<Column<'a>>,
        sparse: Option<SparseRows<'a>>,
    ) -> Result<Self> {
        let lengths = columns.iter().map(Column::rows).chain(sparse.iter().map(SparseRows::rows));
        match lengths.enumerate().find(|&(_, length)| length != rows) {
            Some((feature, length)) => Err(Error::Data(format!(
                "feature {feature} has {length} rows where {rows} were expected"
            ))),
            None => Ok(Self { rows, columns, sparse }),
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of features, sparse ones included.
    pub fn count(&self) -> usize {
        self.columns.len() + self.sparse.as_ref().map_or(0, SparseRows::columns)
    }

    /// The features that are not sparse.
    pub fn columns(&self) -> &[Column<'a>] {
        &self.columns
    }

    /// The sparse features, which are numbered after the columns.
    pub fn sparse(&self) -> Option<&SparseRows<'a>> {
        self.sparse.as_ref()
    }

    /// The same table for trees that take a sparse matrix's absent entries for missing. It is for
    /// prediction alone: training always takes them for zero.
    #[must_use]
    pub fn with_absent_missing(self) -> Self {
        Self { sparse: self.sparse.map(|matrix| SparseRows { absent: f64::NAN, ..matrix }), ..self }
    }

    /// Its columns and its sparse matrix.
    pub fn into_parts(self) -> (Vec<Column<'a>>, Option<SparseRows<'a>>) {
        (self.columns, self.sparse)
    }

    /// Some of its rows.
    pub fn slice(&self, rows: Range<usize>) -> Features<'_> {
        Features {
            rows: rows.len(),
            columns: self.columns.iter().map(|column| column.slice(rows.clone())).collect(),
            sparse: self.sparse.as_ref().map(|matrix| matrix.slice(rows)),
        }
    }

    /// The same table, borrowed.
    pub fn view(&self) -> Features<'_> {
        Features {
            rows: self.rows,
            columns: self.columns.iter().map(Column::view).collect(),
            sparse: self.sparse.as_ref().map(SparseRows::view),
        }
    }
}

macro_rules! features_from_matrix {
    ($($number:ty => $variant:ident),*) => {$(
        impl<'a> From<ArrayView2<'a, $number>> for Features<'a> {
            fn from(matrix: ArrayView2<'a, $number>) -> Self {
                let column = |index| matrix.index_axis_move(ndarray::Axis(1), index).into();
                let columns = (0..matrix.ncols()).map(|index| Column::$variant(column(index)));
                Self { rows: matrix.nrows(), columns: columns.collect(), sparse: None }
            }
        }
    )*};
}
features_from_matrix!(f32 => F32, f64 => F64);
