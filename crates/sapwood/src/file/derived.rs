//! The derived features.

use sapwood_encode::{Calendar, Cells, Derivation, Derived, Part, Statistics};

use super::{Codes, Decoded, Fault};

const PARTS: Codes<Part> =
    Codes(&[Part::Hour, Part::DayOfWeek, Part::DayOfMonth, Part::Month, Part::DayOfYear]);

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct DerivedMessage {
    #[prost(message, repeated, tag = "1")]
    derivations: Vec<DerivationMessage>,
    #[prost(uint32, repeated, tag = "2")]
    hidden: Vec<u32>,
    #[prost(uint32, repeated, tag = "3")]
    outputs: Vec<u32>,
    #[prost(fixed64, repeated, tag = "4")]
    sketch: Vec<u64>,
}

impl DerivedMessage {
    pub(super) fn new(derived: &Derived) -> Self {
        Self {
            derivations: derived.derivations.iter().map(DerivationMessage::new).collect(),
            hidden: narrowed(&derived.hidden),
            outputs: derived.outputs.clone(),
            sketch: derived.sketch.clone(),
        }
    }

    pub(super) fn decode(self) -> Decoded<Derived> {
        let derivations = self.derivations.into_iter().map(DerivationMessage::decode);
        Ok(Derived {
            derivations: derivations.collect::<Decoded<_>>()?,
            hidden: widened(&self.hidden),
            outputs: self.outputs,
            sketch: self.sketch,
        })
    }
}

pub(super) fn narrowed(positions: &[usize]) -> Vec<u32> {
    positions.iter().map(|&position| position as u32).collect()
}

pub(super) fn widened(positions: &[u32]) -> Vec<usize> {
    positions.iter().map(|&position| position as usize).collect()
}

#[derive(Clone, PartialEq, prost::Message)]
struct DerivationMessage {
    #[prost(oneof = "DerivationKind", tags = "1, 2")]
    kind: Option<DerivationKind>,
}

#[derive(Clone, PartialEq, prost::Oneof)]
enum DerivationKind {
    #[prost(message, tag = "1")]
    Calendar(CalendarMessage),
    #[prost(message, tag = "2")]
    Statistics(StatisticsMessage),
}

impl DerivationMessage {
    fn new(derivation: &Derivation) -> Self {
        let kind = match derivation {
            Derivation::Calendar(calendar) => DerivationKind::Calendar(CalendarMessage {
                source: calendar.source as u32,
                ticks_per_day: calendar.ticks_per_day,
                part: PARTS.code(calendar.part),
            }),
            Derivation::Statistics(it) => DerivationKind::Statistics(StatisticsMessage::new(it)),
        };
        Self { kind: Some(kind) }
    }

    fn decode(self) -> Decoded<Derivation> {
        Ok(match self.kind.ok_or_else(|| Fault::unknown("kind of derived feature"))? {
            DerivationKind::Calendar(calendar) => Derivation::Calendar(Calendar {
                source: calendar.source as usize,
                ticks_per_day: calendar.ticks_per_day,
                part: PARTS.value(calendar.part, "part of a date")?,
            }),
            DerivationKind::Statistics(statistics) => Derivation::Statistics(statistics.decode()?),
        })
    }
}

#[derive(Clone, PartialEq, prost::Message)]
struct CalendarMessage {
    #[prost(uint32, tag = "1")]
    source: u32,
    #[prost(int64, tag = "2")]
    ticks_per_day: i64,
    #[prost(uint32, tag = "3")]
    part: u32,
}

#[derive(Clone, PartialEq, prost::Message)]
struct StatisticsMessage {
    #[prost(uint32, repeated, tag = "1")]
    sources: Vec<u32>,
    /// Each key less the one before, which mostly takes a byte.
    #[prost(uint64, repeated, tag = "2")]
    key_steps: Vec<u64>,
    #[prost(uint32, repeated, tag = "3")]
    counts: Vec<u32>,
    /// Output by output.
    #[prost(sint32, repeated, tag = "4")]
    means: Vec<i32>,
    #[prost(float, tag = "5")]
    smoothing: f32,
}

impl StatisticsMessage {
    fn new(statistics: &Statistics) -> Self {
        let Cells { keys, counts, means, smoothing } = statistics.cells();
        let earlier = [0].iter().chain(keys);
        Self {
            sources: narrowed(statistics.sources()),
            key_steps: keys.iter().zip(earlier).map(|(key, earlier)| key - earlier).collect(),
            counts: counts.clone(),
            means: means.concat(),
            smoothing: *smoothing,
        }
    }

    fn decode(self) -> Decoded<Statistics> {
        let advance = |key: &mut u64, &step| {
            *key = key.wrapping_add(step);
            Some(*key)
        };
        let cells = Cells {
            keys: self.key_steps.iter().scan(0, advance).collect(),
            means: self.means.chunks(self.counts.len().max(1)).map(Vec::from).collect(),
            counts: self.counts,
            smoothing: self.smoothing,
        };
        Statistics::new(widened(&self.sources), cells).map_err(Fault::damaged)
    }
}
