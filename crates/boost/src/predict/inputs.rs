//! Sorts a feature's values into slots: only as many as the model's splits can tell apart.

use std::collections::BTreeMap;
use std::ops::Range;

use fearless_simd::{Simd, dispatch};
use foldhash::HashMap;
use sapwood_core::Column;
use sapwood_core::simd::Level;

use super::set_table::{MEMBERS_WORTH_A_TABLE, SetTable};
use crate::bins::Ladder;
use crate::{Ensemble, Missing, Rule, Split, Threshold};

/// No row is ever in this slot.
pub(super) const EMPTY_SLOT: u32 = 0;

/// A feature that the model reads. Its first slot holds the missing values.
#[derive(Clone, Debug)]
pub(super) struct Input {
    pub source: usize,
    pub slots: Range<u32>,
    pub reader: Reader,
    /// Answers its splits for a block, if they ask about large sets.
    pub table: Option<SetTable>,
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
    /// The position of each key's input.
    positions: HashMap<InputKey, u32>,
    /// For each distinct threshold of an input, the last slot that is at most it.
    last_slots: HashMap<(InputKey, ThresholdBits), u32>,
    set_positions: HashMap<Vec<u32>, u32>,
}

type ThresholdBits = (bool, u64);

fn bits(threshold: Threshold) -> ThresholdBits {
    match threshold {
        Threshold::Float(value) => (false, value.to_bits()),
        Threshold::Integer(value) => (true, value as u64),
    }
}

impl Asker {
    pub fn new(ensemble: &Ensemble) -> Self {
        let mut uses: BTreeMap<InputKey, (Vec<Threshold>, Vec<u32>)> = BTreeMap::new();
        let mut last_slots = HashMap::default();
        for split in ensemble.trees.iter().flat_map(|tree| tree.splits()) {
            match split.rule {
                Rule::AtMost(threshold) => {
                    if last_slots.insert((key(split), bits(threshold)), 0).is_none() {
                        uses.entry(key(split)).or_default().0.push(threshold);
                    }
                }
                Rule::Levels(ref set) => uses.entry(key(split)).or_default().1.extend(set),
            }
        }
        let sources = uses.last_key_value().map_or(0, |((source, ..), _)| *source as usize + 1);
        let mut first_of_source = vec![0; sources];
        let (mut inputs, mut positions, mut end) = (Vec::new(), HashMap::default(), EMPTY_SLOT + 1);
        for (key @ (source, on_levels, zero_is_missing), (thresholds, levels)) in uses {
            let (reader, slots) = if on_levels {
                level_reader(&levels)
            } else {
                number_reader(thresholds, zero_is_missing, |threshold, bin| {
                    last_slots.insert((key, bits(threshold)), end + bin);
                })
            };
            positions.insert(key, inputs.len() as u32);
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
        Self { inputs, positions, last_slots, set_positions: HashMap::default() }
    }

    /// The input that a split of the ensemble reads, its first slot, and the question.
    pub fn ask(&mut self, split: &Split) -> (u32, u32, Question) {
        let position = self.positions[&key(split)];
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
            (&Rule::AtMost(threshold), _) => Question::UpTo {
                last: self.last_slots[&(key(split), bits(threshold))],
                missing_left,
            },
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
            input.table = SetTable::new(input.slots.clone(), own.clone(), sets);
            united_sets.extend(own.into_iter().filter(|_| input.table.is_none()));
        }
        self.inputs
    }
}

/// Tells `placed` the last bin that is at most each threshold.
fn number_reader(
    mut thresholds: Vec<Threshold>,
    zero_is_missing: bool,
    mut placed: impl FnMut(Threshold, u32),
) -> (Reader, u32) {
    let band = Missing::ZERO_BAND;
    if zero_is_missing {
        thresholds.extend([(-band).next_down(), band].map(Threshold::Float));
    }
    thresholds.sort_unstable_by(Threshold::compare);
    for (equals, bin) in thresholds.chunk_by(|a, b| a.compare(b).is_eq()).zip(1..) {
        equals.iter().for_each(|&threshold| placed(threshold, bin));
    }
    thresholds.dedup_by(|a, b| a.compare(b).is_eq());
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
