//! The schema, the task and the classes.

use sapwood_foreign::Library;
use sapwood_table::{Field, Kind, Level, Levels, Lookup, Schema, TimeUnit};

use super::derived::{DerivedMessage, narrowed, widened};
use super::{Codes, Decoded, Fault};
use crate::Task;
use crate::signature::{MAX_FEATURES, Signature};

const TASKS: Codes<Task> =
    Codes(&[Task::Regression, Task::Classification, Task::MultiLabel, Task::Ranking]);

/// Stored above the low byte of the task's code, so that a reader that does not know how imported
/// models read their data refuses them.
const LIBRARIES: Codes<Option<Library>> =
    Codes(&[None, Some(Library::XgBoost), Some(Library::LightGbm), Some(Library::CatBoost)]);

const LOOKUPS: Codes<Lookup> =
    Codes(&[Lookup::Value, Lookup::ValueOrCode, Lookup::Code, Lookup::Hash]);

const UNITS: Codes<TimeUnit> = Codes(&[
    TimeUnit::Day,
    TimeUnit::Second,
    TimeUnit::Millisecond,
    TimeUnit::Microsecond,
    TimeUnit::Nanosecond,
]);

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct SignatureMessage {
    #[prost(bool, tag = "1")]
    named: bool,
    #[prost(message, repeated, tag = "2")]
    fields: Vec<FieldMessage>,
    #[prost(uint32, tag = "3")]
    sparse_columns: u32,
    #[prost(uint32, tag = "4")]
    task: u32,
    #[prost(message, optional, tag = "5")]
    classes: Option<LevelsMessage>,
    #[prost(string, repeated, tag = "6")]
    targets: Vec<String>,
    #[prost(string, optional, tag = "7")]
    weight: Option<String>,
    #[prost(string, optional, tag = "8")]
    group: Option<String>,
    #[prost(bool, tag = "9")]
    has_offset: bool,
    #[prost(string, repeated, tag = "10")]
    offset: Vec<String>,
    #[prost(message, optional, tag = "11")]
    derived: Option<DerivedMessage>,
    #[prost(uint32, repeated, tag = "12")]
    giveaways: Vec<u32>,
}

impl SignatureMessage {
    pub(super) fn new(signature: &Signature) -> Self {
        let derived = &signature.derived;
        Self {
            named: signature.schema.named,
            fields: signature.schema.fields.iter().map(FieldMessage::new).collect(),
            sparse_columns: signature.schema.sparse_columns as u32,
            task: TASKS.code(signature.task) | LIBRARIES.code(signature.imported_from) << 8,
            classes: Some(LevelsMessage::new(&signature.classes)),
            targets: signature.targets.clone(),
            weight: signature.weight.clone(),
            group: signature.group.clone(),
            has_offset: signature.offset.is_some(),
            offset: signature.offset.clone().unwrap_or_default(),
            derived: (*derived != Default::default()).then(|| DerivedMessage::new(derived)),
            giveaways: narrowed(&signature.giveaways),
        }
    }

    pub(super) fn decode(self) -> Decoded<Signature> {
        let schema = Schema {
            named: self.named,
            fields: self.fields.into_iter().map(FieldMessage::decode).collect::<Decoded<_>>()?,
            sparse_columns: self.sparse_columns as usize,
        };
        if schema.feature_count() > MAX_FEATURES {
            return Err(Fault::damaged(format!("it has over {MAX_FEATURES} features")));
        }
        Ok(Signature {
            schema,
            task: TASKS.value(self.task & 0xff, "task")?,
            imported_from: LIBRARIES.value(self.task >> 8, "kind of imported model")?,
            classes: self.classes.unwrap_or_default().decode()?,
            targets: self.targets,
            weight: self.weight,
            group: self.group,
            offset: self.has_offset.then_some(self.offset),
            derived: self.derived.unwrap_or_default().decode()?,
            giveaways: widened(&self.giveaways),
            ops: None,
        })
    }
}

#[derive(Clone, PartialEq, prost::Message)]
struct FieldMessage {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(oneof = "FieldKind", tags = "16, 17, 18, 19, 20, 21, 22")]
    kind: Option<FieldKind>,
}

