//! A table as a log of events.

use sapwood_core::threads;
use sapwood_retrieval::Log;
use sapwood_table::{Clock, Level, Levels, Scalar, Table, TableColumn};

use super::picked;
use crate::{Error, Result};

/// The columns of a log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventColumns {
    /// Ids of users, sessions or baskets.
    pub user: String,
    /// Ids of items.
    pub item: String,
    /// Numbers, dates or durations. `None` takes the rows to be in the order of time.
    pub time: Option<String>,
}

impl Default for EventColumns {
    fn default() -> Self {
        Self { user: "user".into(), item: "item".into(), time: Some("time".into()) }
    }
}

/// Which events count as later than the rest.
#[derive(Clone, Debug, PartialEq)]
pub enum Split {
    /// The last event of each user who has more than one.
    Last,
    /// The events from this time on.
    From(Scalar<'static>),
}

/// Each user's items in the order of time. Events with one time keep the order of their rows.
#[derive(Clone, Debug)]
pub struct Events {
    pub(super) log: Log,
    pub(super) items: Levels,
    pub(super) columns: EventColumns,
    users: Levels,
    /// Each event's row in the table.
    rows: Vec<u32>,
    clock: Option<Clock>,
}

impl Events {
    /// Reads the columns. An event without a user, an item or a readable time is an error.
    pub fn new(table: &Table<'_>, columns: &EventColumns) -> Result<Self> {
        let (user, item) = (table.column(&columns.user)?, table.column(&columns.item)?);
        let time = columns.time.as_deref().map(|name| table.column(name)).transpose()?;
        let name = |column: TableColumn<'_>| column.name().unwrap_or_default().to_owned();
        let columns = EventColumns { user: name(user), item: name(item), time: time.map(name) };
        if columns.user == columns.item
            || [&columns.user, &columns.item].map(Some).contains(&columns.time.as_ref())
        {
            return Err(Error::Data(
                "the users, the items and the times need a column each".into(),
            ));
        }
        if table.rows() == 0 {
            return Err(table.error("there are no events").into());
        }
        let ids = || threads::join_if(true, || user.ids("a user"), || item.ids("an item"));
        let ((users, items), times) = threads::join_if(true, ids, || time.map(|it| it.instants()));
        let ((users, user_codes), (items, item_codes)) = (users?, items?);
        let (times, clock) = match times.transpose()? {
            Some((times, clock)) => (times, Some(clock)),
            None => ((0..table.rows() as i64).collect(), None),
        };
        let (log, rows) = Log::new((&user_codes, users.len()), (&item_codes, items.len()), &times)?;
        Ok(Self { log, items, columns, users, rows, clock })
    }

    /// The number of events.
    pub fn count(&self) -> usize {
        self.log.event_count()
    }

    /// The users, ordered by value.
    pub fn users(&self) -> &[Level] {
        &self.users
    }

    /// The items, ordered by value.
    pub fn items(&self) -> &[Level] {
        &self.items
    }

    /// Whether each row of the table is a later event.
    pub fn is_later(&self, split: &Split) -> Result<Vec<bool>> {
        let mut is_later = vec![false; self.count()];
        for (user, earlier) in self.earlier_counts(split)?.into_iter().enumerate() {
            let rows = &self.rows[self.log.events(user)][earlier..];
            rows.iter().for_each(|&row| is_later[row as usize] = true);
        }
        Ok(is_later)
    }

    /// How many of each user's events are not later.
    pub(super) fn earlier_counts(&self, split: &Split) -> Result<Vec<usize>> {
        let users = 0..self.log.user_count();
        let Split::From(cut) = split else {
            return Ok(users.map(|user| (self.log.history(user).len() - 1).max(1)).collect());
        };
        let clock = self.clock.ok_or_else(|| Error::parameter("cut", "needs a column of times"))?;
        let cut = clock.read(cut).ok_or_else(|| {
            let kind = match clock {
                Clock::Whole | Clock::Real => "a number",
                Clock::Date(_) => "a date such as 2026-03-31",
                Clock::Duration(_) => "a duration",
            };
            Error::parameter("cut", format!("must be {kind}, as the times are"))
        })?;
        Ok(users.map(|user| self.log.times(user).partition_point(|&time| time < cut)).collect())
    }

    /// The first events of each user, and the items that those have.
    pub(super) fn earlier(&self, counts: &[usize]) -> Result<(Log, Levels)> {
        let mut log = self.log.keep(|user| 0..counts[user]);
        let (mut numbers, mut kept) = (log.counts(), Vec::new());
        for (item, number) in (0..).zip(&mut numbers).filter(|(_, count)| **count > 0) {
            *number = kept.len() as u32;
            kept.push(item);
        }
        log.renumber(&numbers, kept.len());
        Ok((log, picked(&self.items, &kept)?))
    }
}
