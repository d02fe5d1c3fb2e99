//! A flag for each declared parameter, and the same parameters from TOML.

use std::fs;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};
use sapwood::{ColumnRef, Declaration, Kind, Params, Table, Value};

use crate::failure::{Failure, Outcome};
use crate::files::column_names;

const HEADING: &str = "Parameters";

/// The parameters as they were typed.
pub struct Parameters {
    pub config: Option<PathBuf>,
    flags: Vec<(&'static str, Value)>,
}

impl Parameters {
    /// The parameters of the file, and over them those of the flags.
    pub fn settle(&self) -> Outcome<Params> {
        let mut params = self.config.as_deref().map_or(Ok(Params::default()), from_toml)?;
        for (name, value) in &self.flags {
            params.set(name, value).map_err(sapwood::Error::from)?;
        }
        Ok(params)
    }
}

/// Splits lists of categorical columns, and takes a number that names no column for a position.
pub fn resolve_columns(params: &mut Params, table: &Table<'_>) {
    let column = |name: String| match name.parse() {
        Ok(position) if table.column(&name).is_err() => ColumnRef::Position(position),
        _ => ColumnRef::Name(name),
    };
    if let Some(columns) = &mut params.categorical_features {
        let resolved = columns.drain(..).flat_map(|typed| match typed {
            ColumnRef::Name(list) => column_names(&[list], table).into_iter().map(column).collect(),
            position => vec![position],
        });
        *columns = resolved.collect();
    }
}

fn flag(declared: &Declaration) -> Arg {
    let default =
        declared.default().map(|value| format!(" [default: {value}]")).unwrap_or_default();
    let mut flag = Arg::new(declared.name)
        .long(declared.name.replace('_', "-"))
        .help(format!("{}{default}", declared.description()))
        .help_heading(HEADING);
    if declared.name.contains('_') {
        flag = flag.alias(declared.name);
    }
    if declared.name == "categorical_features" {
        flag = flag.visible_alias("categorical");
    }
    match declared.kind {
        Kind::Bool => flag.value_name("true|false").num_args(0..=1).default_missing_value("true"),
        Kind::Integer => flag.value_name("N").allow_negative_numbers(true),
        Kind::Float => flag.value_name("X").allow_negative_numbers(true),
        Kind::Text
        | Kind::Words
        | Kind::Quantiles
        | Kind::Directions
        | Kind::ClassWeights
        | Kind::ColumnGroups => flag.value_name("TEXT"),
        Kind::Choice(words) => flag.value_name("WORD").value_parser(words.to_vec()),
        Kind::Columns => flag.value_name("COLUMNS").action(ArgAction::Append),
    }
}

impl Args for Parameters {
    fn augment_args(command: Command) -> Command {
        let config = Arg::new("config")
            .long("config")
            .value_name("FILE")
            .value_parser(value_parser!(PathBuf))
            .help("Read parameters from a TOML file; flags override it")
            .help_heading(HEADING);
        command.arg(config).args(Params::DECLARATIONS.iter().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Parameters {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let flags = Params::DECLARATIONS.iter().filter_map(|declared| {
            let mut typed = matches.get_many::<String>(declared.name)?.cloned().map(Value::Text);
            let value = if declared.kind == Kind::Columns {
                Value::List(typed.collect())
            } else {
                typed.next()?
            };
            Some((declared.name, value))
        });
        Ok(Self { config: matches.get_one("config").cloned(), flags: flags.collect() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parameters| *self = parameters)
    }
}

fn from_toml(path: &Path) -> Outcome<Params> {
    let wrong =
        |problem: &dyn std::fmt::Display| Failure::Usage(format!("{}: {problem}", path.display()));
    let text = fs::read_to_string(path)
        .map_err(|source| sapwood::Error::Io { path: path.into(), source })?;
    let entries: toml::Table = text.parse().map_err(|error| wrong(&error))?;
    let mut params = Params::default();
    for (name, entry) in entries {
        params.set(&name.replace('-', "_"), &value(entry)).map_err(|error| wrong(&error))?;
    }
    Ok(params)
}

fn value(entry: toml::Value) -> Value {
    match entry {
        toml::Value::Boolean(truth) => Value::Bool(truth),
        toml::Value::Integer(number) => Value::Integer(number),
        toml::Value::Float(number) => Value::Float(number),
        toml::Value::String(text) => Value::Text(text),
        toml::Value::Datetime(time) => Value::Text(time.to_string()),
        toml::Value::Array(items) => Value::List(items.into_iter().map(value).collect()),
        toml::Value::Table(entries) => Value::Map(
            entries.into_iter().map(|(key, entry)| (Value::Text(key), value(entry))).collect(),
        ),
    }
}
