//! A decision tree, with its root on the left.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use crate::canvas::{Canvas, Drawn, NORMAL, Picture, SMALL, font};
use crate::colours::{BLUE, GREY, INK, MUTED, PAPER, RED, blend};
use crate::text;

const BOX: [f64; 2] = [244.0, 60.0];
const GAP: [f64; 2] = [54.0, 6.0];

/// A box of a tree, with all that hangs from it.
#[derive(Clone, Debug)]
pub struct TreeNode {
    /// What the node asks or gives.
    pub text: String,
    /// A line in smaller type.
    pub note: String,
    /// From -1 for blue to 1 for red.
    pub tint: f64,
    /// The share of all rows that reach it, which sets the thickness of its branch.
    pub share: f64,
    /// Where yes and no lead.
    pub children: Option<Box<[TreeNode; 2]>>,
}

impl TreeNode {
    /// The boxes across and down.
    fn extent(&self) -> [f64; 2] {
        self.children.as_deref().map_or([1.0, 1.0], |[yes, no]| {
            let (yes, no) = (yes.extent(), no.extent());
            [1.0 + yes[0].max(no[0]), yes[1] + no[1]]
        })
    }

    pub(crate) fn picture(&self) -> Picture {
        let size = [0, 1].map(|it| self.extent()[it] * (BOX[it] + GAP[it]) - GAP[it] + 2.0);
        Picture::draw(size, |canvas| self.draw(canvas, 1.0, &mut 1.0).map(drop))
    }

    /// Draws the last boxes from `free` down. Returns the height of this one's middle.
    fn draw(&self, canvas: &mut Canvas<'_>, left: f64, free: &mut f64) -> Drawn<f64> {
        let (right, next) = (left + BOX[0], left + BOX[0] + GAP[0]);
        let middle = if let Some(children @ [yes, no]) = self.children.as_deref() {
            let ends = [yes.draw(canvas, next, free)?, no.draw(canvas, next, free)?];
            let middle = ends[0].midpoint(ends[1]);
            for ((child, end), (answer, rise)) in
                children.iter().zip(ends).zip([("yes", -1.0), ("no", 1.0)])
            {
                let along = |step: u8| {
                    let share = f64::from(step) / 24.0;
                    let eased = share * share * (3.0 - 2.0 * share);
                    [right + GAP[0] * share, middle + (end - middle) * eased]
                };
                let thickness = 1.0 + 7.0 * child.share.clamp(0.0, 1.0);
                canvas.line(&Vec::from_iter((0..=24).map(along)), GREY.mix(0.6), thickness)?;
                let beside = [next - 4.0, end + rise * (thickness / 2.0 + 7.0)];
                canvas.text(answer, beside, HPos::Right, &font(SMALL, MUTED))?;
            }
            middle
        } else {
            *free += BOX[1] + GAP[1];
            *free - GAP[1] - BOX[1] / 2.0
        };
        let corners = [[left, middle - BOX[1] / 2.0], [right, middle + BOX[1] / 2.0]];
        let colour = if self.tint < 0.0 { BLUE } else { RED };
        let strength = if self.tint.is_nan() { 0.0 } else { 0.3 * self.tint.abs() };
        canvas.rectangle(corners, blend(PAPER, colour, strength).filled())?;
        let [[_, top], [_, bottom]] = corners;
        let outline = [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]];
        canvas.line(&outline, GREY, 0.75)?;
        let lines = text::wrapped(&self.text, NORMAL, BOX[0] - 14.0, 3);
        let mut y = middle - 6.5 * lines.len() as f64;
        for line in &lines {
            canvas.text(line, [left + 8.0, y], HPos::Left, &font(NORMAL, INK))?;
            y += 13.0;
        }
        let note = text::fitted(&self.note, SMALL, BOX[0] - 14.0);
        canvas.text(&note, [left + 8.0, y + 1.0], HPos::Left, &font(SMALL, MUTED))?;
        canvas.hint(corners, &format!("{}\n{}", self.text, self.note));
        Ok(middle)
    }
}
