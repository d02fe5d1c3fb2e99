//! Sorts a feature's values into slots: only as many as the model's splits can tell apart.

use std::collections::BTreeMap;
use std::ops::Range;

use fearless_simd::{Simd, dispatch};
use foldhash::{HashMap, HashMapExt};
use sapwood_core::Column;
use sapwood_core::simd::Level;

use super::set_table::{MEMBERS_WORTH_A_TABLE, SetTable};
use crate::bins::Ladder;
use crate::{Missing, Rule, Split, Threshold, Tree};

/// Room for this many distinct thresholds is made at once.
const MANY_THRESHOLDS: usize = 7000;

/// No row is ever in this slot.
pub(super) const EMPTY_SLOT: u32 = 0;

/// A feature that the model reads. Its first slot holds the missing values.
#[derive(Clone, Debug)]
pub(super) struct Input {
    pub source: usize,
    pub slots: Range<u32>,
    pub reader: Reader,
    /// Answers its splits for a block, if they ask about large sets.
    pub table: Option<Box<SetTable>>,
}

#[derive(Clone, Debug)]
pub(super) enum Reader {
    /// One slot a bin. `zero_bins` is empty unless zero counts as missing.
    Number { ladder: Box<Ladder>, zero_bins: Range<u32> },
    /// The bin of each level up to the last that the model uses. Unused levels share bin 1.
    Levels(Vec<u32>),
}

const UNUSED_LEVEL_BIN: u32 = 1;

impl Input {
    /// The slot of a number's bin.
    #[inline(always)]
    pub fn slot_of(&self, bin: u32) -> u32 {
        let is_zero =
            matches!(&self.reader, Reader::Number { zero_bins, .. } if zero_bins.contains(&bin));
        self.slots.start + if is_zero { 0 } else { bin }
    }

    /// The slot of a sparse column's value.
    #[inline(always)]
    pub fn sparse_slot<S: Simd>(&self, simd: S, value: f64) -> u32 {
        let Reader::Number { ladder, .. } = &self.reader else {
            unreachable!("kinds were checked");
        };
        self.slot_of(ladder.bin_of(simd, value))
    }

    /// Calls `visit` with the position and a slot of each of the `buffer.len()` rows from `start`.
    /// A row with a set of levels has any number of slots.
    #[inline(always)]
    pub fn visit(
        &self,
        level: Level,
        column: &Column<'_>,
        start: usize,
        buffer: &mut [u32],
        mut visit: impl FnMut(usize, u32),
    ) {
        let first = self.slots.start;
        let slot =
            |bins: &[u32], code: u32| first + bins.get(code as usize).unwrap_or(&UNUSED_LEVEL_BIN);
        match (&self.reader, column) {
            (Reader::Number { ladder, zero_bins }, _) => {
                ladder.bin_rows(level, column, start, buffer);
                if !zero_bins.is_empty() {
                    buffer
                        .iter_mut()
                        .filter(|bin| zero_bins.contains(bin))
                        .for_each(|bin| *bin = 0);
                }
                buffer.iter().enumerate().for_each(|(position, bin)| visit(position, first + bin));
            }
            (Reader::Levels(bins), Column::Levels { codes, levels }) => {
                for position in 0..buffer.len() {
                    let code = codes[start + position];
                    visit(position, if code < *levels { slot(bins, code) } else { first });
                }
            }
            (Reader::Levels(bins), Column::LevelSets(sets)) => {
                for position in 0..buffer.len() {
                    sets.row(start + position)
                        .iter()
                        .for_each(|&code| visit(position, slot(bins, code)));
                }
            }
            _ => unreachable!("kinds were checked"),
        }
    }
}

/// Which of an input's slots a split sends left.
#[derive(Clone, Copy, Debug)]
pub(super) enum Question {
    /// Those from the second, or from the first if `missing_left`, up to `last`.
    UpTo { last: u32, missing_left: bool },
    /// Those in this set of [`Inputs::sets`].
    Among(u32),
}

/// Every input of a model.
#[derive(Clone, Debug, Default)]
pub(super) struct Inputs {
    /// By ascending source.
    pub inputs: Vec<Input>,
    /// The distinct sets of slots that splits ask about, each ascending.
    pub sets: Vec<Vec<u32>>,
    /// The positions of those that no table answers.
    pub united_sets: Vec<u32>,
    /// The positions of the sets that hold each slot, and where each slot's start and end.
    sets_by_slot: (Vec<u32>, Vec<usize>),
    /// For each source up to the last in use, one more than the position of its first input.
    first_of_source: Vec<u32>,
}

/// A split's feature, whether its rule is on levels, and whether it treats zero as missing.
type InputKey = (u32, bool, bool);