#[derive(Clone, PartialEq, prost::Oneof)]
enum FieldKind {
    #[prost(message, tag = "16")]
    Number(()),
    #[prost(uint32, tag = "17")]
    Time(u32),
    #[prost(uint32, tag = "18")]
    Duration(u32),
    #[prost(message, tag = "19")]
    Category(LevelsMessage),
    #[prost(message, tag = "20")]
    Tags(LevelsMessage),
    #[prost(uint32, tag = "21")]
    Vector(u32),
    #[prost(message, tag = "22")]
    Empty(()),
}

impl FieldMessage {
    fn new(field: &Field) -> Self {
        let kind = match &field.kind {
            Kind::Number => FieldKind::Number(()),
            Kind::Time(unit) => FieldKind::Time(UNITS.code(*unit)),
            Kind::Duration(unit) => FieldKind::Duration(UNITS.code(*unit)),
            Kind::Category(levels) => FieldKind::Category(LevelsMessage::new(levels)),
            Kind::Tags(levels) => FieldKind::Tags(LevelsMessage::new(levels)),
            Kind::Vector { width } => FieldKind::Vector(*width as u32),
            Kind::Empty => FieldKind::Empty(()),
        };
        Self { name: field.name.clone(), kind: Some(kind) }
    }

    fn decode(self) -> Decoded<Field> {
        let kind = match self.kind.ok_or_else(|| Fault::unknown("kind of column"))? {
            FieldKind::Number(()) => Kind::Number,
            FieldKind::Time(unit) => Kind::Time(UNITS.value(unit, "time unit")?),
            FieldKind::Duration(unit) => Kind::Duration(UNITS.value(unit, "time unit")?),
            FieldKind::Category(levels) => Kind::Category(levels.decode()?),
            FieldKind::Tags(levels) => Kind::Tags(levels.decode()?),
            FieldKind::Vector(0) => return Err(Fault::damaged("it has a vector of no numbers")),
            FieldKind::Vector(width) => Kind::Vector { width: width as usize },
            FieldKind::Empty(()) => Kind::Empty,
        };
        Ok(Field { name: self.name, kind })
    }
}

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct LevelsMessage {
    #[prost(message, repeated, tag = "1")]
    levels: Vec<LevelMessage>,
    #[prost(uint32, tag = "2")]
    lookup: u32,
}

#[derive(Clone, PartialEq, prost::Message)]
struct LevelMessage {
    #[prost(oneof = "LevelKind", tags = "1, 2, 3, 4")]
    kind: Option<LevelKind>,
}

#[derive(Clone, PartialEq, prost::Oneof)]
enum LevelKind {
    #[prost(bool, tag = "1")]
    Bool(bool),
    #[prost(sint64, tag = "2")]
    Integer(i64),
    #[prost(double, tag = "3")]
    Float(f64),
    #[prost(string, tag = "4")]
    Text(String),
}

impl LevelsMessage {
    pub(super) fn new(levels: &Levels) -> Self {
        let kinds = levels.iter().map(|level| match level {
            Level::Bool(value) => LevelKind::Bool(*value),
            Level::Integer(value) => LevelKind::Integer(*value),
            Level::Float(value) => LevelKind::Float(*value),
            Level::Text(value) => LevelKind::Text(value.clone()),
        });
        let lookup = LOOKUPS.code(levels.lookup());
        Self { lookup, levels: kinds.map(|kind| LevelMessage { kind: Some(kind) }).collect() }
    }

    pub(super) fn decode(self) -> Decoded<Levels> {
        let levels = self.levels.into_iter().map(|level| {
            Ok(match level.kind.ok_or_else(|| Fault::unknown("kind of level"))? {
                LevelKind::Bool(value) => Level::Bool(value),
                LevelKind::Integer(value) => Level::Integer(value),
                LevelKind::Float(value) => Level::Float(value),
                LevelKind::Text(value) => Level::Text(value),
            })
        });
        let levels = Levels::new(levels.collect::<Decoded<_>>()?).map_err(Fault::damaged)?;
        Ok(levels.with_lookup(LOOKUPS.value(self.lookup, "way to find levels")?))
    }
}
