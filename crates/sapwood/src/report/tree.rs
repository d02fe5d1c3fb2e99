//! The top of one tree.

use sapwood_foreign::Library;
use sapwood_report::text::{count, number, percent};
use sapwood_report::{Block, Figure, TreeNode};

use super::overview::{output_labels, score_name};
use crate::explain::Drawing;
use crate::{Model, Result};

/// The layers of boxes that fit across a page.
const LAYERS: usize = 4;

/// Empty for a model without trees, unless one was asked for.
pub(super) fn blocks(model: &Model, position: Option<usize>) -> Result<Vec<Block>> {
    let trees = model.ensemble().trees.len();
    let Some(position) = position.or((trees > 0).then_some(0)) else { return Ok(Vec::new()) };
    let boxes = Boxes::new(model, Drawing::brief(model, position)?);
    let tree = boxes.drawing.tree;
    let cut = match tree.depth() {
        ..LAYERS => String::new(),
        depth => format!("The first {LAYERS} of its {} layers. ", depth + 1),
    };
    let meaning = match tree.outputs.len() {
        1 => format!(
            "Red raises {} and blue lowers it, by the mean that each box gives.",
            score_name(model, &output_labels(model)[tree.outputs.start])
        ),
        outputs => format!("Each leaf adds to {outputs} scores; a box names the one raised most."),
    };
    let title = format!("Tree {position} of {}, counted from 0", count(trees));
    let figure = Figure::new("tree", title, boxes.node(0, LAYERS)?).captioned(cut + &meaning);
    Ok(vec![Block::Figures(vec![figure])])
}

struct Boxes<'a> {
    drawing: Drawing<'a>,
    outputs: Vec<String>,
    of_what: &'static str,
    /// For each node, the leaves under it and what they add to each score on average.
    below: Vec<(usize, Vec<f64>)>,
}

impl<'a> Boxes<'a> {
    fn new(model: &Model, drawing: Drawing<'a>) -> Self {
        let tree = drawing.tree;
        let added = |&value: &f64| model.ensemble().contribution(tree.weight, value);
        let own = |node| (1, tree.value(node).iter().map(added).collect::<Vec<_>>());
        let mut below: Vec<_> = (0..tree.nodes.len()).map(own).collect();
        for (index, node) in tree.nodes.iter().enumerate().rev() {
            let Some(branch) = &node.branch else { continue };
            let [yes, no] = branch.children.map(|child| child as usize);
            let covers = [yes, no].map(|child| tree.nodes[child].cover.max(f64::MIN_POSITIVE));
            let share = covers[0] / (covers[0] + covers[1]);
            let means = below[yes].1.iter().zip(&below[no].1);
            let means = means.map(|(yes, no)| share * yes + (1.0 - share) * no).collect();
            below[index] = (below[yes].0 + below[no].0, means);
        }
        // XGBoost records the Hessian that reached a node, and not the rows.
        let is_hessian = model.imported_from() == Some(Library::XgBoost);
        let of_what = if is_hessian { " of cover" } else { " of rows" };
        Self { of_what, outputs: model.output_names()[tree.outputs.clone()].into(), drawing, below }
    }

    fn node(&self, index: usize, layers: usize) -> Result<TreeNode> {
        let (nodes, (leaves, means)) = (&self.drawing.tree.nodes, &self.below[index]);
        let share = nodes[index].cover / nodes[0].cover.max(f64::MIN_POSITIVE);
        let output = sapwood_core::metric::likeliest(means.iter().copied());
        let mut value =
            format!("{}{}", if means[output] > 0.0 { "+" } else { "" }, number(means[output]));
        let mut tint = 0.0;
        if means.len() > 1 {
            value += &format!(" {}", self.outputs[output]);
        } else {
            let sizes = self.below.iter().take(1 << LAYERS).map(|(_, means)| means[0].abs());
            tint = (means[0] / sizes.fold(0.0, f64::max)).clamp(-1.0, 1.0);
        }
        let (mut text, mut note, mut children) =
            (value.clone(), percent(share) + self.of_what, None);
        if let Some(branch) = &nodes[index].branch {
            text = self.drawing.question(&branch.split)?;
            note += &format!(" · {value}");
            let [yes, no] = branch.children.map(|child| child as usize);
            match layers {
                1 => note += &format!(" · {} leaves", count(*leaves)),
                _ => {
                    children =
                        Some([self.node(yes, layers - 1)?, self.node(no, layers - 1)?].into())
                }
            }
        }
        Ok(TreeNode { text, note, tint, share, children })
    }
}