fn key(split: &Split) -> InputKey {
    let on_levels = matches!(split.rule, Rule::Levels(_));
    (split.feature, on_levels, !on_levels && split.missing == Missing::NullOrZero)
}

/// Turns splits into questions while a model is compiled.
pub(super) struct Asker {
    inputs: Inputs,
    /// For each split in the order of asking, its place among the `distinct` ones.
    places: std::vec::IntoIter<u32>,
    distinct: Vec<Placed>,
    set_positions: HashMap<Vec<u32>, u32>,
}

/// The input that some splits read and, if they have a threshold, the last slot that is at most it.
#[derive(Clone, Copy, Default)]
struct Placed {
    input: u32,
    last: u32,
}

/// What the splits of one input ask, and their places among the distinct splits.
#[derive(Default)]
struct Uses {
    thresholds: Vec<(Threshold, u32)>,
    levels: Vec<u32>,
    /// The one place of all splits on levels.
    place: Option<u32>,
}

/// Equal for splits with the same input and threshold, or with the same input of levels.
fn identity(split: &Split) -> u128 {
    let (kind, bits) = match split.rule {
        Rule::AtMost(Threshold::Float(value)) => (0, value.to_bits()),
        Rule::AtMost(Threshold::Integer(value)) => (1, value as u64),
        Rule::Levels(_) => (2, 0),
    };
    let input = u64::from(split.feature) << 3 | kind << 1 | u64::from(key(split).2);
    u128::from(input) << 64 | u128::from(bits)
}

impl Asker {
    /// It is to be asked about every split of these trees, in order.
    pub fn new<'t>(trees: impl Iterator<Item = &'t Tree> + Clone) -> Self {
        let splits = trees.clone().map(|tree| tree.nodes.len() / 2).sum();
        let mut uses: BTreeMap<InputKey, Uses> = BTreeMap::new();
        let mut known = HashMap::with_capacity(MANY_THRESHOLDS.min(splits));
        let mut places = Vec::with_capacity(splits);
        trees.flat_map(Tree::splits).for_each(|split| {
            let next = known.len() as u32;
            let place = *known.entry(identity(split)).or_insert(next);
            places.push(place);
            match split.rule {
                Rule::AtMost(_) if place != next => {}
                Rule::AtMost(it) => {
                    uses.entry(key(split)).or_default().thresholds.push((it, place))
                }
                Rule::Levels(ref set) => {
                    let uses = uses.entry(key(split)).or_default();
                    uses.levels.extend(set);
                    uses.place = Some(place);
                }
            }
        });
        let sources = uses.last_key_value().map_or(0, |((source, ..), _)| *source as usize + 1);
        let mut first_of_source = vec![0; sources];
        let mut distinct = vec![Placed::default(); known.len()];
        let (mut inputs, mut end) = (Vec::new(), EMPTY_SLOT + 1);
        for ((source, _, zero_is_missing), uses) in uses {
            let input = inputs.len() as u32;
            let (reader, slots) = if let Some(place) = uses.place {
                distinct[place as usize].input = input;
                level_reader(&uses.levels)
            } else {
                number_reader(uses.thresholds, zero_is_missing, |place, bin| {
                    distinct[place as usize] = Placed { input, last: end + bin };
                })
            };
            inputs.push(Input {
                source: source as usize,
                slots: end..end + slots,
                reader,
                table: None,
            });
            end += slots;
            if first_of_source[source as usize] == 0 {
                first_of_source[source as usize] = inputs.len() as u32;
            }
        }
        let inputs = Inputs { inputs, first_of_source, ..Inputs::default() };
        Self { inputs, places: places.into_iter(), distinct, set_positions: HashMap::default() }
    }

    /// The input that the next split reads, its first slot, and the question.
    #[inline]
    pub fn ask(&mut self, split: &Split) -> (u32, u32, Question) {
        let place = self.places.next().expect("each split is asked about once");
        let Placed { input: position, last } = self.distinct[place as usize];
        let input = &self.inputs.inputs[position as usize];
        let (first, missing_left) = (input.slots.start, split.missing_left);
        let question = match (&split.rule, &input.reader) {
            (Rule::Levels(levels), Reader::Levels(bins)) => {
                let slots = levels.iter().map(|&level| first + bins[level as usize]);
                let set = missing_left.then_some(first).into_iter().chain(slots).collect();
                Question::Among(*self.set_positions.entry(set).or_insert_with_key(|set| {
                    self.inputs.sets.push(set.clone());
                    self.inputs.sets.len() as u32 - 1
                }))
            }
            (Rule::AtMost(_), _) => Question::UpTo { last, missing_left },
            (Rule::Levels(_), Reader::Number { .. }) => unreachable!("the key has the rule's kind"),
        };
        (position, first, question)
    }

    /// The inputs, without the sets that are yet to be asked about.
    pub fn inputs(&self) -> &Inputs {
        &self.inputs
    }

    pub fn finish(mut self) -> Inputs {
        self.inputs.sets_by_slot = self.inputs.invert_sets();
        let Inputs { inputs, sets, united_sets, .. } = &mut self.inputs;
        let mut by_input: BTreeMap<usize, Vec<u32>> = BTreeMap::new();
        for (position, set) in (0..).zip(&*sets) {
            match set.first() {
                Some(&slot) => {
                    let input = inputs.partition_point(|input| input.slots.end <= slot);
                    by_input.entry(input).or_default().push(position);
                }
                None => united_sets.push(position),
            }
        }
        for (input, own) in by_input {
            let input = &mut inputs[input];
            input.table = SetTable::new(input.slots.clone(), own.clone(), sets).map(Box::new);
            united_sets.extend(own.into_iter().filter(|_| input.table.is_none()));
        }
        self.inputs
    }
}

