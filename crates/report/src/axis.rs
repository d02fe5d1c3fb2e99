//! Axes: their ranges and ticks, and the frame that two of them make.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, ValueFormatter};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use crate::canvas::{Canvas, Drawn, NORMAL, Point, SMALL, UNITS_PER_PIXEL, font, units};
use crate::colours::{GREY, INK, MUTED};
use crate::text;

/// The height of the ticks and the title under a frame.
pub(crate) const FOOT: f64 = 40.0;

/// Beyond this, the length of a range could overflow.
const LARGEST: f64 = 1e300;

/// What an axis measures. Unless told otherwise it spans its data, with plain numbers as ticks.
#[derive(Clone, Debug, Default)]
pub struct Axis {
    title: String,
    ends: [Option<f64>; 2],
    ticks: Ticks,
}

#[derive(Clone, Debug, Default)]
enum Ticks {
    #[default]
    Numbers,
    Whole,
    Percentages,
    Named(Vec<(f64, String)>),
}

impl Axis {
    /// An axis of any numbers.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    /// An axis with ticks at whole numbers only.
    pub fn whole(title: impl Into<String>) -> Self {
        Self { ticks: Ticks::Whole, ..Self::new(title) }
    }

    /// An axis of shares of 1, shown as percentages.
    pub fn shares(title: impl Into<String>) -> Self {
        Self { ticks: Ticks::Percentages, ..Self::new(title) }
    }

    /// An axis with these ticks alone.
    pub fn named(title: impl Into<String>, ticks: Vec<(f64, String)>) -> Self {
        Self { ticks: Ticks::Named(ticks), ..Self::new(title) }
    }

    /// Fixes the lower end.
    #[must_use]
    pub fn starting_at(self, low: f64) -> Self {
        Self { ends: [Some(low), self.ends[1]], ..self }
    }

    /// Fixes both ends.
    #[must_use]
    pub fn between(self, low: f64, high: f64) -> Self {
        Self { ends: [Some(low), Some(high)], ..self }
    }

    /// The axis as it shows these values, with at most `most_ticks` ticks.
    pub(crate) fn scale(&self, values: impl Iterator<Item = f64>, most_ticks: usize) -> Scale {
        let values = values.chain(self.ends.into_iter().flatten()).filter(|it| it.is_finite());
        let ends = values.map(|it| [it.clamp(-LARGEST, LARGEST); 2]);
        let [low, high] =
            ends.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]).unwrap_or([0.0, 1.0]);
        let size = low.abs().max(high.abs());
        let is_point = high - low <= (size * 1e-12).max(1.0 / LARGEST);
        let margin = match is_point {
            true if size < 1.0 / LARGEST => 1.0,
            true => size / 10.0,
            false => (high - low) * 0.04,
        };
        let [fixed_low, fixed_high] = self.ends.map(|it| it.filter(|it| it.is_finite()));
        let range = match (fixed_low.unwrap_or(low - margin), fixed_high.unwrap_or(high + margin)) {
            (start, end) if !is_point && start < end && end - start < 4.0 * LARGEST => start..end,
            _ => low - if fixed_low.is_some() { 0.0 } else { margin }..high + margin,
        };
        Scale { title: self.title.clone(), ticks: self.ticks_in(&range, most_ticks), range }
    }

    fn ticks_in(&self, range: &Range<f64>, most: usize) -> Vec<(f64, String)> {
        if let Ticks::Named(ticks) = &self.ticks {
            return ticks.iter().filter(|tick| range.contains(&tick.0)).cloned().collect();
        }
        // Plotters' tolerances suit a range of about 1, so it is given one.
        let unit = 10_f64.powf((range.end - range.start).log10().floor());
        let scaled = RangedCoordf64::from(range.start / unit - 1e-9..range.end / unit + 1e-9);
        let values: Vec<f64> = scaled.key_points(most).into_iter().map(|it| it * unit).collect();
        let step = if let [first, second, ..] = values[..] { second - first } else { unit };
        let size = range.start.abs().max(range.end.abs());
        let tick = |value: f64| match self.ticks {
            Ticks::Whole if (value - value.round()).abs() > 1e-6 => None,
            Ticks::Whole => Some((value, label(value, step.max(1.0), size))),
            Ticks::Percentages => {
                Some((value, label(100.0 * value, 100.0 * step, 100.0 * size) + "%"))
            }
            _ => Some((value, label(value, step, size))),
        };
        values.into_iter().filter_map(tick).collect()
    }
}

/// A tick with the digits that tell it from those a `step` away, on an axis that reaches `size`.
fn label(value: f64, step: f64, size: f64) -> String {
    let decimals = |step: f64| (-(step * 1.001).log10().floor()).max(0.0) as usize;
    let suffixes = [(1e9, "B"), (1e6, "M"), (1e3, "k")].into_iter();
    let mut suffixes =
        suffixes.filter(|&(unit, _)| size >= f64::max(unit, 1e4) && step >= unit / 11.0);
    let digits = match suffixes.next() {
        _ if value.abs() < step / 2.0 => return "0".into(),
        _ if !(1e-4..1e12).contains(&size) => {
            let first_digit = 10_f64.powf((value.abs() * 1.001).log10().floor());
            format!("{:.*e}", decimals(step / first_digit), value.abs())
        }
        Some((unit, suffix)) => format!("{:.*}{suffix}", decimals(step / unit), value.abs() / unit),
        None => format!("{:.*}", decimals(step), value.abs()),
    };
    text::signed(value, digits)
}

