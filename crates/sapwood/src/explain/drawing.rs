//! A tree as text or as a Graphviz graph.

use sapwood_boost::{Missing, Rule, Split, Threshold, Tree};
use sapwood_table::{Kind, Level};

use super::cells::{integers, level, spelt};
use crate::layout::Layout;
use crate::predict::tree_at;
use crate::{Model, Result};

/// The most levels that a box of a graph lists.
const LEVELS_IN_A_BOX: usize = 8;
const LEVELS_IN_A_PICTURE: usize = 3;

impl Model {
    /// The tree at this position, one node a line. Nodes have the numbers that [`Self::apply`]
    /// gives, and a leaf shows what it adds to the raw scores.
    pub fn tree_text(&self, position: usize) -> Result<String> {
        let drawing = Drawing::new(self, position, usize::MAX)?;
        let mut text = printable(&drawing.title) + "\n";
        let mut pending = vec![(0, String::new(), String::new())];
        while let Some((node, lead, indent)) = pending.pop() {
            let [what, size] = drawing.node(node)?;
            text += &format!("{lead}[{node}] {}  ({size})\n", printable(&what));
            if let Some(branch) = &drawing.tree.nodes[node].branch {
                let [yes, no] = branch.children.map(|child| child as usize);
                pending.push((no, format!("{indent}`- no  "), format!("{indent}   ")));
                pending.push((yes, format!("{indent}|- yes "), format!("{indent}|  ")));
            }
        }
        Ok(text)
    }

    /// The tree at this position in Graphviz's DOT language.
    pub fn tree_graphviz(&self, position: usize) -> Result<String> {
        let drawing = Drawing::new(self, position, LEVELS_IN_A_BOX)?;
        let mut text = format!(
            "digraph tree {{\n  label=\"{}\" labelloc=t rankdir=LR ordering=out\n  node [shape=box]\n",
            quotable(&drawing.title)
        );
        for (index, node) in drawing.tree.nodes.iter().enumerate() {
            let [what, size] = drawing.node(index)?.map(|line| quotable(&line));
            let style = if node.branch.is_some() { "" } else { " style=rounded" };
            text += &format!("  {index} [label=\"{what}\\n[{index}] {size}\"{style}]\n");
            let children = node.branch.iter().flat_map(|branch| branch.children);
            for (child, answer) in children.zip(["yes", "no"]) {
                text += &format!("  {index} -> {child} [label={answer}]\n");
            }
        }
        Ok(text + "}\n")
    }
}

pub(crate) struct Drawing<'a> {
    model: &'a Model,
    layout: Layout<'a>,
    pub(crate) tree: &'a Tree,
    pub(crate) title: String,
    /// The names of the derived features.
    derived: Vec<String>,
    most_levels: usize,
    rounds_thresholds: bool,
}

impl<'a> Drawing<'a> {
    fn new(model: &'a Model, position: usize, most_levels: usize) -> Result<Self> {
        let tree = tree_at(&model.ensemble().trees, position)?;
        let outputs = model.output_names()[tree.outputs.clone()].join(", ");
        let title = format!("Tree {position}, of round {}, scores {outputs}", tree.round);
        Ok(Self {
            model,
            layout: Layout::new(model.schema()),
            tree,
            title,
            derived: model.derived_features(),
            most_levels,
            rounds_thresholds: false,
        })
    }

    /// For a picture, whose boxes have little room.
    pub(crate) fn brief(model: &'a Model, position: usize) -> Result<Self> {
        Ok(Self { rounds_thresholds: true, ..Self::new(model, position, LEVELS_IN_A_PICTURE)? })
    }

    /// What a node asks or gives, and how much it matters.
    fn node(&self, index: usize) -> Result<[String; 2]> {
        let (node, ensemble) = (&self.tree.nodes[index], self.model.ensemble());
        let rows = format!("rows {}", node.cover);
        Ok(match &node.branch {
            Some(branch) => {
                [self.question(&branch.split)?, format!("{rows}, gain {}", rounded(node.gain))]
            }
            None => {
                let added = |&value: &f64| rounded(ensemble.contribution(self.tree.weight, value));
                let values: Vec<_> = self.tree.value(index).iter().map(added).collect();
                [format!("leaf {}", values.join(", ")), rows]
            }
        })
    }

    /// What holds for exactly the rows that go left.
    pub(crate) fn question(&self, split: &Split) -> Result<String> {
        let (schema, feature) = (self.model.schema(), split.feature as usize);
        let name = match feature.checked_sub(schema.feature_count()) {
            Some(derived) => self.derived[derived].clone(),
            None => schema.feature_name(feature),
        };
        let kind = self.layout.kind(self.layout.column_of(feature));
        let test = match &split.rule {
            Rule::Levels(codes) if matches!(kind, Kind::Tags(_)) => {
                return Ok(format!("{name} has any of {}", self.set(kind, codes)));
            }
            Rule::Levels(codes) => format!("in {}", self.set(kind, codes)),
            &Rule::AtMost(Threshold::Float(value))
                if self.rounds_thresholds && *kind == Kind::Number && value.abs() < 1e4 =>
            {
                format!("<= {}", rounded(value))
            }
            &Rule::AtMost(threshold) => format!("<= {}", limit(kind, threshold)?),
        };
        let zero_is_missing =
            split.missing == Missing::NullOrZero && matches!(split.rule, Rule::AtMost(_));
        let missing = match (split.missing_left, zero_is_missing) {
            (true, false) => " or missing",
            (true, true) => " or 0 or missing",
            (false, true) => " and not 0",
            (false, false) => "",
        };
        Ok(format!("{name} {test}{missing}"))
    }

    fn set(&self, kind: &Kind, codes: &[u32]) -> String {
        let shown = codes.iter().take(self.most_levels).map(|&code| match level(kind, code) {
            Level::Text(text) => format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
            other => other.to_string(),
        });
        let rest = codes.len().saturating_sub(self.most_levels);
        let items: Vec<_> = shown.chain((rest > 0).then(|| format!("and {rest} more"))).collect();
        format!("{{{}}}", items.join(", "))
    }
}

/// A threshold in full, and as a date or a duration where the column holds those.
fn limit(kind: &Kind, threshold: Threshold) -> Result<String> {
    let is_time = matches!(kind, Kind::Time(_) | Kind::Duration(_));
    Ok(match threshold {
        Threshold::Float(value) if !is_time || value.is_infinite() => format!("{value:?}"),
        _ => match spelt(integers(kind, vec![threshold.floor_i64()]))?.pop().flatten() {
            Some(value) => value.to_string(),
            None => threshold.floor_i64().to_string(),
        },
    })
}

/// Five significant digits.
fn rounded(value: f64) -> String {
    format!("{:?}", format!("{value:.4e}").parse().unwrap_or(value) + 0.0)
}

/// Users' text on one line, with nothing in it that a terminal would act on.
fn printable(text: &str) -> String {
    let shown = |letter: char| match letter.is_control() {
        true => letter.escape_default().to_string(),
        false => letter.into(),
    };
    text.chars().map(shown).collect()
}

/// Graphviz reads backslash escapes and HTML entities in a quoted label.
fn quotable(text: &str) -> String {
    printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