/// Tells `placed` the place that comes with each threshold, and the last bin that is at most it.
fn number_reader(
    used: Vec<(Threshold, u32)>,
    zero_is_missing: bool,
    mut placed: impl FnMut(u32, u32),
) -> (Reader, u32) {
    let band = Missing::ZERO_BAND;
    let mut all: Vec<_> =
        used.into_iter().map(|(it, place)| (it.order(), it, Some(place))).collect();
    if zero_is_missing {
        all.extend(
            [(-band).next_down(), band].map(Threshold::Float).map(|it| (it.order(), it, None)),
        );
    }
    all.sort_unstable_by_key(|&(order, ..)| order);
    let mut thresholds = Vec::with_capacity(all.len());
    for equals in all.chunk_by(|a, b| a.0 == b.0) {
        thresholds.push(equals[0].1);
        equals.iter().flat_map(|it| it.2).for_each(|place| placed(place, thresholds.len() as u32));
    }
    let ladder = Box::new(Ladder::new(&thresholds));
    let bin = |value| dispatch!(Level::baseline(), simd => ladder.bin_of(simd, value));
    let zero_bins = if zero_is_missing { bin(-band)..bin(band) + 1 } else { 0..0 };
    (Reader::Number { ladder, zero_bins }, thresholds.len() as u32 + 2)
}

fn level_reader(levels: &[u32]) -> (Reader, u32) {
    let mut bins = vec![UNUSED_LEVEL_BIN; levels.iter().max().map_or(0, |&last| last as usize + 1)];
    levels.iter().for_each(|&level| bins[level as usize] = 0);
    let mut next = UNUSED_LEVEL_BIN + 1;
    for bin in bins.iter_mut().filter(|bin| **bin == 0) {
        *bin = next;
        next += 1;
    }
    (Reader::Levels(bins), next)
}

impl Inputs {
    pub fn slots(&self) -> u32 {
        self.inputs.last().map_or(EMPTY_SLOT + 1, |input| input.slots.end)
    }

    /// The positions of the sets that hold a slot.
    #[inline]
    pub fn sets_with(&self, slot: u32) -> &[u32] {
        let (sets, bounds) = &self.sets_by_slot;
        &sets[bounds[slot as usize]..bounds[slot as usize + 1]]
    }

    fn invert_sets(&self) -> (Vec<u32>, Vec<usize>) {
        let (mut bounds, mut total) = (vec![0; self.slots() as usize + 1], 0);
        self.sets.iter().flatten().for_each(|&slot| bounds[slot as usize] += 1);
        for bound in &mut bounds {
            total += *bound;
            *bound = total;
        }
        // Filling each slot's part from its end leaves its bound at its start.
        let mut sets = vec![0; total];
        for (position, set) in (0..).zip(&self.sets) {
            for &slot in set {
                bounds[slot as usize] -= 1;
                sets[bounds[slot as usize]] = position;
            }
        }
        (sets, bounds)
    }

    /// What a block's sets cost, in masks to unite.
    pub fn cost_of_sets(&self) -> usize {
        let united = self.united_sets.iter().map(|&set| self.sets[set as usize].len());
        united.sum::<usize>() + (self.sets.len() - self.united_sets.len()) * MEMBERS_WORTH_A_TABLE
    }

    /// The inputs that read one source, with their positions.
    #[inline]
    pub fn of_source(&self, source: usize) -> impl Iterator<Item = (usize, &Input)> {
        let first = self.first_of_source.get(source).and_then(|first| first.checked_sub(1));
        let first = first.map_or(self.inputs.len(), |first| first as usize);
        (first..).zip(&self.inputs[first..]).take_while(move |(_, input)| input.source == source)
    }
}
