//! One table.

use numpy::ndarray::Ix2;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use sapwood::table::SparseIndex;
use sapwood::table::arrow_array::ffi_stream::RecordBatchStreamReader;
use sapwood::{Cancel, Model, Schema, SparseValues, Table};

use super::column::{column, unexpected};
use super::files::Path;
use super::{Lender, arrow, objects, reduce};
use crate::error::{DataError, DataTypeError, exception};

type Object<'py> = Bound<'py, PyAny>;

/// A table, or the work of making one, which needs no interpreter lock.
pub enum Source<'a> {
    Ready(Table<'a>),
    Sparse((usize, usize), Box<dyn FnOnce() -> sapwood::table::Result<Table<'a>> + Send + 'a>),
    Files(Path),
}

impl<'a> Source<'a> {
    /// Borrows any kind of `X`. A column that `schema` does not name may hold anything.
    pub fn new(x: &Object<'_>, lender: &'a Lender, schema: Option<&Schema>) -> PyResult<Self> {
        match matrix(x, lender).or_else(|| objects::row(x.cast_exact().ok()?)) {
            Some(table) => Ok(Self::Ready(table)),
            None => Self::reduced(&reduce(intern!(x.py(), "table"), x)?, lender, schema),
        }
    }

    /// Converts a result of `sapwood._input.table`.
    pub(super) fn reduced(
        form: &Object<'_>,
        lender: &'a Lender,
        schema: Option<&Schema>,
    ) -> PyResult<Self> {
        let Ok(parts) = form.cast_exact::<PyTuple>() else {
            return matrix(form, lender).map(Self::Ready).ok_or_else(|| unexpected(form));
        };
        let (tag, data) = (parts.get_item(0)?, parts.get_item(1)?);
        match tag.extract()? {
            "path" => Path::new(data.extract()?, parts.get_item(2)?.extract()?).map(Self::Files),
            "named" => named(&data, &parts.get_item(2)?, lender, schema).map(Self::Ready),
            "unnamed" => {
                let forms = data.try_iter()?.enumerate().map(|(position, form)| {
                    column(&form?, lender).map_err(in_column(data.py(), &position.to_string()))
                });
                let rows = parts.get_item(2)?.extract()?;
                let table = Table::from_unnamed(rows, forms.collect::<PyResult<_>>()?);
                table.map(Self::Ready).map_err(exception)
            }
            "arrow_stream" => {
                let reader = RecordBatchStreamReader::try_new(arrow::stream(&data)?);
                let table = Table::from_stream(reader.map_err(arrow::unreadable)?);
                table.map(Self::Ready).map_err(exception)
            }
            format @ ("csr" | "csc") => {
                let (by_row, shape) = (format == "csr", parts.get_item(2)?.extract()?);
                let arrays = data.extract()?;
                Self::sparse::<i32>(by_row, shape, &arrays, lender)
                    .or_else(|| Self::sparse::<i64>(by_row, shape, &arrays, lender))
                    .ok_or_else(|| unexpected(&data))
            }
            _ => Err(unexpected(form)),
        }
    }

    fn sparse<I: SparseIndex + numpy::Element + 'a>(
        by_row: bool,
        shape: (usize, usize),
        [offsets, indices, values]: &[Object<'_>; 3],
        lender: &'a Lender,
    ) -> Option<Self> {
        let (offsets, indices) = (lender.slice::<I>(offsets)?, lender.slice::<I>(indices)?);
        let values = match lender.slice::<f32>(values) {
            Some(values) => SparseValues::F32(values.into()),
            None => SparseValues::F64(lender.slice::<f64>(values)?.into()),
        };
        let build = if by_row { Table::from_csr::<I> } else { Table::from_csc::<I> };
        Some(Self::Sparse(shape, Box::new(move || build(shape, offsets, indices, values))))
    }

    /// The number of rows, unless files must be read to know it.
    pub fn rows(&self) -> Option<usize> {
        self.shape().map(|(rows, _)| rows)
    }

    fn shape(&self) -> Option<(usize, usize)> {
        match self {
            Self::Ready(table) => Some((table.rows(), table.width())),
            Self::Sparse(shape, _) => Some(*shape),
            Self::Files(_) => None,
        }
    }

    /// Refuses a table without columns, in the words that scikit-learn's users know.
    pub(super) fn check_has_columns(&self) -> PyResult<()> {
        let Some((rows, 0)) = self.shape() else { return Ok(()) };
        Err(DataError::new_err(format!(
            "X has 0 feature(s) (shape=({rows}, 0)) while a minimum of 1 is required."
        )))
    }

    /// Refuses the wrong number of unnamed columns, in the words that scikit-learn's users know.
    pub fn check_width(&self, model: &Model) -> PyResult<()> {
        let named = matches!(self, Self::Ready(table) if table.names().is_some());
        let wanted = model.input_count();
        match self.shape() {
            Some((_, width)) if !named && width != wanted => Err(DataError::new_err(format!(
                "X has {width} features, but Sapwood is expecting {wanted} features as input"
            ))),
            _ => Ok(()),
        }
    }

    pub fn load(self) -> sapwood::Result<Table<'a>> {
        self.load_unless(&Cancel::default())
    }

    pub fn load_unless(self, cancel: &Cancel) -> sapwood::Result<Table<'a>> {
        Ok(match self {
            Self::Ready(table) => table,
            Self::Sparse(_, build) => build()?,
            Self::Files(path) => path.open(cancel)?.read()?,
        })
    }
}

fn matrix<'a>(array: &Object<'_>, lender: &'a Lender) -> Option<Table<'a>> {
    (lender.view::<f64, Ix2>(array).map(Table::from))
        .or_else(|| lender.view::<f32, Ix2>(array).map(Table::from))
        .or_else(|| lender.view::<i64, Ix2>(array).map(Table::from))
}

fn named<'a>(
    forms: &Object<'_>,
    names: &Object<'_>,
    lender: &'a Lender,
    schema: Option<&Schema>,
) -> PyResult<Table<'a>> {
    let py = forms.py();
    let unused = |name: &str| {
        schema.is_some_and(|schema| {
            schema.named && schema.fields.iter().all(|field| field.name != name)
        })
    };
    let mut columns = Vec::new();
    for (name, form) in names.try_iter()?.zip(forms.try_iter()?) {
        let name = name?.str()?.to_string_lossy().into_owned();
        match column(&form?, lender) {
            Ok(values) => columns.push((name, values)),
            Err(error) if error.is_instance_of::<DataTypeError>(py) && unused(&name) => {}
            Err(error) => return Err(in_column(py, &format!("`{name}`"))(error)),
        }
    }
    Table::from_columns(columns).map_err(exception)
}

fn in_column(py: Python<'_>, column: &str) -> impl Fn(PyErr) -> PyErr {
    move |error| match error.is_instance_of::<DataTypeError>(py) {
        true => DataTypeError::new_err(format!("column {column} {}", error.value(py))),
        false => error,
    }
}
