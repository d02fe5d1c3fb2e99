//! The one number type that a column has in all its blocks.

use sapwood_core::{Column, MISSING_INTEGER};
use serde::{Deserialize, Serialize};

use super::convert::{floats, owned};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Storage {
    F32,
    F64,
    I64,
}

impl Storage {
    pub fn of(column: &Column<'_>) -> Option<Self> {
        match column {
            Column::F32(_) => Some(Self::F32),
            Column::F64(_) => Some(Self::F64),
            Column::I64(_) => Some(Self::I64),
            _ => None,
        }
    }

    pub fn merge(self, other: Self) -> Self {
        if self == other { self } else { Self::F64 }
    }

    /// Only doubles take values of another type, so a column that has any stays as it is otherwise.
    pub fn cast(self, column: Column<'_>) -> Column<'_> {
        if Self::of(&column).is_none_or(|own| own == self) {
            return column;
        }
        let values = floats(&column);
        match self {
            Self::F64 => Column::F64(owned(values)),
            _ if !values.iter().all(|value| value.is_nan()) => column,
            Self::F32 => Column::F32(owned(vec![f32::NAN; values.len()])),
            Self::I64 => Column::I64(owned(vec![MISSING_INTEGER; values.len()])),
        }
    }
}
