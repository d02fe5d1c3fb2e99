//! Sorts a feature's values into slots: only as many as the model's splits can tell apart.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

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
    /// The slot of a sparse column's value.
    #[inline]
    pub fn slot_of(&self, value: f64) -> u32 {
        let Reader::Number { ladder, zero_bins } = &self.reader else {
            unreachable!("kinds were checked");
        };
        self.slots.start
            + Some(ladder.bin_of(value)).filter(|bin| !zero_bins.contains(bin)).unwrap_or(0)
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
#[derive(Clone, Debug)]
pub(super) struct Inputs {
    /// By ascending source.
    pub inputs: Vec<Input>,
    /// The distinct sets of slots that splits ask about, each ascending.
    pub sets: Vec<Vec<u32>>,
    /// The positions of those that no table answers.
    pub united_sets: Vec<u32>,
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
    /// Each input's key and thresholds.
    known: Vec<(InputKey, Vec<Threshold>)>,
    set_positions: HashMap<Vec<u32>, u32>,
}

impl Asker {
    pub fn new(ensemble: &Ensemble) -> Self {
        let mut uses: BTreeMap<InputKey, (Vec<Threshold>, Vec<u32>)> = BTreeMap::new();
        for split in ensemble.trees.iter().flat_map(|tree| tree.splits()) {
            let (thresholds, levels) = uses.entry(key(split)).or_default();
            match &split.rule {
                Rule::AtMost(threshold) => thresholds.push(*threshold),
                Rule::Levels(set) => levels.extend(set),
            }
        }
        let sources = uses.last_key_value().map_or(0, |((source, ..), _)| *source as usize + 1);
        let mut first_of_source = vec![0; sources];
        let (mut inputs, mut known, mut end) = (Vec::new(), Vec::new(), EMPTY_SLOT + 1);
        for (key @ (source, on_levels, zero_is_missing), (mut thresholds, levels)) in uses {
            let (reader, slots) = if on_levels {
                level_reader(&levels)
            } else {
                number_reader(&mut thresholds, zero_is_missing)
            };
            inputs.push(Input {
                source: source as usize,
                slots: end..end + slots,
                reader,
                table: None,
            });
            known.push((key, thresholds));
            end += slots;
            if first_of_source[source as usize] == 0 {
                first_of_source[source as usize] = inputs.len() as u32;
            }
        }
        let inputs = Inputs { inputs, sets: Vec::new(), united_sets: Vec::new(), first_of_source };
        Self { inputs, known, set_positions: HashMap::new() }
    }

    /// The input that a split of the ensemble reads, its first slot, and the question.
    pub fn ask(&mut self, split: &Split) -> (u32, u32, Question) {
        let position = self.known.partition_point(|(known, _)| *known < key(split));
        let input = &self.inputs.inputs[position];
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
            (Rule::AtMost(wanted), _) => {
                let below = self.known[position].1.partition_point(|it| it.compare(wanted).is_lt());
                Question::UpTo { last: first + 1 + below as u32, missing_left }
            }
            (Rule::Levels(_), Reader::Number { .. }) => unreachable!("the key has the rule's kind"),
        };
        (position as u32, first, question)
    }

    /// The slots of all inputs.
    pub fn slots(&self) -> u32 {
        self.inputs.slots()
    }

    pub fn finish(mut self) -> Inputs {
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

fn number_reader(thresholds: &mut Vec<Threshold>, zero_is_missing: bool) -> (Reader, u32) {
    let band = Missing::ZERO_BAND;
    if zero_is_missing {
        thresholds.extend([(-band).next_down(), band].map(Threshold::Float));
    }
    thresholds.sort_unstable_by(Threshold::compare);
    thresholds.dedup_by(|a, b| a.compare(b).is_eq());
    let ladder = Box::new(Ladder::new(thresholds));
    let zero_bins =
        if zero_is_missing { ladder.bin_of(-band)..ladder.bin_of(band) + 1 } else { 0..0 };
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
