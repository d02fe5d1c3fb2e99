//! What the three readers have in common: from a file's trees and columns to a model.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use sapwood_boost::{Ensemble, Missing, Objective, Rule, Split, Tree};
use sapwood_core::Task;
use sapwood_core::math::power_of_two_below;
use sapwood_table::{Field, Kind, Level, Levels, Lookup, Schema};

use crate::goal::Goal;
use crate::{Error, Imported, Library, Result};

const MAX_FEATURES: usize = 1 << 24;
const MAX_OUTPUTS: usize = 1 << 16;
/// Columns without names are sparse ones from here on, which take no memory.
const MAX_UNNAMED_FIELDS: usize = 1 << 16;
/// Of all the thresholds on ordered categories, once they are sets of levels.
const MAX_SPELT_LEVELS: usize = 1 << 25;

/// Checks a number of outputs before anything is allocated for them.
pub(crate) fn outputs(count: usize) -> Result<usize> {
    match count {
        0 => Err(Error::damaged("it has no outputs")),
        1..=MAX_OUTPUTS => Ok(count),
        _ => Err(Error::unsupported(format!("{count} outputs (the limit is {MAX_OUTPUTS})"))),
    }
}

/// A model whose splits of categories still hold the library's codes.
pub(crate) struct Draft {
    pub library: Library,
    pub goal: Goal,
    /// Without them, the classes are 0, 1 and so on.
    pub classes: Option<Levels>,
    pub bias: Vec<f64>,
    pub trees: Vec<Tree>,
    pub features: usize,
    /// Empty, or one for each feature.
    pub names: Vec<String>,
    /// The features whose kind the file settles. A category's codes are its levels' positions.
    pub kinds: BTreeMap<usize, Kind>,
    /// The other categories, with any codes that are known besides those in splits.
    pub coded: BTreeMap<usize, BTreeSet<u32>>,
}

/// The levels of a category that is known by ascending `codes` alone.
pub(crate) fn coded_levels(codes: &[u32]) -> Levels {
    let known = codes.iter().map(|&code| Level::Integer(code.into()));
    let levels = Levels::new(known.chain([Level::Text("other".into())]).collect());
    levels.expect("the codes are distinct").with_lookup(Lookup::Code)
}

impl Draft {
    /// `levels` gives a level for each of some ascending codes, in their order.
    pub fn finish(mut self, levels: impl Fn(&[u32]) -> Levels) -> Result<Imported> {
        if self.features > MAX_FEATURES {
            let count = self.features;
            let what = format!("{count} features (the limit is {MAX_FEATURES})");
            return Err(Error::unsupported(what));
        }
        if ![0, self.features].contains(&self.names.len()) {
            return Err(Error::damaged("it does not have a name for each feature"));
        }
        self.number_levels(levels)?;
        let (task, classes, targets) = self.settle_task()?;
        let link = self.goal.params.loss(task).map_err(Error::damaged)?.link();
        Ok(Imported {
            library: self.library,
            schema: self.schema()?,
            task,
            classes,
            targets,
            ensemble: Ensemble {
                features: self.features,
                bias: self.bias,
                link,
                grid: grid(&self.trees),
                trees: self.trees,
            },
            params: self.goal.params,
            has_other_loss: self.goal.is_stand_in,
        })
    }

    /// Gives every category its levels, and every split of one the positions of some.
    fn number_levels(&mut self, levels: impl Fn(&[u32]) -> Levels) -> Result<()> {
        for split in self.trees.iter().flat_map(Tree::splits) {
            let feature = split.feature as usize;
            match &split.rule {
                Rule::Levels(codes) => self.coded.entry(feature).or_default().extend(codes),
                Rule::AtMost(_) => _ = self.coded.remove(&feature),
            }
        }
        let unnamed = self.coded.iter().filter(|(feature, _)| !self.kinds.contains_key(feature));
        let coded: BTreeMap<usize, Vec<u32>> =
            unnamed.map(|(&feature, codes)| (feature, codes.iter().copied().collect())).collect();
        self.kinds.extend(coded.iter().map(|(&at, codes)| (at, Kind::Category(levels(codes)))));

        let mut spelt = 0;
        let nodes = self.trees.iter_mut().flat_map(|tree| &mut tree.nodes);
        for split in nodes.filter_map(|node| Some(&mut node.branch.as_mut()?.split)) {
            let feature = split.feature as usize;
            let Some(Kind::Category(levels)) = self.kinds.get(&feature) else { continue };
            let mut left = match (&split.rule, coded.get(&feature)) {
                (Rule::Levels(set), Some(codes)) => {
                    let found = set.iter().filter_map(|code| codes.binary_search(code).ok());
                    found.map(|position| position as u32).collect()
                }
                (Rule::Levels(set), None) => set.clone(),
                (Rule::AtMost(threshold), None) if spelt < MAX_SPELT_LEVELS => {
                    let count = threshold.floor_i64().clamp(-1, levels.len() as i64) + 1;
                    spelt += count as usize;
                    first_levels(count as u32, split)
                }
                (Rule::AtMost(_), None) => {
                    return Err(Error::unsupported("too many thresholds on ordered categories"));
                }
                (Rule::AtMost(_), Some(_)) => continue,
            };
            left.retain(|&level| (level as usize) < levels.len());
            left.sort_unstable();
            left.dedup();
            (split.rule, split.missing) = (Rule::Levels(left), Missing::Null);
        }
        Ok(())
    }

