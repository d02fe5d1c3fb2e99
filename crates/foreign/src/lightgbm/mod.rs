//! LightGBM's text format.
//!
//! A number goes left if it is at most the threshold, in 64 bits. The categories in a split's
//! bit set go left, and any other value right. The first trees hold the bias.

mod frames;
mod text;
mod trees;

use std::collections::{BTreeMap, BTreeSet};

use sapwood_boost::{ColumnRef, Directions, Objective, Quantiles, Tree};
use text::{Block, Text};

use crate::draft::{self, Draft, coded_levels};
use crate::error::number;
use crate::goal::Goal;
use crate::{Error, Imported, Library, Result};

/// What training saw of a feature.
enum Seen {
    /// Nothing that it could split.
    Nothing,
    /// Numbers from the first to the second.
    Numbers(f64, f64),
    /// The codes of a category.
    Codes(BTreeSet<u32>),
}

pub(crate) fn read(bytes: &[u8]) -> Result<Imported> {
    let text = Text::parse(str::from_utf8(bytes).map_err(Error::damaged)?)?;
    let header = &text.header;
    let outputs = draft::outputs(header.one("num_tree_per_iteration")?)?;
    let (mut goal, mut weight) = goal(&text, outputs)?;
    let stated = header.get("tree_sizes").map(|sizes| sizes.split_whitespace().count());
    if text.trees.len() % outputs != 0 || stated.is_some_and(|count| count != text.trees.len()) {
        return Err(Error::damaged("it does not have as many trees as it says"));
    }
    if header.get("average_output").is_some() {
        weight /= (text.trees.len() / outputs) as f64;
    }
    let tree = |(position, block): (usize, &Block<'_>)| {
        let tree = trees::read(block, position % outputs).map_err(Error::in_tree(position))?;
        Ok(Tree { round: (position / outputs) as u32, weight, ..tree })
    };
    let trees = text.trees.iter().enumerate().map(tree).collect::<Result<Vec<_>>>()?;

    let features = header.one::<usize>("max_feature_idx")?.saturating_add(1);
    let seen = header.words("feature_infos").map(seen).collect::<Result<Vec<_>>>()?;
    if seen.len() != features {
        return Err(Error::damaged("`feature_infos` does not match the number of features"));
    }
    let mut names: Vec<String> = header.words("feature_names").map(String::from).collect();
    let kinds = frames::kinds(&text, &seen, &names)?;
    if names.iter().enumerate().all(|(position, name)| *name == format!("Column_{position}")) {
        names.clear();
    }
    let codes = |(at, seen)| if let Seen::Codes(codes) = seen { Some((at, codes)) } else { None };
    let coded: BTreeMap<_, _> = seen.into_iter().enumerate().filter_map(codes).collect();

    let signs = header.list::<i8>("monotone_constraints")?.into_iter().take(features).enumerate();
    let signs = signs.filter(|(at, sign)| *sign != 0 && !kinds.contains_key(at));
    let signs: Vec<_> = signs.map(|(at, sign)| (ColumnRef::Position(at), sign.signum())).collect();
    goal.params.monotone_constraints =
        (outputs == 1 && !signs.is_empty()).then_some(Directions::ByColumn(signs));

    let (library, bias) = (Library::LightGbm, vec![0.0; outputs]);
    let draft = Draft { library, goal, classes: None, bias, trees, features, names, kinds, coded };
    draft.finish(coded_levels)
}

/// Reads `none`, `[0.5:7]` or `-1:2:0`, where -1 stands for the missing values.
fn seen(info: &str) -> Result<Seen> {
    const NAME: &str = "feature_infos";
    let range = info.strip_prefix('[').and_then(|it| it.strip_suffix(']')?.split_once(':'));
    Ok(match range {
        _ if info == "none" => Seen::Nothing,
        Some((low, high)) => Seen::Numbers(number(low, NAME)?, number(high, NAME)?),
        None => {
            let codes = info.split(':').filter(|code| !code.starts_with('-'));
            Seen::Codes(codes.map(|code| number(code, NAME)).collect::<Result<_>>()?)
        }
    })
}

/// What the outputs mean, and what multiplies the trees before the link.
fn goal(text: &Text<'_>, outputs: usize) -> Result<(Goal, f64)> {
    let mut words = text.header.words("objective");
    let (name, mut scale) = (words.next().unwrap_or("custom"), 1.0);
    for word in words {
        match word.split_once(':') {
            Some(("sigmoid", value)) => scale = number(value, "sigmoid")?,
            _ if word == "sqrt" => return Err(Error::unsupported("`reg_sqrt`")),
            _ => {}
        }
    }
    let parameter = |name| text.parameters.one::<f64>(name).ok();
    let goal = match name {
        "regression" => Goal::new(Objective::SquaredError),
        "regression_l1" => Goal::new(Objective::AbsoluteError),
        "huber" => Goal::huber(parameter("alpha")),
        "quantile" => Goal::quantile(parameter("alpha").map(Quantiles::One)),
        "fair" | "mape" | "custom" => Goal::raw(),
        "poisson" => Goal::new(Objective::Poisson),
        "gamma" => Goal::new(Objective::Gamma),
        "tweedie" => Goal::tweedie(parameter("tweedie_variance_power")),
        "cross_entropy" | "xentropy" => Goal::new(Objective::CrossEntropy),
        "binary" if outputs == 1 => Goal::new(Objective::LogLoss),
        "multiclass" if outputs > 1 => Goal::new(Objective::LogLoss),
        "lambdarank" | "rank_xendcg" => Goal::new(Objective::LambdaMart),
        _ => return Err(Error::unsupported(format!("the objective `{name:.60}`"))),
    };
    Ok((goal, scale))
}
