//! Arrays with a trailing shape, which Arrow holds as lists of lists.

use std::convert::Infallible;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, FixedSizeListArray, Float64Array, LargeListArray};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{DataType, Field, FieldRef};
use fearless_simd::dispatch;
use sapwood_core::{simd, threads};

/// The values that a thread works on at a time. With their results they stay in L2.
pub(crate) const CHUNK: usize = 1 << 14;

fn item_field(items: &ArrayRef) -> FieldRef {
    Field::new_list_field(items.data_type().clone(), true).into()
}

/// Flat values as `rows` rows of this shape, which they must fill.
pub fn nested(flat: ArrayRef, rows: usize, shape: &[usize]) -> ArrayRef {
    with_nulls(flat, rows, shape, None)
}

pub(crate) fn with_nulls(
    flat: ArrayRef,
    rows: usize,
    shape: &[usize],
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    let Some((&width, rest)) = shape.split_first() else { return flat };
    let items = nested(flat, rows * width, rest);
    let lists = FixedSizeListArray::try_new_with_length(
        item_field(&items),
        width as i32,
        items,
        nulls,
        rows,
    );
    Arc::new(lists.expect("the values fill the shape"))
}

/// The flat values and the trailing shape of lists of fixed sizes, as far in as none is missing.
pub fn unnested(array: &ArrayRef) -> (ArrayRef, Vec<usize>) {
    let (mut flat, mut shape) = (array.clone(), Vec::new());
    while let Some(lists) = flat.as_fixed_size_list_opt().filter(|it| it.null_count() == 0) {
        shape.push(lists.value_length() as usize);
        flat = lists.values().clone();
    }
    (flat, shape)
}

pub(crate) fn ragged(
    items: ArrayRef,
    ends: OffsetBuffer<i64>,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    Arc::new(LargeListArray::new(item_field(&items), ends, items, nulls))
}

/// An array of any kind of list.
pub(crate) struct Lists {
    pub items: ArrayRef,
    pub nulls: Option<NullBuffer>,
    pub bounds: Bounds,
    pub rows: usize,
}

pub(crate) enum Bounds {
    Every(usize),
    At(OffsetBuffer<i64>),
}

impl Lists {
    pub fn of(array: &ArrayRef) -> Option<Self> {
        let (items, bounds) = match *array.data_type() {
            DataType::FixedSizeList(_, width) => {
                (array.as_fixed_size_list().values(), Bounds::Every(width as usize))
            }
            DataType::LargeList(_) => {
                let lists = array.as_list::<i64>();
                (lists.values(), Bounds::At(lists.offsets().clone()))
            }
            DataType::List(_) => {
                let lists = array.as_list::<i32>();
                let wide = lists.offsets().iter().map(|&bound| i64::from(bound));
                (lists.values(), Bounds::At(OffsetBuffer::new(wide.collect())))
            }
            _ => return None,
        };
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0).cloned();
        Some(Self { items: items.clone(), nulls, bounds, rows: array.len() })
    }

    /// A row's items, unless its list is missing.
    #[inline]
    pub fn range(&self, row: usize) -> Option<Range<usize>> {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then(|| match &self.bounds {
            Bounds::Every(width) => row * width..(row + 1) * width,
            Bounds::At(bounds) => bounds[row] as usize..bounds[row + 1] as usize,
        })
    }

    /// The same lists of other items. They are lists of varying length, as tags are.
    pub fn holding(self, items: ArrayRef) -> ArrayRef {
        let bounds = match self.bounds {
            Bounds::Every(width) => OffsetBuffer::from_repeated_length(width, self.rows),
            Bounds::At(bounds) => bounds,
        };
        ragged(items, bounds, self.nulls)
    }
}

/// Floats, row after row; NaN is missing.
#[derive(Clone)]
pub(crate) struct Tensor {
    pub values: ScalarBuffer<f64>,
    pub rows: usize,
    pub shape: Vec<usize>,
    /// The rows whose whole list is missing. If all are, the shape is not known, and holds a 0.
    pub nulls: Option<NullBuffer>,
}

impl Tensor {
    pub fn new(values: Vec<f64>, rows: usize, shape: &[usize]) -> Self {
        Self { values: values.into(), rows, shape: shape.into(), nulls: None }
    }

    /// The values of one row.
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether it has rows and all are missing. These do not show what shape they would have.
    pub fn is_blank(&self) -> bool {
        self.rows > 0 && self.values.iter().all(|value| value.is_nan())
    }

    /// Other values for the same rows and shape.
    pub fn holding(self, values: impl Into<ScalarBuffer<f64>>) -> Self {
        Self { values: values.into(), ..self }
    }

    /// [`map_wide`] of its values.
    #[inline(always)]
    pub fn map(self, function: impl Fn(f64) -> f64 + Copy + Sync) -> Self {
        let values = map_wide(&self.values, function);
        self.holding(values)
    }

    pub fn into_array(self) -> ArrayRef {
        let flat = Arc::new(Float64Array::new(self.values, None));
        with_nulls(flat, self.rows, &self.shape, self.nulls)
    }
}

/// A function of each value, on all threads and in the widest vectors.
#[inline(always)]
pub(crate) fn map_wide<T: Copy + Sync, R: Send>(
    values: &[T],
    function: impl Fn(T) -> R + Copy + Sync,
) -> Vec<R> {
    zip_wide([values, values], move |value, _| function(value), |_, _| ())
}