    /// The task, the classes and the number of targets.
    fn settle_task(&mut self) -> Result<(Task, Levels, usize)> {
        let outputs = self.bias.len();
        let (task, targets) = match self.goal.params.objective {
            Some(Objective::LogLoss) if self.goal.has_labels && outputs > 1 => {
                (Task::MultiLabel, outputs)
            }
            Some(Objective::LogLoss) => (Task::Classification { classes: outputs.max(2) }, 1),
            Some(Objective::LambdaMart | Objective::Pairwise) => (Task::Ranking, 1),
            Some(Objective::Quantile) => (Task::Regression, 1),
            _ => (Task::Regression, outputs),
        };
        let Task::Classification { classes: count } = task else {
            return Ok((task, Levels::default(), targets));
        };
        if outputs == 2 {
            self.subtract_first_class();
        }
        let classes = match self.classes.take() {
            Some(classes) if classes.len() == count => classes,
            Some(_) => return Err(Error::damaged("its classes do not match its outputs")),
            None => Levels::new((0..count as i64).map(Level::Integer).collect())
                .expect("the classes are distinct"),
        };
        Ok((task, classes, targets))
    }

    /// A softmax of two scores is the logistic function of their difference.
    fn subtract_first_class(&mut self) {
        self.bias = vec![self.bias[1] - self.bias[0]];
        for tree in &mut self.trees {
            let signs = &[-1.0, 1.0][tree.outputs.clone()];
            let signed =
                |values: &[f64]| values.iter().zip(signs).map(|(it, sign)| it * sign).sum();
            tree.values = tree.values.chunks(signs.len()).map(signed).collect();
            tree.outputs = 0..1;
        }
    }

    fn schema(&mut self) -> Result<Schema> {
        let distinct: HashSet<_> = self.names.iter().filter(|name| !name.is_empty()).collect();
        let named = self.features > 0 && distinct.len() == self.features;
        let fields = self.features.min(self.names.len().max(MAX_UNNAMED_FIELDS));
        if let Some((last, _)) = self.kinds.last_key_value().filter(|(last, _)| **last >= fields) {
            return Err(match *last < self.features {
                true => Error::unsupported(format!("a category without a name as feature {last}")),
                false => Error::damaged(format!("it uses feature {last}, which it lacks")),
            });
        }
        let field = |feature: usize| Field {
            name: if named { self.names[feature].clone() } else { format!("x{feature}") },
            kind: self.kinds.remove(&feature).unwrap_or(Kind::Number),
        };
        let sparse_columns = self.features - fields;
        Ok(Schema { named, fields: (0..fields).map(field).collect(), sparse_columns })
    }
}

/// The codes below `count`, but code 0 goes with the missing values if zero is missing.
fn first_levels(count: u32, split: &Split) -> Vec<u32> {
    let has_zero =
        if split.missing == Missing::NullOrZero { split.missing_left } else { count > 0 };
    has_zero.then_some(0).into_iter().chain(1..count).collect()
}

/// Leaves room for scores 2^11 times the largest that these trees give, as training further may
/// need, unless that would be too coarse for their typical values.
fn grid(trees: &[Tree]) -> f64 {
    fn sizes(tree: &Tree) -> impl Iterator<Item = f64> {
        tree.values.iter().map(|value| (value * tree.weight).abs())
    }
    let mut all: Vec<f64> = trees.iter().flat_map(sizes).filter(|size| size.is_normal()).collect();
    let middle = all.len() / 2;
    let largest: f64 = trees.iter().map(|tree| sizes(tree).fold(0.0, f64::max)).sum();
    let (largest, typical) = match all.is_empty() {
        true => (1.0, 1.0),
        false => (largest, *all.select_nth_unstable_by(middle, f64::total_cmp).1),
    };
    let wanted = (largest * 2f64.powi(-42)).min(typical * 2f64.powi(-24));
    // Values that differ from zero by rounding alone must not set the scale.
    power_of_two_below(wanted.max(largest * 2f64.powi(-80)).clamp(1e-300, 1e300))
}
