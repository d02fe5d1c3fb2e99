//! A flag for each declared parameter, and the same parameters from TOML.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};
use sapwood::ops::Pipeline;
use sapwood::{ColumnRef, Declaration, Directions, Kind, Params, Table, Value};

use crate::failure::{Failure, Outcome};
use crate::files::{column_names, read_text};
use crate::values;

const HEADING: &str = "Parameters (without --n-estimators, many defaults come from the data)";

/// The parameters of the TOML file, and over them those of the flags; and the file's ops.
#[derive(Default)]
pub struct Settled {
    pub params: Params,
    pub before: Pipeline,
    pub after: Pipeline,
}

/// The parameters as they were typed.
pub struct Parameters {
    pub config: Option<PathBuf>,
    flags: Vec<(&'static str, Value)>,
}

impl Parameters {
    /// `take` sets a command's settings of its own, if it knows their names.
    pub fn settle(
        &self,
        mut take: impl FnMut(&str, &Value) -> Option<sapwood::Result<()>>,
    ) -> Outcome<Settled> {
        let mut settled = Settled::default();
        let mut set = |name: &str, value: &Value| {
            take(name, value).unwrap_or_else(|| Ok(settled.params.set(name, value)?))
        };
        if let Some(path) = &self.config {
            let entries = read_text(path)?.parse::<toml::Table>();
            let mut entries = entries.map_err(|error| Failure::in_file(path, error))?;
            for (name, chain) in [("before", &mut settled.before), ("after", &mut settled.after)] {
                let Some(ops) = entries.remove(name) else { continue };
                let read = Pipeline::from_toml(ops, &mut |_| None);
                *chain = read.map_err(|it| Failure::in_file(path, format!("in `{name}`, {it}")))?;
            }
            for (name, entry) in entries {
                set(&name.replace('-', "_"), &values::from_toml(entry))
                    .map_err(|it| Failure::in_file(path, it))?;
            }
        }
        self.flags.iter().try_for_each(|(name, value)| set(name, value))?;
        Ok(settled)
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
    let Some(Directions::ByColumn(signs)) = &mut params.monotone_constraints else { return };
    for (typed, _) in signs {
        if let ColumnRef::Name(name) = typed {
            *typed = column(name.clone());
        }
    }
}

/// The flag of a parameter, spelt with hyphens or as in Python.
pub fn named_flag(name: &'static str) -> Arg {
    Arg::new(name).long(name.replace('_', "-")).aliases(name.contains('_').then_some(name))
}

/// Makes a flag a yes or a no, and by itself a yes.
pub fn switch(flag: Arg) -> Arg {
    flag.value_name("true|false").num_args(0..=1).default_missing_value("true")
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
    let help = format!("{}{example}{default}", declared.description());
    let flag = named_flag(declared.name).help(help).help_heading(HEADING);
    let flag = flag.visible_aliases(match declared.name {
        "categorical_features" => Some("categorical"),
        "monotone_constraints" => Some("monotone"),
        "interaction_constraints" => Some("interaction"),
        "eval_metric" => Some("metric"),
        _ => None,
    });
    let repeatable = |flag: Arg, value| flag.value_name(value).action(ArgAction::Append);
    match declared.kind {
        Kind::Bool => switch(flag),
        Kind::Integer => flag.value_name("N").allow_negative_numbers(true),
        Kind::Float => flag.value_name("X").allow_negative_numbers(true),
        Kind::Text => flag.value_name("FOLDER"),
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