/// The same of two columns of one length. `amend` sees each range of results while it is in cache.
#[inline(always)]
pub(crate) fn zip_wide<T: Copy + Sync, R: Send>(
    [first, second]: [&[T]; 2],
    function: impl Fn(T, T) -> R + Copy + Sync,
    amend: impl Fn(Range<usize>, &mut [R]) + Sync,
) -> Vec<R> {
    #[inline(always)]
    fn each<T: Copy, R>(
        columns: [&[T]; 2],
        room: &mut [MaybeUninit<R>],
        function: impl Fn(T, T) -> R,
    ) {
        for (slot, (&first, &second)) in room.iter_mut().zip(columns[0].iter().zip(columns[1])) {
            slot.write(function(first, second));
        }
    }
    let start = |range: Range<usize>, room: &mut [MaybeUninit<R>]| {
        let columns = [&first[range.clone()], &second[range]];
        dispatch!(simd::level(), _ => each(columns, room, function));
    };
    let amend = |range, results: &mut [R]| {
        amend(range, results);
        Ok::<(), Infallible>(())
    };
    // SAFETY: both slices have a value for each slot of the room, and so all are written.
    let Ok(results) = unsafe { in_chunks(first.len(), 1, start, amend) };
    results
}

/// A function of each value, on this thread. The function should own what it captures: the loop is
/// not vectorised if a result might overwrite that.
#[inline(always)]
pub(crate) fn map_into<T: Copy, R>(
    values: &[T],
    results: &mut [R],
    function: impl Fn(T) -> R + Copy,
) {
    #[inline(always)]
    fn each<T: Copy, R>(values: &[T], results: &mut [R], function: impl Fn(T) -> R) {
        for (result, &value) in results.iter_mut().zip(values) {
            *result = function(value);
        }
    }
    dispatch!(simd::level(), _ => each(values, results, function));
}

/// Whether each value passes a cheap test, on all threads and in the widest vectors.
#[inline(always)]
pub(crate) fn flags<T: Copy + Sync>(
    values: &[T],
    test: impl Fn(T) -> bool + Copy + Sync,
) -> BooleanBuffer {
    let (whole, rest) = values.as_chunks::<64>();
    let mut words = by_rows(whole.len(), 1, |range, words: &mut [u64]| {
        let whole = &whole[range];
        dispatch!(simd::level(), _ => for (word, values) in words.iter_mut().zip(whole) {
            *word = packed(values, test);
        });
    });
    words.push(packed(rest, test));
    BooleanBuffer::new(words.into(), 0, values.len())
}

#[inline(always)]
fn packed<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> u64 {
    let bits = values.iter().enumerate();
    bits.fold(0, |word, (bit, &value)| word | u64::from(test(value)) << bit).to_le()
}

/// `size` results for each of `rows` rows, which `fill` writes for a range of rows at a time, on
/// all threads.
pub(crate) fn by_rows<T: Clone + Default + Send>(
    rows: usize,
    size: usize,
    fill: impl Fn(Range<usize>, &mut [T]) + Sync,
) -> Vec<T> {
    let Ok(filled) = try_by_rows(rows, size, |range, results| {
        fill(range, results);
        Ok::<(), Infallible>(())
    });
    filled
}

/// [`by_rows`], or the error of the earliest range that has one.
pub(crate) fn try_by_rows<T: Clone + Default + Send, E: Send>(
    rows: usize,
    size: usize,
    fill: impl Fn(Range<usize>, &mut [T]) -> Result<(), E> + Sync,
) -> Result<Vec<T>, E> {
    // Clearing the whole result first would be a pass over memory on one thread.
    let clear = |_, room: &mut [MaybeUninit<T>]| room.fill_with(|| MaybeUninit::new(T::default()));
    // SAFETY: `clear` writes every slot.
    unsafe { in_chunks(rows, size, clear, fill) }
}

/// [`try_by_rows`] with other first values than the default.
///
/// # Safety
///
/// `start` must write every slot that it is given.
unsafe fn in_chunks<T: Send, E: Send>(
    rows: usize,
    size: usize,
    start: impl Fn(Range<usize>, &mut [MaybeUninit<T>]) + Sync,
    fill: impl Fn(Range<usize>, &mut [T]) -> Result<(), E> + Sync,
) -> Result<Vec<T>, E> {
    let mut results: Vec<T> = Vec::with_capacity(rows * size);
    if size > 0 {
        let step = CHUNK.div_ceil(size);
        let chunks = results.spare_capacity_mut()[..rows * size].chunks_mut(step * size);
        let outcomes =
            threads::map_if(rows > step, (0..).step_by(step).zip(chunks), |(first, chunk)| {
                let range = first..first + chunk.len() / size;
                start(range.clone(), chunk);
                // SAFETY: every item has just been written, and `MaybeUninit<T>` is laid out as `T`.
                let chunk = unsafe { &mut *(std::ptr::from_mut(chunk) as *mut [T]) };
                fill(range, chunk)
            });
        outcomes.into_iter().collect::<Result<(), E>>()?;
        // SAFETY: the chunks cover this many items, and each chunk has been written.
        unsafe { results.set_len(rows * size) };
    }
    Ok(results)
}
