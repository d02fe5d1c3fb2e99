//! The graph's inputs, and the features that it makes of them.

use std::collections::BTreeSet;

use sapwood_core::MISSING_INTEGER;
use sapwood_table::{Field, Kind, Level, Levels, Lookup, TimeUnit};

use super::graph::{Graph, Value};
use super::messages::{Size, Tensor, Type};
use super::refuse;
use crate::{Model, Result, Rule, Threshold};

/// From here on, doubles cannot tell neighbouring integers apart.
const INEXACT: u64 = 1 << 53;

const NUMBERS: &str = "NaN is missing.";

/// One feature of every row.
#[derive(Clone, Copy)]
pub(super) enum Feature {
    /// A column of a matrix of doubles. NaN is missing.
    Number { matrix: Value, column: usize },
    /// A vector of integers. [`MISSING_INTEGER`] is missing.
    Integer(Value),
    /// A vector of codes. `levels` is missing.
    Level { codes: Value, levels: usize },
    /// A matrix of doubles, with 1 in the column of each level that a row has.
    Tags(Value),
}

impl Feature {
    pub fn of_vector(graph: &Graph, doubles: Value) -> Self {
        Self::Number { matrix: graph.upright(doubles), column: 0 }
    }

    pub fn of_matrix(matrix: Value, width: usize) -> impl Iterator<Item = Self> {
        (0..width).map(move |column| Self::Number { matrix, column })
    }

    /// A tensor that has the feature's rows.
    pub fn tensor(self) -> Value {
        let (Self::Number { matrix: it, .. }
        | Self::Integer(it)
        | Self::Level { codes: it, .. }
        | Self::Tags(it)) = self;
        it
    }
}

/// Doubles for the integers in `source`, with NaN where `given` is missing.
pub(super) fn doubles(graph: &Graph, source: Value, given: Value) -> Value {
    let is_missing = graph.with("Equal", given, MISSING_INTEGER);
    graph.unless(is_missing, f64::NAN, graph.cast(source, Type::Double))
}

/// The type in which levels or classes are given: text, unless all are numbers.
pub(super) fn type_of(levels: &[Level]) -> Type {
    let is_large = |it: &Level| matches!(it, Level::Integer(it) if it.unsigned_abs() >= INEXACT);
    let is_whole = |it: &Level| matches!(it, Level::Integer(_));
    match levels.iter().any(is_large) {
        _ if levels.iter().any(|level| matches!(level, Level::Text(_))) => Type::String,
        false => Type::Double,
        true if levels.iter().all(is_whole) => Type::Int64,
        true => Type::String,
    }
}

pub(super) fn as_double(level: &Level) -> f64 {
    match *level {
        Level::Bool(truth) => u8::from(truth).into(),
        Level::Integer(number) => number as f64,
        Level::Float(number) => number,
        Level::Text(_) => f64::NAN,
    }
}

pub(super) fn as_integer(level: &Level) -> i64 {
    if let Level::Integer(number) = *level { number } else { as_double(level) as i64 }
}

pub(super) struct Inputs<'a> {
    graph: &'a Graph,
    model: &'a Model,
    /// The features that a tree cuts between integers too large for doubles.
    large: BTreeSet<usize>,
    pub features: Vec<Feature>,
    pub notes: Vec<String>,
}

impl<'a> Inputs<'a> {
    /// Declares the inputs, and makes the schema's features of them.
    pub fn new(graph: &'a Graph, model: &'a Model) -> Result<Self> {
        let splits = model.ensemble().trees.iter().flat_map(|tree| tree.splits());
        let large = splits.filter(|split| {
            matches!(split.rule, Rule::AtMost(Threshold::Integer(it)) if it.unsigned_abs() >= INEXACT)
        });
        let large = large.map(|split| split.feature as usize).collect();
        let mut inputs = Self { graph, model, large, features: Vec::new(), notes: Vec::new() };
        let schema = model.schema();
        let is_plain = |field: &Field| match &field.kind {
            Kind::Category(levels) => inputs.type_of_category(levels) == Type::Double,
            kind => matches!(kind, Kind::Number | Kind::Empty),
        };
        let has_names = schema.named && !schema.fields.is_empty();
        if !has_names && inputs.large.is_empty() && schema.fields.iter().all(is_plain) {
            let matrix = inputs.matrix(&graph.free_name("X"), schema.feature_count());
            for (column, field) in schema.fields.iter().enumerate() {
                if let Kind::Category(levels) = &field.kind {
                    inputs.features[column] =
                        inputs.category(graph.column(matrix, column), field, levels)?;
                }
            }
            return Ok(inputs);
        }
        schema.fields.iter().try_for_each(|field| inputs.field(field))?;
        if schema.sparse_columns > 0 {
            inputs.matrix(&graph.free_name("sparse"), schema.sparse_columns);
        }
        Ok(inputs)
    }

    fn matrix(&mut self, name: &str, width: usize) -> Value {
        let matrix = self.graph.input(name, Type::Double, &Size::rows([width]), NUMBERS);
        self.features.extend(Feature::of_matrix(matrix, width));
        matrix
    }

