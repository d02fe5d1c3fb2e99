//! The parts of a date that recur.

use chrono::{Datelike, NaiveDate};
use sapwood_core::{Column, Labels, MISSING_INTEGER};

/// A place in a cycle, in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// From 0 to 24, with minutes as a fraction.
    Hour,
    /// From 1 for Monday to 7.
    DayOfWeek,
    /// From 1 to 31.
    DayOfMonth,
    /// From 1 to 12.
    Month,
    /// From 1 to 366.
    DayOfYear,
    /// The year, which never recurs.
    Year,
}

impl Part {
    const ALL: [Self; 5] =
        [Self::Hour, Self::DayOfWeek, Self::DayOfMonth, Self::Month, Self::DayOfYear];

    /// What people call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hour => "hour",
            Self::DayOfWeek => "day of week",
            Self::DayOfMonth => "day of month",
            Self::Month => "month",
            Self::DayOfYear => "day of year",
            Self::Year => "year",
        }
    }

    /// Its value at a time, unless that is missing or beyond the calendar.
    #[inline(always)]
    pub fn of(self, ticks: i64, ticks_per_day: i64) -> Option<f64> {
        /// 1 January 1970, counted from 1 January of the year 1.
        const EPOCH_DAY: i64 = 719_163;
        if ticks == MISSING_INTEGER {
            return None;
        }
        let (days, rest) = (ticks.div_euclid(ticks_per_day), ticks.rem_euclid(ticks_per_day));
        let date =
            || NaiveDate::from_num_days_from_ce_opt(days.checked_add(EPOCH_DAY)?.try_into().ok()?);
        Some(match self {
            Self::Hour => 24.0 * rest as f64 / ticks_per_day as f64,
            Self::DayOfWeek => date()?.weekday().number_from_monday().into(),
            Self::DayOfMonth => date()?.day().into(),
            Self::Month => date()?.month().into(),
            Self::DayOfYear => date()?.ordinal().into(),
            Self::Year => date()?.year().into(),
        })
    }

    /// Over fewer days than these it does not recur, and says no more than the date does.
    fn cycle_days(self) -> i64 {
        match self {
            Self::Hour => 1,
            Self::DayOfWeek => 7,
            Self::DayOfMonth => 31,
            Self::Month | Self::DayOfYear => 365,
            Self::Year => i64::MAX,
        }
    }
}

/// One part of a feature that holds ticks since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Calendar {
    /// That feature.
    pub source: usize,
    /// Its unit; positive.
    pub ticks_per_day: i64,
    /// The part.
    pub part: Part,
}

impl Calendar {
    /// The parts that vary and recur among the rows that have weight.
    pub(crate) fn choose(
        source: usize,
        ticks_per_day: i64,
        column: &Column<'_>,
        labels: &Labels<'_>,
    ) -> Vec<Self> {
        let Column::I64(ticks) = column else { return Vec::new() };
        let present = labels.live_rows().map(|row| ticks[row]).filter(|&it| it != MISSING_INTEGER);
        let ends = present.clone().min().into_iter().chain(present.clone().max());
        let ends = labels.site.gather(ends.collect());
        let Some((&first, &last)) = ends.iter().min().zip(ends.iter().max()) else {
            return Vec::new();
        };
        let varies = |it: &Self| present.clone().any(|ticks| it.value(ticks) != it.value(first));
        let days = last.saturating_sub(first) / ticks_per_day;
        let recurring = Part::ALL.into_iter().filter(|part| days >= part.cycle_days());
        recurring
            .map(|part| Self { source, ticks_per_day, part })
            .filter(|it| labels.site.any(varies(it)))
            .collect()
    }

    pub(crate) fn column(&self, source: &Column<'_>) -> impl Iterator<Item = f32> {
        (0..source.rows()).map(move |row| match source {
            Column::I64(ticks) => self.value(ticks[row]).unwrap_or(f32::NAN),
            _ => f32::NAN,
        })
    }

    fn value(&self, ticks: i64) -> Option<f32> {
        self.part.of(ticks, self.ticks_per_day).map(|value| value as f32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(seconds: i64) -> [Option<f32>; 5] {
        Part::ALL.map(|part| Calendar { source: 0, ticks_per_day: 86_400, part }.value(seconds))
    }

    #[test]
    fn parts_hold_on_a_leap_day_and_before_1970() {
        assert_eq!(parts(1_709_213_400), [13.5, 4.0, 29.0, 2.0, 60.0].map(Some));
        assert_eq!(parts(-3600), [23.0, 3.0, 31.0, 12.0, 365.0].map(Some));
        assert_eq!(parts(MISSING_INTEGER), [None; 5]);
        assert_eq!(parts(i64::MAX)[1..], [None; 4]);
    }
}
