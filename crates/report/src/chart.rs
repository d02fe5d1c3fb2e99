//! Lines, dots and columns between two axes.

use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use crate::axis::{Axis, Frame};
use crate::canvas::{Canvas, Drawn, Picture, Point, SMALL, WIDTH, font, units};
use crate::colours::{GREY, INK, MUTED, PALETTE, PALETTE_SIZE, PAPER};
use crate::text;

const HEIGHT: f64 = 270.0;
const LEGEND_LINE: f64 = 16.0;

/// How the points of a series are drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// A line through them.
    Line,
    /// A line with a marker at each.
    Markers,
    /// A thin grey line, for one of many.
    Faint,
    /// A dashed line to compare with. An infinite value stands for the end of its axis.
    Reference,
    /// A small dot at each.
    Dots,
    /// Grey dots, behind what matters more.
    FaintDots,
    /// A column from 0 up to each, as wide as the gap between the first two.
    Columns,
}

/// Points that are drawn alike.
#[derive(Clone, Debug)]
pub struct Series {
    mark: Mark,
    points: Vec<[f64; 2]>,
    label: String,
    colour: usize,
}

impl Series {
    /// Points with a NaN are left out.
    pub fn new(mark: Mark, points: impl IntoIterator<Item = [f64; 2]>) -> Self {
        let points = points.into_iter().filter(|[x, y]| !x.is_nan() && !y.is_nan()).collect();
        Self { mark, points, label: String::new(), colour: 0 }
    }

    /// A [`Mark::Line`].
    pub fn line(points: impl IntoIterator<Item = [f64; 2]>) -> Self {
        Self::new(Mark::Line, points)
    }

    /// A reference across the chart at this height.
    pub fn horizontal(y: f64) -> Self {
        Self::new(Mark::Reference, [[f64::NEG_INFINITY, y], [f64::INFINITY, y]])
    }

    /// A reference up the chart at this place.
    pub fn vertical(x: f64) -> Self {
        Self::new(Mark::Reference, [[x, f64::NEG_INFINITY], [x, f64::INFINITY]])
    }

    /// A reference on which both values are equal, between these two.
    pub fn diagonal(low: f64, high: f64) -> Self {
        Self::new(Mark::Reference, [[low, low], [high, high]])
    }

    /// Lists the series in the legend.
    #[must_use]
    pub fn labelled(self, label: impl Into<String>) -> Self {
        Self { label: label.into(), ..self }
    }

    /// Gives it the colour at this position, instead of the first.
    #[must_use]
    pub fn coloured(self, colour: usize) -> Self {
        Self { colour, ..self }
    }

    fn colour(&self) -> RGBColor {
        match self.mark {
            Mark::Faint | Mark::FaintDots => GREY,
            Mark::Reference => MUTED,
            _ => PALETTE[self.colour % PALETTE_SIZE],
        }
    }

    fn draw(&self, canvas: &mut Canvas<'_>, frame: &Frame<'_>) -> Drawn {
        let (colour, places) = (self.colour(), self.points.iter().map(|&it| frame.point(it)));
        match self.mark {
            Mark::Line => canvas.line(&thinned(places), colour, 2.0)?,
            Mark::Faint => canvas.line(&thinned(places), colour.mix(0.6), 0.75)?,
            Mark::Dots | Mark::FaintDots => places.for_each(|place| canvas.dot(place, colour)),
            Mark::Reference => {
                let points: Vec<(f64, f64)> = self.points.iter().map(|&it| it.into()).collect();
                let style = colour.stroke_width(units(1.0));
                frame.area.draw(&DashedPathElement::new(points, units(5.0), units(4.0), style))?;
            }
            Mark::Markers => {
                canvas.line(&thinned(places.clone()), colour, 1.75)?;
                for (&[x, y], [left, top]) in self.points.iter().zip(places) {
                    frame.area.draw(&Circle::new((x, y), units(3.5), PAPER.filled()))?;
                    frame.area.draw(&Circle::new((x, y), units(2.75), colour.filled()))?;
                    let values = [x, y].map(text::short_number).join(", ");
                    canvas.hint([[left - 5.0, top - 5.0], [left + 5.0, top + 5.0]], &values);
                }
            }
            Mark::Columns => {
                for &[x, y] in self.points.iter().filter(|point| point[1] > 0.0) {
                    let [left, top] = frame.point([x - self.half_width(), y]);
                    let [right, bottom] = frame.point([x + self.half_width(), 0.0]);
                    let corners = [[left + 0.25, top.min(bottom - 0.75)], [right - 0.25, bottom]];
                    canvas.rectangle(corners, colour.mix(0.65).filled())?;
                }
            }
        }
        Ok(())
    }

