//! A flag for each declared parameter, and the same parameters from TOML.

use std::fs;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};
use sapwood::ops::Pipeline;
use sapwood::{ColumnRef, Declaration, Kind, Params, Table, Value};

use crate::failure::{Failure, Outcome};
use crate::files::column_names;

const HEADING: &str = "Parameters";

/// The ops before and after the model.
pub type Chains = [Pipeline; 2];

/// The parameters as they were typed.
pub struct Parameters {
    pub config: Option<PathBuf>,
    flags: Vec<(&'static str, Value)>,
}

impl Parameters {
    /// The parameters of the file, and over them those of the flags; and whether
    /// `monotone_constraints` is a list of bare signs; and the file's ops.
    pub fn settle(&self) -> Outcome<(Params, bool, Chains)> {
        self.settle_beside(|_, _| None)
    }

    /// The same for a command with settings of its own, which `take` sets if it knows their names.
    pub fn settle_beside(
        &self,
        mut take: impl FnMut(&str, &Value) -> Option<sapwood::Result<()>>,
    ) -> Outcome<(Params, bool, Chains)> {
        let mut chains = Chains::default();
        let (mut params, mut is_sign_list) = (Params::default(), false);
        let mut set = |name: &str, value: &Value| {
            if name == "monotone_constraints" {
                is_sign_list = sapwood::is_sign_list(value);
            }
            take(name, value).unwrap_or_else(|| Ok(params.set(name, value)?))
        };
        if let Some(path) = &self.config {
            let mut entries = read_toml(path)?;
            for (name, chain) in ["before", "after"].into_iter().zip(&mut chains) {
                let Some(ops) = entries.remove(name) else { continue };
                let read = Pipeline::from_toml(ops, &mut |_| None);
                *chain = read.map_err(|it| wrong_file(path, format!("in `{name}`, {it}")))?;
            }
            for (name, entry) in entries {
                set(&name.replace('-', "_"), &value(entry)).map_err(|it| wrong_file(path, it))?;
            }
        }
        self.flags.iter().try_for_each(|(name, value)| set(name, value))?;
        Ok((params, is_sign_list, chains))
    }
}

/// Splits lists of columns, and takes a number that names no column for a position.
pub fn resolve_columns(params: &mut Params, table: &Table<'_>) {
    let column = |name: String| match name.parse() {
        Ok(position) if table.column(&name).is_err() => ColumnRef::Position(position),
        _ => ColumnRef::Name(name),
    };
    let groups = params.interaction_constraints.iter_mut().flatten();
    for columns in params.categorical_features.iter_mut().chain(groups) {
        let resolved = columns.drain(..).flat_map(|typed| match typed {
            ColumnRef::Name(list) => column_names(&[list], table).into_iter().map(column).collect(),
            position => vec![position],
        });
        *columns = resolved.collect();
    }
    for (typed, _) in params.monotone_constraints.iter_mut().flat_map(|signs| &mut signs.0) {
        if let ColumnRef::Name(name) = typed {
            *typed = column(name.clone());
        }
    }
}

fn flag(declared: &Declaration) -> Arg {
    let default =
        declared.default().map(|value| format!(" [default: {value}]")).unwrap_or_default();
    let example = match declared.kind {
        Kind::Quantiles => " Example: 0.05,0.5,0.95",
        Kind::Directions => " Example: price=-1,size=1",
        Kind::ClassWeights => " Example: balanced, or spam=5,ham=1",
        Kind::ColumnGroups => " Give the flag once for each group: a,b,c",
        _ => "",
    };
    let mut flag = Arg::new(declared.name)
        .long(declared.name.replace('_', "-"))
        .help(format!("{}{example}{default}", declared.description()))
        .help_heading(HEADING);
    if declared.name.contains('_') {
        flag = flag.alias(declared.name);
    }
    flag = flag.visible_aliases(match declared.name {
        "categorical_features" => Some("categorical"),
        "monotone_constraints" => Some("monotone"),
        "interaction_constraints" => Some("interaction"),
        "eval_metric" => Some("metric"),
        _ => None,
    });
    let repeatable = |flag: Arg, value| flag.value_name(value).action(ArgAction::Append);
    match declared.kind {
        Kind::Bool => flag.value_name("true|false").num_args(0..=1).default_missing_value("true"),
        Kind::Integer => flag.value_name("N").allow_negative_numbers(true),
        Kind::Float => flag.value_name("X").allow_negative_numbers(true),
        Kind::Text => flag.value_name("TEXT"),
        Kind::Size => flag.value_name("SIZE"),
        Kind::Words => repeatable(flag, "NAMES"),
        Kind::Quantiles => flag.value_name("LEVELS").allow_negative_numbers(true),
        Kind::Directions => repeatable(flag, "COLUMN=SIGN").allow_hyphen_values(true),
        Kind::ClassWeights => repeatable(flag, "CLASS=FACTOR").allow_hyphen_values(true),
        Kind::Choice(words) => flag.value_name("WORD").value_parser(words.to_vec()),
        Kind::Columns | Kind::ColumnGroups => repeatable(flag, "COLUMNS"),
    }
}

impl Args for Parameters {
    fn augment_args(command: Command) -> Command {
        let config = Arg::new("config")
            .long("config")
            .value_name("FILE")
            .value_parser(value_parser!(PathBuf))
            .help("Read parameters and ops from a TOML file; flags override it")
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
            let mut typed = matches.get_many::<String>(declared.name)?;
            let text = |text: &str| Value::Text(text.into());
            let value = match declared.kind {
                Kind::Columns | Kind::ColumnGroups => {
                    Value::List(typed.map(|it| text(it)).collect())
                }
                Kind::Words | Kind::Directions | Kind::ClassWeights => {
                    Value::List(typed.flat_map(|list| items(list)).map(text).collect())
                }
                _ => text(typed.next()?),
            };
            Some((declared.name, value))
        });
        Ok(Self { config: matches.get_one("config").cloned(), flags: flags.collect() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parameters| *self = parameters)
    }
}

/// The parts between commas, unless the text is one `key=value`, whose key may have commas.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let is_one_pair = list.matches('=').count() == 1;
    list.split(move |letter| letter == ',' && !is_one_pair).map(str::trim)
}

fn wrong_file(path: &Path, problem: impl std::fmt::Display) -> Failure {
    Failure::Usage(format!("{}: {problem}", path.display()))
}

fn read_toml(path: &Path) -> Outcome<toml::Table> {
    let text = fs::read_to_string(path)
        .map_err(|source| sapwood::Error::Io { path: path.into(), source })?;
    text.parse().map_err(|error| wrong_file(path, error))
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
