//! Sparse matrices in SciPy's layouts.

use std::borrow::Cow;
use std::ops::AddAssign;

use sapwood_core::{SparseRows, SparseValues};

use crate::{Error, Result, Table};

/// The most columns of a sparse matrix.
pub(crate) const MAX_SPARSE_COLUMNS: usize = 1 << 26;

/// An integer type of a sparse matrix's offsets and indices.
pub trait SparseIndex: Copy + TryInto<usize> {
    /// The indices as `u32`, with one that does not fit past any matrix's last column.
    fn narrow(indices: &[Self]) -> Cow<'_, [u32]> {
        let narrow = |index: usize| u32::try_from(index).unwrap_or(u32::MAX);
        indices.iter().map(|&index| index.try_into().map_or(u32::MAX, narrow)).collect()
    }
}

impl SparseIndex for i64 {}

impl SparseIndex for usize {}

impl SparseIndex for u32 {
    fn narrow(indices: &[Self]) -> Cow<'_, [u32]> {
        indices.into()
    }
}

impl SparseIndex for i32 {
    fn narrow(indices: &[Self]) -> Cow<'_, [u32]> {
        bytemuck::cast_slice(indices).into()
    }
}

impl<'a> Table<'a> {
    /// SciPy's CSR parts, borrowed if each row's indices ascend. Repeats are summed.
    pub fn from_csr<I: SparseIndex>(
        (rows, columns): (usize, usize),
        offsets: &'a [I],
        indices: &'a [I],
        values: SparseValues<'a>,
    ) -> Result<Self> {
        check_width(columns)?;
        let layout = Layout::new(rows, columns, offsets, indices, &values)?;
        Ok(layout.into_rows(columns, values)?.into())
    }

    /// SciPy's CSC parts. Repeats are summed.
    pub fn from_csc<I: SparseIndex>(
        (rows, columns): (usize, usize),
        offsets: &'a [I],
        indices: &'a [I],
        values: SparseValues<'a>,
    ) -> Result<Self> {
        check_width(columns)?;
        let by_column = Layout::new(columns, rows, offsets, indices, &values)?;
        let (layout, values) = match values {
            SparseValues::F32(values) => by_column.transposed(rows, &values, SparseValues::F32),
            SparseValues::F64(values) => by_column.transposed(rows, &values, SparseValues::F64),
        };
        Ok(layout.into_rows(columns, values)?.into())
    }
}

fn check_width(columns: usize) -> Result<()> {
    if columns > MAX_SPARSE_COLUMNS {
        let limit = MAX_SPARSE_COLUMNS;
        return Err(Error::Data(format!(
            "the sparse matrix has {columns} columns; the limit is {limit}"
        )));
    }
    Ok(())
}

type Wrap<'a, T> = fn(Cow<'a, [T]>) -> SparseValues<'a>;

/// Where the entries of each line (a row or a column) lie.
pub(crate) struct Layout<'a> {
    pub offsets: Vec<usize>,
    pub indices: Cow<'a, [u32]>,
}

impl<'a> Layout<'a> {
    fn new<I: SparseIndex>(
        lines: usize,
        length: usize,
        offsets: &[I],
        indices: &'a [I],
        values: &SparseValues<'_>,
    ) -> Result<Self> {
        let offsets: Vec<_> =
            offsets.iter().map(|&at| at.try_into().unwrap_or(usize::MAX)).collect();
        let stored = match values {
            SparseValues::F32(values) => values.len(),
            SparseValues::F64(values) => values.len(),
        };
        let delimited = offsets.len() == lines + 1 && offsets[0] == 0 && offsets.is_sorted();
        if !delimited || offsets[lines] > stored || stored != indices.len() {
            return Err(Error::Data("the sparse matrix's offsets do not match its values".into()));
        }
        let indices = I::narrow(indices);
        if indices[..offsets[lines]].iter().any(|&index| index as usize >= length) {
            return Err(Error::Data("the sparse matrix has an index outside its shape".into()));
        }
        Ok(Self { offsets, indices })
    }

    fn lines(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        self.offsets.windows(2).map(|bounds| bounds[0]..bounds[1])
    }

    /// The matrix whose rows these lines are.
    pub fn into_rows(self, columns: usize, values: SparseValues<'a>) -> Result<SparseRows<'a>> {
        let canonical = self.offsets.last() == Some(&self.indices.len())
            && self.lines().all(|line| self.indices[line].is_sorted_by(|a, b| a < b));
        let (layout, values) = match values {
            _ if canonical => (self, values),
            SparseValues::F32(values) => self.summed(&values, SparseValues::F32),
            SparseValues::F64(values) => self.summed(&values, SparseValues::F64),
        };
        Ok(SparseRows::new(columns, layout.offsets.into(), layout.indices, values)?)
    }

    /// Sorts each line and sums its repeats.
    fn summed<T: Copy + AddAssign>(
        &self,
        values: &[T],
        wrap: Wrap<'a, T>,
    ) -> (Self, SparseValues<'a>) {
        let (mut offsets, mut indices, mut sums) = (vec![0], Vec::new(), Vec::new());
        let mut entries = Vec::new();
        for line in self.lines() {
            entries.clear();
            entries.extend(line.map(|entry| (self.indices[entry], values[entry])));
            entries.sort_by_key(|&(index, _)| index);
            for repeats in entries.chunk_by(|a, b| a.0 == b.0) {
                let (index, mut sum) = repeats[0];
                repeats[1..].iter().for_each(|&(_, value)| sum += value);
                indices.push(index);
                sums.push(sum);
            }
            offsets.push(indices.len());
        }
        (Self { offsets, indices: indices.into() }, wrap(sums.into()))
    }

    fn transposed<T: Copy + Default>(
        &self,
        length: usize,
        values: &[T],
        wrap: Wrap<'a, T>,
    ) -> (Self, SparseValues<'a>) {
        let mut offsets = vec![0; length + 1];
        self.lines().flatten().for_each(|entry| offsets[self.indices[entry] as usize + 1] += 1);
        (0..length).for_each(|line| offsets[line + 1] += offsets[line]);
        let (mut indices, mut moved) =
            (vec![0; offsets[length]], vec![T::default(); offsets[length]]);
        let mut next = offsets.clone();
        for (line, entries) in (0..).zip(self.lines()) {
            for entry in entries {
                let slot = &mut next[self.indices[entry] as usize];
                (indices[*slot], moved[*slot]) = (line, values[entry]);
                *slot += 1;
            }
        }
        (Self { offsets, indices: indices.into() }, wrap(moved.into()))
    }
}
