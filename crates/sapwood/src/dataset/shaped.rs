//! A dataset through ops: its table becomes a batch and a table again, while targets, weights and
//! the rest follow their rows.

use std::borrow::Cow;
use std::collections::BTreeSet;

use sapwood_ops::{Batch, check_ds_id};
use sapwood_table::{Table, kept_rows};

use super::resolved::target_names;
use super::{Dataset, Source};
use crate::Result;

/// The columns of the table that a dataset names, as the table or an op spells them.
pub(crate) struct NamedRoles {
    pub targets: Vec<String>,
    pub offsets: Vec<String>,
    /// Weights, groups, offsets and ignored columns.
    pub excluded: Vec<String>,
    time: Vec<String>,
}

impl NamedRoles {
    pub(crate) fn all(&self) -> Vec<String> {
        [&self.targets[..], &self.excluded, &self.time].concat()
    }
}

/// A dataset whose table is in the hands of ops.
pub(crate) struct Opened<'d> {
    pub batch: Batch<'d>,
    rows: &'d Dataset<'d>,
    /// For each target, the key under which it was put in the batch.
    lent: Vec<Option<String>>,
    /// Keys that outlive `select` and `drop`, though not as features.
    roles: Vec<String>,
    ignored: Vec<String>,
    has_weight: bool,
}

/// A dataset after ops.
pub(crate) struct Shaped<'d> {
    table: Option<Table<'d>>,
    rows: Cow<'d, Dataset<'d>>,
    /// The position of each row in the dataset as it was given, if a filter has run.
    kept: Option<Vec<usize>>,
}

impl<'a> Dataset<'a> {
    /// Names the rows, for the ops whose `ds_id` picks data sets by name.
    #[must_use]
    pub fn ds_id(mut self, name: impl Into<String>) -> Self {
        self.ds_id = name.into();
        self
    }

    pub(crate) fn name(&self) -> &str {
        &self.ds_id
    }

    pub(crate) fn check_name(&self) -> Result<()> {
        if self.ds_id.is_empty() { Ok(()) } else { Ok(check_ds_id(&self.ds_id)?) }
    }

    pub(crate) fn offset_names(&self) -> Option<&[String]> {
        self.offset.as_ref().map(|source| source.names().unwrap_or_default())
    }

    /// `written` are the keys that ops write.
    pub(crate) fn named_roles(&self, written: &[String]) -> NamedRoles {
        let spelt = |name: &String| match self.table.column(name).map(|it| it.name()) {
            Ok(Some(own)) if !written.contains(name) => own.into(),
            _ => name.clone(),
        };
        let names = |source: &Option<Source<'_>>, usual: Option<&str>| -> Vec<String> {
            match source {
                Some(source) => source.names().unwrap_or_default().iter().map(spelt).collect(),
                None => usual.into_iter().map(String::from).collect(),
            }
        };
        let (offsets, ignored) =
            (names(&self.offset, None), self.ignored.iter().map(spelt).collect());
        let group = names(&self.group, self.table.default_group());
        NamedRoles {
            targets: names(&self.target, self.table.default_target()),
            excluded: [names(&self.weight, None), group, offsets.clone(), ignored].concat(),
            offsets,
            time: names(&self.time, None),
        }
    }

    /// What a model would call the targets.
    pub(crate) fn target_names(&self, named: &NamedRoles) -> Result<Vec<String>> {
        let Some(apart @ Source::Apart(_)) = &self.target else { return Ok(named.targets.clone()) };
        Ok(target_names(&apart.resolve(self.table, "target")?))
    }

    /// The weights as far as they are known before any op, which may be what makes them.
    pub(crate) fn known_weights(&self) -> Option<Vec<f64>> {
        let column = self.single(&self.weight, "weight", None).ok().flatten();
        self.kept_weights(column.and_then(|it| it.numbers().ok())).map(Cow::into_owned)
    }

    /// Puts the targets whose key `lends` picks in the table's `batch`, whatever their own names.
    pub(crate) fn open(
        &'a self,
        mut batch: Batch<'a>,
        targets: &[String],
        lends: impl Fn(&String) -> bool,
        usual_roles: &[String],
    ) -> Result<Opened<'a>> {
        self.check_name()?;
        let mut lent = Vec::new();
        // A target that is named as the model's own is in its place, or is made by an op.
        let given = self.target.as_ref().filter(|source| source.names() != Some(targets));
        if let Some(source) = given.filter(|_| targets.iter().any(&lends)) {
            let columns = source.resolve(self.table, "target")?;
            for (key, column) in
                targets.iter().zip(&columns).filter(|_| columns.len() == targets.len())
            {
                let key = lends(key).then(|| key.clone());
                if let Some(key) = &key {
                    batch.insert(key, column.raw().view());
                }
                lent.push(key);
            }
        }
        let roles = [&self.named_roles(&[]).all(), usual_roles].concat();
        batch.spare(roles.iter().chain(lent.iter().flatten()));
        Ok(Opened { batch, rows: self, lent, roles, ignored: Vec::new(), has_weight: true })
    }
}

