//! A surface that plotters draws on, with the dots and tooltips that it lacks.

use std::collections::{BTreeMap, BTreeSet};

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

/// Plotters places everything on whole units, which would make curves jagged at one to a pixel.
pub(crate) const UNITS_PER_PIXEL: f64 = 4.0;

/// The width of a plot that fits a phone, and of which three fit a page.
pub(crate) const WIDTH: f64 = 360.0;

pub(crate) const SMALL: f64 = 11.0;
pub(crate) const NORMAL: f64 = 12.0;

/// Dots of one path do not darken each other, so they are dealt out to several.
const DOT_LAYERS: usize = 8;

pub(crate) type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;
pub(crate) type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

/// Pixels from the left and from the top.
pub(crate) type Point = [f64; 2];

/// The same in units.
type Place = (i32, i32);

/// A finished drawing.
pub(crate) struct Picture {
    pub size: Point,
    /// Plotters' own SVG, in which it has escaped all text.
    pub shapes: String,
    /// Paths with their colours, under the shapes.
    pub dots: Vec<(String, String)>,
    pub dot_size: f64,
    pub hints: Vec<Hint>,
}

/// Text to show while the pointer is over a rectangle.
pub(crate) struct Hint {
    pub corner: Place,
    pub size: (i32, i32),
    pub text: String,
}

pub(crate) struct Canvas<'a> {
    pub area: Area<'a>,
    /// By layer and colour. A circle of plotters' takes ten times the bytes of one of these.
    dots: BTreeMap<(usize, [u8; 3]), BTreeSet<Place>>,
    dot_count: usize,
    hints: Vec<Hint>,
}

impl Picture {
    pub fn draw(size: Point, draw: impl FnOnce(&mut Canvas<'_>) -> Drawn) -> Self {
        let mut shapes = String::new();
        let (dots, dot_count, hints) = {
            let backend = SVGBackend::with_string(&mut shapes, (units(size[0]), units(size[1])));
            let area = backend.into_drawing_area();
            let mut canvas = Canvas { area, dots: BTreeMap::new(), dot_count: 0, hints: vec![] };
            draw(&mut canvas).and(canvas.area.present()).expect("a string can be written to");
            (canvas.dots, canvas.dot_count, canvas.hints)
        };
        let dots = dots.into_iter().map(|((_, [red, green, blue]), centres)| {
            let path = centres.iter().map(|(x, y)| format!("M{x} {y}h0")).collect();
            (format!("#{red:02x}{green:02x}{blue:02x}"), path)
        });
        let dot_size = UNITS_PER_PIXEL * if dot_count < 300 { 5.0 } else { 3.25 };
        Self { size, shapes, dots: dots.collect(), dot_size, hints }
    }
}

pub(crate) fn units(pixels: f64) -> u32 {
    (pixels * UNITS_PER_PIXEL).round() as u32
}

fn place([x, y]: Point) -> Place {
    (units(x) as i32, units(y) as i32)
}

pub(crate) fn font(size: f64, colour: RGBColor) -> TextStyle<'static> {
    // The SVG backend divides sizes by this.
    ("inherit", size * UNITS_PER_PIXEL * 1.24).into_font().color(&colour)
}

impl Canvas<'_> {
    /// Text whose middle is at the height of `at`.
    pub fn text(&self, text: &str, at: Point, side: HPos, style: &TextStyle<'_>) -> Drawn {
        self.area.draw_text(text, &style.pos(Pos::new(side, VPos::Center)), place(at))
    }

    pub fn rectangle(&self, corners: [Point; 2], style: impl Into<ShapeStyle>) -> Drawn {
        self.area.draw(&Rectangle::new(corners.map(place), style))
    }

    pub fn line(&self, points: &[Point], colour: impl Color, width: f64) -> Drawn {
        let points: Vec<_> = points.iter().copied().map(place).collect();
        self.area.draw(&PathElement::new(points, colour.stroke_width(units(width))))
    }

    pub fn dot(&mut self, at: Point, RGBColor(red, green, blue): RGBColor) {
        self.dot_count += 1;
        let path = (self.dot_count % DOT_LAYERS, [red, green, blue]);
        self.dots.entry(path).or_default().insert(place(at));
    }

    pub fn hint(&mut self, corners: [Point; 2], text: &str) {
        let [corner, (right, bottom)] = corners.map(place);
        let (size, text) =
            ((right - corner.0, bottom - corner.1), crate::text::shortened(text, 400));
        self.hints.push(Hint { corner, size, text });
    }
}
