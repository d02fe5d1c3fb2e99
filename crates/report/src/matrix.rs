//! A grid of shaded cells, such as a confusion matrix.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use crate::canvas::{NORMAL, Picture, SMALL, WIDTH, font};
use crate::colours::{BLUE, INK, PAPER, blend};
use crate::text;

const WIDEST_LABEL: f64 = 110.0;
const TITLE: f64 = 20.0;

/// Labelled rows and columns of cells.
#[derive(Clone, Debug)]
pub struct Matrix {
    /// What the rows stand for, and what the columns do.
    pub titles: [String; 2],
    /// The label of each row.
    pub rows: Vec<String>,
    /// The label of each column.
    pub columns: Vec<String>,
    /// Each cell's shade from 0 to 1 and its text, row by row.
    pub cells: Vec<(f64, String)>,
}

fn widest<'t>(texts: impl IntoIterator<Item = &'t String>) -> f64 {
    texts.into_iter().map(|it| text::width(it, SMALL)).fold(0.0, f64::max)
}

impl Matrix {
    pub(crate) fn picture(&self) -> Picture {
        let (rows, columns) = (self.rows.len() as f64, self.columns.len() as f64);
        let left = TITLE + widest(&self.rows).min(WIDEST_LABEL) + 6.0;
        let least = (widest(self.cells.iter().map(|cell| &cell.1)) + 4.0).max(22.0);
        let is_wide = left + least * columns > WIDTH;
        let width = match is_wide {
            true => least.max((720.0 / columns).min(64.0)),
            false => (WIDTH - left) / columns,
        };
        let height = (220.0 / rows).clamp(20.0, 90.0);
        let is_turned = width < 56.0 && widest(&self.columns) > width - 4.0;
        let foot = if is_turned { widest(&self.columns).min(WIDEST_LABEL) + 8.0 } else { 20.0 };
        let [right, bottom] = [left + width * columns, height * rows];
        Picture::draw([right, bottom + foot + TITLE], |canvas| {
            let (label, title) = (font(SMALL, INK), font(NORMAL, INK));
            for (at, (shade, text)) in self.cells.iter().enumerate() {
                let (row, column) = (at / self.columns.len(), at % self.columns.len());
                let [x, y] = [left + width * column as f64, height * row as f64];
                let corners = [[x, y], [x + width - 1.0, y + height - 1.0]];
                let shade = if shade.is_nan() { 0.0 } else { *shade };
                canvas.rectangle(corners, blend(PAPER, BLUE, 0.04 + 0.96 * shade).filled())?;
                if !text.is_empty() {
                    let size = if height > 40.0 && width > 1.5 * least { 14.0 } else { SMALL };
                    let style = font(size, if shade > 0.7 { PAPER } else { INK });
                    let middle = [x + width / 2.0 - 0.5, y + height / 2.0 - 0.5];
                    canvas.text(text, middle, HPos::Center, &style)?;
                    let [down, across] = [&self.rows[row], &self.columns[column]];
                    let [first, second] = &self.titles;
                    canvas.hint(corners, &format!("{first} {down}\n{second} {across}\n{text}"));
                }
            }
            for (row, name) in (0..).map(f64::from).zip(&self.rows) {
                let name = text::fitted(name, SMALL, WIDEST_LABEL);
                canvas.text(&name, [left - 6.0, height * (row + 0.5)], HPos::Right, &label)?;
            }
            for (column, name) in (0..).map(f64::from).zip(&self.columns) {
                let x = left + width * (column + 0.5);
                if is_turned {
                    let name = text::fitted(name, SMALL, WIDEST_LABEL);
                    let turned = label.transform(FontTransform::Rotate270);
                    canvas.text(&name, [x, bottom + 4.0], HPos::Right, &turned)?;
                } else {
                    let name = text::fitted(name, SMALL, width - 4.0);
                    canvas.text(&name, [x, bottom + 10.0], HPos::Center, &label)?;
                }
            }
            let turned = title.transform(FontTransform::Rotate270);
            canvas.text(&self.titles[0], [8.0, bottom / 2.0], HPos::Center, &turned)?;
            let under = [left.midpoint(right), bottom + foot + TITLE / 2.0];
            canvas.text(&self.titles[1], under, HPos::Center, &title)
        })
    }
}