    fn half_width(&self) -> f64 {
        match (self.mark, &self.points[..]) {
            (Mark::Columns, [first, second, ..]) => (second[0] - first[0]) / 2.0,
            _ => 0.0,
        }
    }
}

/// A line without the points that lie within a pixel of the one before.
fn thinned(places: impl Iterator<Item = Point> + Clone) -> Vec<Point> {
    let mut kept: Vec<Point> = places.clone().collect();
    kept.dedup_by(|next, last| (next[0] - last[0]).hypot(next[1] - last[1]) < 1.0);
    kept.extend(places.last());
    kept
}

/// Series between two axes, under a legend of those that have labels.
#[derive(Clone, Debug)]
pub struct Chart {
    axes: [Axis; 2],
    series: Vec<Series>,
}

impl Chart {
    /// A chart without series.
    pub fn new(x: Axis, y: Axis) -> Self {
        Self { axes: [x, y], series: Vec::new() }
    }

    /// Adds a series on top.
    #[must_use]
    pub fn with(self, series: Series) -> Self {
        self.with_all([series])
    }

    /// Adds several.
    #[must_use]
    pub fn with_all(mut self, series: impl IntoIterator<Item = Series>) -> Self {
        self.series.extend(series);
        self
    }

    pub(crate) fn picture(&self) -> Picture {
        let legend = self.legend();
        let top = legend.last().map_or(8.0, |(_, [_, y], _)| y + LEGEND_LINE);
        let xs = self.series.iter().flat_map(|series| {
            let half = series.half_width();
            series.points.iter().flat_map(move |point| [point[0] - half, point[0] + half])
        });
        let ys = self.series.iter().flat_map(|series| &series.points).map(|point| point[1]);
        let (x, y) = (self.axes[0].scale(xs, 7), self.axes[1].scale(ys, 7));
        let left = y.label_width() + 26.0;
        Picture::draw([WIDTH, HEIGHT.max(HEIGHT + top - 40.0)], |canvas| {
            let frame = Frame::draw(canvas, [x, y], top, left)?;
            self.series.iter().try_for_each(|series| series.draw(canvas, &frame))?;
            for (series, [x, y], label) in &legend {
                let (thickness, dashes) = match series.mark {
                    Mark::Reference => (1.0, vec![[0.0, 5.0], [8.0, 13.0]]),
                    Mark::Faint => (1.0, vec![[0.0, 13.0]]),
                    Mark::Dots | Mark::FaintDots => (5.0, vec![[7.0, 12.0]]),
                    Mark::Columns => (9.0, vec![[4.0, 13.0]]),
                    Mark::Line | Mark::Markers => (2.5, vec![[0.0, 13.0]]),
                };
                for dash in dashes {
                    canvas.line(&dash.map(|along| [x + along, *y]), series.colour(), thickness)?;
                }
                canvas.text(label, [x + 17.0, *y], HPos::Left, &font(SMALL, INK))?;
                let end = x + 17.0 + text::width(label, SMALL);
                canvas.hint([[*x, y - 7.0], [end, y + 7.0]], &series.label);
            }
            Ok(())
        })
    }

    /// The place and the label of each entry, line after line.
    fn legend(&self) -> Vec<(&Series, Point, String)> {
        const START: f64 = 4.0;
        let (mut entries, mut x, mut y) = (Vec::new(), START, LEGEND_LINE / 2.0);
        for series in self.series.iter().filter(|series| !series.label.is_empty()) {
            let label = text::fitted(&series.label, SMALL, 150.0);
            let width = 17.0 + text::width(&label, SMALL);
            if x + width > WIDTH {
                (x, y) = (START, y + LEGEND_LINE);
            }
            entries.push((series, [x, y], label));
            x += width + 9.0;
        }
        entries
    }
}