    fn field(&mut self, field: &Field) -> Result<()> {
        let (graph, name) = (self.graph, &field.name);
        let vector = |element, about: &str| graph.input(name, element, &Size::rows([]), about);
        let feature = match &field.kind {
            &Kind::Vector { width } => {
                if self.large.range(self.features.len()..self.features.len() + width).count() > 0 {
                    return Err(refuse(format!("lists of integers beyond 2^53 in `{name}`")));
                }
                self.matrix(name, width);
                return Ok(());
            }
            Kind::Number if self.large.contains(&self.features.len()) => {
                self.integers(name, "whole numbers")
            }
            Kind::Number | Kind::Empty => Feature::of_vector(graph, vector(Type::Double, NUMBERS)),
            Kind::Time(unit) => self.integers(name, &format!("{} since 1970 in UTC", ticks(*unit))),
            Kind::Duration(unit) => self.integers(name, ticks(*unit)),
            Kind::Category(levels) => {
                let about = "A category. Whatever is not a known level is missing.";
                if levels.contains(&Level::Text(String::new())) {
                    self.notes.push(format!(
                        "the empty string is a level of `{name}`, so give a missing value as some \
                         other text that is not one"
                    ));
                }
                self.category(vector(self.type_of_category(levels), about), field, levels)?
            }
            Kind::Tags(levels) => {
                let shape = [Size::rows([]), vec![Size::Named(format!("tags in {name}"))]].concat();
                let about = "Tags. Pad each row with a value that is not a known tag.";
                let codes = self.codes(
                    graph.input(name, type_of(levels), &shape, about),
                    levels,
                    levels.len(),
                );
                let ones = graph.op("Expand", &[graph.scalar(1.0), graph.op("Shape", &[codes])]);
                let zeros = graph.zeros(codes, levels.len() + 1);
                Feature::Tags(graph.across("ScatterElements", &[zeros, codes, ones]))
            }
        };
        self.features.push(feature);
        Ok(())
    }

    fn integers(&mut self, name: &str, meaning: &str) -> Feature {
        let about = format!("takes {meaning} as int64, and the least int64 for a missing value");
        self.notes.push(format!("the input `{name}` {about}"));
        Feature::Integer(self.graph.input(
            name,
            Type::Int64,
            &Size::rows([]),
            &format!("It {about}."),
        ))
    }

    fn takes_positions(&self, levels: &Levels) -> bool {
        levels.lookup() == Lookup::ValueOrCode && !self.model.schema().named
    }

    fn type_of_category(&self, levels: &Levels) -> Type {
        let takes_codes = self.takes_positions(levels) || levels.lookup() == Lookup::Code;
        if takes_codes { Type::Double } else { type_of(levels) }
    }

    fn codes(&self, given: Value, levels: &[Level], absent: usize) -> Value {
        match type_of(levels) {
            Type::Double => self.graph.find(given, levels.iter().map(as_double).collect(), absent),
            Type::Int64 => self.graph.find(given, levels.iter().map(as_integer).collect(), absent),
            _ => self.graph.find(given, levels.iter().map(Level::to_string).collect(), absent),
        }
    }

    fn category(&self, given: Value, field: &Field, levels: &Levels) -> Result<Feature> {
        let (graph, count) = (self.graph, levels.len());
        // The libraries that such models come from drop a code's fraction.
        let by_code = |keys: Vec<i64>, others| {
            let whole = graph.cast(graph.clip(given, -1.0, INEXACT as f64), Type::Int64);
            let code = graph.unless(graph.with("Less", given, 0.0), -1_i64, whole);
            graph.unless(graph.op("IsNaN", &[given]), count as i64, graph.find(code, keys, others))
        };
        let codes = match levels.lookup() {
            Lookup::Hash => {
                return Err(refuse(format!("CatBoost's hashes as the levels of `{}`", field.name)));
            }
            Lookup::Code => {
                let others = count.saturating_sub(1);
                by_code(levels[..others].iter().map(as_integer).collect(), others)
            }
            _ if self.takes_positions(levels) => by_code((0..count as i64).collect(), count),
            _ => self.codes(given, levels, count),
        };
        Ok(Feature::Level { codes, levels: count })
    }

    /// What is added to the raw scores, as a matrix of one column or of one for each.
    pub fn offset(&mut self) -> Option<Value> {
        let graph = self.graph;
        let names = self.model.offset()?;
        if names.is_empty() {
            let (name, shape) = (
                graph.free_name("offset"),
                ["offset rows", "offset columns"].map(|it| Size::Named(it.into())),
            );
            self.notes.push(format!(
                "the model was fitted with an offset, which is 0 unless the input `{name}` gives it"
            ));
            let input = graph.input(&name, Type::Double, &shape, "Added to the raw scores.");
            return Some(graph.initialise(input, Tensor::matrix(1, [0.0])));
        }
        let column = |name: &String| {
            graph.upright(graph.input(name, Type::Double, &Size::rows([]), "An offset."))
        };
        Some(graph.across("Concat", &Vec::from_iter(names.iter().map(column))))
    }
}

fn ticks(unit: TimeUnit) -> &'static str {
    match unit {
        TimeUnit::Day => "days",
        TimeUnit::Second => "seconds",
        TimeUnit::Millisecond => "milliseconds",
        TimeUnit::Microsecond => "microseconds",
        TimeUnit::Nanosecond => "nanoseconds",
    }
}