/// An axis whose range and ticks are settled.
#[derive(Clone)]
pub(crate) struct Scale {
    title: String,
    pub range: Range<f64>,
    ticks: Vec<(f64, String)>,
}

impl Scale {
    pub fn label_width(&self) -> f64 {
        self.ticks.iter().map(|tick| text::width(&tick.1, SMALL)).fold(0.0, f64::max)
    }

    /// Drops every other tick until their labels fit side by side.
    fn thinned(mut self, length: f64) -> Self {
        let pixels = length / (self.range.end - self.range.start);
        while self
            .ticks
            .windows(2)
            .any(|it| (it[1].0 - it[0].0) * pixels < self.label_width() + 6.0)
        {
            let zero = self.ticks.iter().position(|tick| tick.1 == "0").unwrap_or(0);
            self.ticks = self.ticks.into_iter().skip(zero % 2).step_by(2).collect();
        }
        self
    }
}

impl Ranged for Scale {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, limit: (i32, i32)) -> i32 {
        RangedCoordf64::from(self.range())
            .map(&value.clamp(self.range.start, self.range.end), limit)
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let bold = self.ticks.iter().filter(|_| !hint.weight().allow_light_points());
        bold.map(|tick| tick.0).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Scale {
    fn format_ext(&self, value: &f64) -> String {
        self.ticks
            .iter()
            .find(|tick| tick.0 == *value)
            .map(|tick| tick.1.clone())
            .unwrap_or_default()
    }
}

/// Two axes that have been drawn, and the space between them.
pub(crate) struct Frame<'a> {
    pub area: DrawingArea<SVGBackend<'a>, Cartesian2d<Scale, Scale>>,
}

impl<'a> Frame<'a> {
    /// Fills the canvas, but for `top` pixels above and `left` for the labels of `y`.
    pub fn draw(canvas: &Canvas<'a>, [x, y]: [Scale; 2], top: f64, left: f64) -> Drawn<Self> {
        let [width, height] = <[u32; 2]>::from(canvas.area.dim_in_pixel())
            .map(|units| f64::from(units) / UNITS_PER_PIXEL);
        let right = (x.label_width() / 2.0).max(6.0);
        let length = width - left - right;
        let x_title = text::fitted(&x.title, NORMAL, length + 2.0 * right.min(left));
        let y_title = text::fitted(&y.title, NORMAL, height - top - FOOT + 2.0 * top.min(FOOT));
        let mut chart = ChartBuilder::on(&canvas.area)
            .margin_top(units(top))
            .margin_right(units(right))
            .margin_bottom(units(1.0))
            .margin_left(units(1.0))
            .x_label_area_size(units(FOOT - 1.0))
            .y_label_area_size(units(left - 1.0))
            .build_cartesian_2d(x.thinned(length), y)?;
        chart
            .configure_mesh()
            .bold_line_style(INK.mix(0.08).stroke_width(units(1.0)))
            .axis_style(GREY.stroke_width(units(0.75)))
            .set_all_tick_mark_size(units(3.0))
            .label_style(font(SMALL, MUTED))
            .axis_desc_style(font(NORMAL, INK))
            .x_desc(x_title)
            .y_desc(y_title)
            .draw()?;
        Ok(Self { area: chart.plotting_area().clone() })
    }

    /// Where these values are on the canvas, or the nearest place inside the frame.
    pub fn point(&self, [x, y]: [f64; 2]) -> Point {
        let place = self.area.map_coordinate(&(x, y));
        <[i32; 2]>::from(place).map(|units| f64::from(units) / UNITS_PER_PIXEL)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: Axis, values: [f64; 2]) -> Vec<String> {
        axis.scale(values.into_iter(), 6).ticks.into_iter().map(|tick| tick.1).collect()
    }

    #[test]
    fn ticks_are_short_and_round() {
        assert_eq!(labels(Axis::new(""), [-0.1, 0.2]), ["−0.1", "0", "0.1", "0.2"]);
        assert_eq!(labels(Axis::new(""), [0.0, 3e4]), ["0", "10k", "20k", "30k"]);
        assert_eq!(labels(Axis::new(""), [1e-20, 4e-20]), ["1e-20", "2e-20", "3e-20", "4e-20"]);
        assert_eq!(labels(Axis::whole(""), [1.0, 2.0]), ["1", "2"]);
        assert_eq!(labels(Axis::shares("").between(0.0, 1.0), [0.3, 0.4])[5], "100%");
    }

    #[test]
    fn any_values_give_a_finite_range_with_distinct_ticks() {
        let values =
            [0.0, 5e-324, 1e-200, 1.0, 1.0 + 1e-15, 1.0 + 1e-11, 1e18, f64::MAX, f64::INFINITY];
        let values: Vec<f64> = values.iter().flat_map(|&it| [it, -it]).chain([f64::NAN]).collect();
        for (&a, &b) in values.iter().flat_map(|a| values.iter().map(move |b| (a, b))) {
            for axis in [Axis::new(""), Axis::new("").starting_at(0.0), Axis::new("").between(a, b)]
            {
                let Scale { range, ticks, .. } = axis.scale([a, b].into_iter(), 6);
                assert!((range.end - range.start).is_normal() && !range.is_empty(), "{a} {b}");
                assert!(ticks.windows(2).all(|it| it[0].1 != it[1].1), "{a} {b} {ticks:?}");
            }
        }
    }
}
