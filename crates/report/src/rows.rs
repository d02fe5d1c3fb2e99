//! Plots with a labelled row for each thing: bars, and swarms of dots.

use std::collections::HashMap;

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use crate::axis::{Axis, FOOT, Frame, Scale};
use crate::canvas::{Canvas, Drawn, NORMAL, Picture, SMALL, WIDTH, font};
use crate::colours::{BLUE, GREY, INK, MUTED, RED, low_to_high};
use crate::text;

const WIDEST_LABEL: f64 = 150.0;

/// Rows of one height that share an axis.
struct Rows<'a> {
    labels: Vec<&'a str>,
    height: f64,
    top: f64,
}

impl Rows<'_> {
    fn left(&self) -> f64 {
        let widest = self.labels.iter().map(|it| text::width(it, NORMAL)).fold(12.0, f64::max);
        widest.min(WIDEST_LABEL) + 9.0
    }

    /// `draw` gets each row's position and the height of its middle, and returns its tooltip.
    fn picture(
        &self,
        scale: Scale,
        mut draw: impl FnMut(&mut Canvas<'_>, &Frame<'_>, usize, f64) -> Drawn<String>,
    ) -> Picture {
        let bottom = self.top + self.height * self.labels.len().max(1) as f64 + 4.0;
        let rows = Axis::named("", Vec::new()).scale([0.0, 1.0].into_iter(), 0);
        Picture::draw([WIDTH, bottom + FOOT], |canvas| {
            let (left, has_zero) = (self.left(), scale.range.contains(&0.0));
            let frame = Frame::draw(canvas, [scale, rows], self.top, left)?;
            if has_zero {
                let [zero, _] = frame.point([0.0, 0.0]);
                canvas.line(&[[zero, self.top], [zero, bottom]], GREY, 0.75)?;
            }
            for (row, label) in self.labels.iter().enumerate() {
                let top = self.top + 2.0 + self.height * row as f64;
                let (middle, label) =
                    (top + self.height / 2.0, text::fitted(label, NORMAL, WIDEST_LABEL));
                canvas.text(&label, [left - 7.0, middle], HPos::Right, &font(NORMAL, INK))?;
                let hint = draw(canvas, &frame, row, middle)?;
                canvas.hint([[0.0, top], [WIDTH, top + self.height]], &hint);
            }
            Ok(())
        })
    }
}

/// One of [`Bars`].
#[derive(Clone, Debug)]
pub struct Bar {
    /// What it stands for.
    pub label: String,
    /// Its length from 0.
    pub value: f64,
    /// The value as it is written beside the bar.
    pub text: String,
}

/// Horizontal bars, from the top down.
#[derive(Clone, Debug)]
pub struct Bars {
    /// What they measure.
    pub axis: Axis,
    /// The bars.
    pub bars: Vec<Bar>,
}

impl Bars {
    pub(crate) fn picture(&self) -> Picture {
        let labels = self.bars.iter().map(|bar| bar.label.as_str()).collect();
        let height = (220.0 / self.bars.len() as f64).clamp(20.0, 44.0);
        let rows = Rows { labels, height, top: 4.0 };
        let values = self.bars.iter().map(|bar| bar.value).filter(|value| value.is_finite());
        let [low, high] = [f64::min, f64::max].map(|end| values.clone().fold(0.0, end));
        // The axis runs on past the longest bar, to make room for its text.
        let text =
            self.bars.iter().map(|it| text::width(&it.text, SMALL)).fold(0.0, f64::max) + 6.0;
        let room = (high - low) * text / (WIDTH - rows.left() - 16.0 - text).max(text);
        let axis = self.axis.clone().between(low, high + room);
        rows.picture(axis.scale(values, 6), |canvas, frame, row, middle| {
            let bar = &self.bars[row];
            let length = if bar.value.is_nan() { 0.0 } else { bar.value };
            let [left, right] =
                [length.min(0.0), length.max(0.0)].map(|x| frame.point([x, 0.0])[0]);
            let half = (height * 0.33).min(11.0);
            let colour = if length < 0.0 { RED } else { BLUE };
            let corners = [[left, middle - half], [right, middle + half]];
            canvas.rectangle(corners, colour.mix(0.85).filled())?;
            canvas.text(&bar.text, [right + 4.0, middle], HPos::Left, &font(SMALL, MUTED))?;
            Ok(format!("{}: {}", bar.label, bar.text))
        })
    }
}

/// One dot of a [`Swarm`].
#[derive(Clone, Copy, Debug)]
pub struct Dot {
    /// Its place along the axis.
    pub value: f64,
    /// From 0 for blue to 1 for red; grey without one.
    pub shade: Option<f64>,
}

/// Rows of dots that pile up where they are dense.
#[derive(Clone, Debug)]
pub struct Swarm {
    /// What the dots' places measure.
    pub axis: Axis,
    /// Each row's label and dots, from the top down.
    pub rows: Vec<(String, Vec<Dot>)>,
    /// Whether to explain the shades as low and high values of a column.
    pub has_key: bool,
}

impl Swarm {
    pub(crate) fn picture(&self) -> Picture {
        let labels = self.rows.iter().map(|row| row.0.as_str()).collect();
        let top = if self.has_key { 22.0 } else { 6.0 };
        let height = ((226.0 - top) / self.rows.len() as f64).clamp(20.0, 60.0);
        let values = self.rows.iter().flat_map(|row| &row.1).map(|dot| dot.value);
        let scale = self.axis.scale(values, 6);
        Rows { labels, height, top }.picture(scale, |canvas, frame, row, middle| {
            if self.has_key && row == 0 {
                draw_key(canvas)?;
            }
            let (label, dots) = &self.rows[row];
            let dots: Vec<_> = dots.iter().filter(|dot| dot.value.is_finite()).collect();
            let places: Vec<f64> =
                dots.iter().map(|dot| frame.point([dot.value, 0.0])[0]).collect();
            for ((dot, &x), rise) in dots.iter().zip(&places).zip(piled(&places, height * 0.38)) {
                canvas.dot([x, middle + rise], dot.shade.map_or(GREY, low_to_high));
            }
            Ok(format!("{label} ({})", text::counted(dots.len(), "row")))
        })
    }
}

/// How far from its row's middle each dot goes, so that those at one place spread out within `reach`.
fn piled(places: &[f64], reach: f64) -> Vec<f64> {
    const SLOT: f64 = 2.0;
    let mut piles: HashMap<i64, u32> = HashMap::new();
    let step = |&place: &f64| {
        let pile = piles.entry((place / SLOT) as i64).or_default();
        *pile += 1;
        f64::from(*pile / 2) * if pile.is_multiple_of(2) { 1.0 } else { -1.0 }
    };
    let steps: Vec<f64> = places.iter().map(step).collect();
    let pixels = (reach / steps.iter().copied().fold(1.0, f64::max)).min(SLOT);
    steps.into_iter().map(|step| step * pixels).collect()
}

fn draw_key(canvas: &Canvas<'_>) -> Drawn {
    let (style, swatch) = (font(SMALL, MUTED), |x: f64| [[x, 4.0], [x + 7.0, 12.0]]);
    canvas.text("Column's value: low", [113.0, 8.0], HPos::Right, &style)?;
    for step in (0..9).map(f64::from) {
        canvas.rectangle(swatch(117.0 + 7.0 * step), low_to_high(step / 8.0).filled())?;
    }
    canvas.text("high", [184.0, 8.0], HPos::Left, &style)?;
    canvas.rectangle(swatch(226.0), GREY.filled())?;
    canvas.text("category or missing", [237.0, 8.0], HPos::Left, &style)
}
