//! The arguments that the retriever's and the tree's methods share.

use pyo3::prelude::*;
use sapwood::retriever::{EventColumns, Events, Search};
use sapwood::{Cancel, Table, Threads};

use super::ids::{Object, ids};
use crate::call::{guarded, interruptible};
use crate::error::{DataError, ParameterError};
use crate::input::{Lender, Source};

/// An argument that counts from 0.
pub fn whole<T: TryFrom<u64>>(name: &str, object: &Object<'_>) -> PyResult<T> {
    let value = object.extract::<u64>().ok().and_then(|value| T::try_from(value).ok());
    value.ok_or_else(|| {
        ParameterError::new_err(format!(
            "parameter `{name}` must be a whole number from 0, not {object:?}"
        ))
    })
}

/// `k`, `beam`, `allow` and `deny`.
#[derive(FromPyObject)]
pub struct Wanted<'py>(Object<'py>, Option<Object<'py>>, Option<Object<'py>>, Option<Object<'py>>);

impl Wanted<'_> {
    pub fn search(&self) -> PyResult<Search> {
        let Self(k, beam, allow, deny) = self;
        Ok(Search {
            beam: beam.as_ref().map(|beam| whole("beam", beam)).transpose()?,
            allow: allow.as_ref().map(|allow| ids(allow, "allow")).transpose()?,
            deny: deny.as_ref().map(|deny| ids(deny, "deny")).transpose()?.unwrap_or_default(),
            ..Search::top(whole("k", k)?)
        })
    }
}

/// Runs `work` on a table, on the threads and open to Ctrl-C.
pub fn with_table<T: Send>(
    data: &Object<'_>,
    threads: Threads,
    work: impl FnOnce(Table<'_>, Cancel) -> sapwood::Result<T> + Send,
) -> PyResult<T> {
    let lender = Lender::default();
    let source = guarded(|| Source::new(data, &lender, None))?;
    interruptible(data.py(), threads, |cancel| work(source.load_unless(&cancel)?, cancel))
}

/// A table, and its columns of users, items and times.
#[derive(FromPyObject)]
pub struct Log<'py>(Object<'py>, String, String, Option<String>);

impl Log<'_> {
    pub fn with<T: Send>(
        self,
        threads: Threads,
        work: impl FnOnce(Events, Cancel) -> sapwood::Result<T> + Send,
    ) -> PyResult<T> {
        let Self(data, user, item, time) = self;
        with_table(&data, threads, |table, cancel| {
            let events = Events::new(&table, &EventColumns { user, item, time })?;
            drop(table);
            work(events, cancel)
        })
    }
}

/// Refuses the list `name` unless it has an entry for each item.
pub fn check_entries(name: &str, entries: usize, items: usize) -> PyResult<()> {
    if entries == items {
        return Ok(());
    }
    Err(DataError::new_err(format!("`{name}` has {entries} entries for {items} items")))
}
