//! A path as `X`.

use std::path::PathBuf;

use pyo3::prelude::*;
use sapwood::{Block, Blocks, Cancel, Columns, Dataset, Error, ReadOptions, Result, table};

use super::labelled::{Roles, with_roles};
use crate::error::ParameterError;

pub struct Path(PathBuf, ReadOptions);

impl Path {
    pub(super) fn new(path: PathBuf, given: Vec<(String, String)>) -> PyResult<Self> {
        let mut options = ReadOptions::default();
        for (name, value) in given {
            let refusal = |rule| ParameterError::new_err(format!("`{name}` {rule}, not {value:?}"));
            options.set(&name, &value).map_err(refusal)?;
        }
        Ok(Self(path, options))
    }

    pub fn open(&self, cancel: &Cancel) -> Result<table::Source> {
        Ok(table::Source::open(&self.0, &self.1)?.with_cancel(cancel.clone()))
    }
}

/// Files in blocks, each with its part of the values that were given for all the rows.
#[derive(Debug)]
pub struct Streamed<'a> {
    pub(super) source: table::Source,
    pub(super) roles: Roles<'a>,
}

impl<'a> Streamed<'a> {
    pub fn with_offset(source: table::Source, offset: Option<Columns<'a>>) -> Self {
        Self { source, roles: vec![None, None, offset] }
    }

    /// The result of `work` for each block.
    pub fn map<T>(&self, mut work: impl FnMut(&Dataset<'_>) -> Result<T>) -> Result<Vec<T>> {
        let mut results = Vec::new();
        self.each(&mut |block| work(&block.rows).map(|result| results.push(result)))?;
        Ok(results)
    }
}

impl Blocks for Streamed<'_> {
    fn each(&self, visit: &mut dyn FnMut(&Block<'_>) -> Result<()>) -> Result<()> {
        let apart = || {
            let roles = self.roles.iter().flatten();
            roles.filter_map(
                |role| if let Columns::Table(table) = role { Some(table) } else { None },
            )
        };
        let mut end = 0;
        for block in self.source.blocks() {
            let block = block?;
            end = block.first_row() + block.rows();
            // The remaining rows are only counted, for the message.
            if apart().any(|values| values.rows() < end) {
                continue;
            }
            let roles = self.roles.iter().map(|role| match role {
                Some(Columns::Table(all)) => Ok(Some(all.slice(block.first_row()..end)?.into())),
                other => Ok(other.clone()),
            });
            let roles: Vec<_> = roles.collect::<Result<_>>()?;
            visit(&Block { rows: with_roles(&block, roles.into_iter()), numbers: None })?;
        }
        match apart().filter(|values| values.rows() != end).find_map(|it| it.columns().next()) {
            Some(column) => {
                let problem = format!("has {} values for {end} rows", column.raw().rows());
                Err(Error::from(column.error(None, problem)))
            }
            None => Ok(()),
        }
    }
}