impl<'d> Opened<'d> {
    /// Keeps these keys, where they are left, from being features.
    pub(crate) fn ignore(&mut self, keys: &BTreeSet<String>) {
        let is_own = |key: &&String| !self.lent.iter().flatten().any(|lent| lent == *key);
        self.ignored.extend(
            keys.iter().filter(is_own).filter(|key| self.batch.get(key).is_some()).cloned(),
        );
    }

    /// Leaves the rows unweighted if their weight `is_made` by an op that has not run.
    pub(crate) fn forget_absent_weight(&mut self, is_made: impl Fn(&String) -> bool) {
        let names = self.rows.weight.as_ref().and_then(Source::names).unwrap_or_default();
        let is_absent =
            |name: &String| !self.batch.has_had(name) && self.rows.table.column(name).is_err();
        self.has_weight = !names.iter().any(|name| is_made(name) && is_absent(name));
    }

    pub(crate) fn close(self) -> Result<Shaped<'d>> {
        let Self { mut batch, rows: given, lent, roles, ignored, has_weight } = self;
        let (filters, mut rows) = (batch.filters().to_vec(), given.clone());
        rows.weight = rows.weight.filter(|_| has_weight);
        let filtered = |table: &Table<'d>| -> Result<Table<'d>> {
            Ok(filters.iter().try_fold(table.clone(), |table, kept| table.filtered(kept))?)
        };
        for (source, role) in [
            (&mut rows.target, "target"),
            (&mut rows.weight, "weight"),
            (&mut rows.offset, "offset"),
            (&mut rows.group, "group"),
            (&mut rows.time, "time"),
        ] {
            let Some(source) = source.as_mut().filter(|_| !filters.is_empty()) else { continue };
            if let Source::Apart(table) = &*source {
                source.resolve(given.table, role)?;
                *source = Source::Apart(filtered(table)?.into());
            }
        }
        if let Some(source) = given.target.as_ref().filter(|_| !lent.is_empty()) {
            let mut targets = Vec::new();
            let columns = source.resolve(given.table, "target")?;
            for ((key, column), name) in lent.iter().zip(&columns).zip(target_names(&columns)) {
                let shaped = key.as_ref().and_then(|key| {
                    batch.restore(key);
                    batch.get(key).cloned()
                });
                let own =
                    || filters.iter().try_fold(column.raw().view(), |it, kept| it.filtered(kept));
                targets.push((name, shaped.map_or_else(own, Ok)?));
                batch.remove(|other| key.as_deref() == Some(other));
            }
            rows.target = Some(Source::Apart(Table::from_columns(targets)?.into()));
        }
        let restored = roles
            .into_iter()
            .filter(|key| !lent.contains(&Some(key.clone())) && batch.restore(key));
        rows.ignored.extend(restored.chain(ignored));
        let kept = kept_rows(&filters);
        if let Some(kept) = kept.as_ref().filter(|_| !rows.kept.is_empty()) {
            rows.kept = kept.iter().map(|&row| given.kept[row]).collect();
        }
        Ok(Shaped { table: Some(batch.into_table()?.into_shaped()), rows: Cow::Owned(rows), kept })
    }
}

impl<'d> Shaped<'d> {
    pub(crate) fn unchanged(rows: &'d Dataset<'d>) -> Self {
        Self { table: None, rows: Cow::Borrowed(rows), kept: None }
    }

    pub(crate) fn dataset(&self) -> Cow<'_, Dataset<'_>> {
        match &self.table {
            Some(table) => Cow::Owned(Dataset { table, ..Dataset::clone(&self.rows) }),
            None => Cow::Borrowed(&*self.rows),
        }
    }

    /// A flag for each of its rows as one for each of the `rows` that were given.
    pub(crate) fn spread(&self, flags: Vec<bool>, rows: usize) -> Vec<bool> {
        let Some(kept) = &self.kept else { return flags };
        let mut spread = vec![false; rows];
        kept.iter().zip(flags).for_each(|(&row, flag)| spread[row] = flag);
        spread
    }
}
