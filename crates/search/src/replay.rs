//! The record of a search's choices, from which they can be made again on other data.

use sapwood_boost::Value;
use sapwood_core::{Error, Result};

use crate::{Recipe, fields};

/// What won one iteration.
#[derive(Clone, Debug, PartialEq)]
pub enum ReplayEntry {
    /// An index among the [`proposals`](crate::proposals) of a fixed pool.
    Index(usize),
    /// An index with all that it stood for.
    Full {
        /// The winner's index.
        index: usize,
        /// `None` where the previous ensemble stayed.
        winner: Option<Winner>,
    },
}

/// A new ensemble that won.
#[derive(Clone, Debug, PartialEq)]
pub struct Winner {
    /// The name of what weighed it.
    pub ensembler: String,
    /// The names of its members from earlier iterations.
    pub kept: Vec<String>,
    /// Its new members.
    pub members: Vec<Recipe>,
}

impl ReplayEntry {
    /// The winner's index.
    pub fn index(&self) -> usize {
        let (Self::Index(index) | Self::Full { index, .. }) = self;
        *index
    }

    /// A number, or a map of `index` and `members`, with `ensembler` and `kept` for a new ensemble.
    pub fn to_value(&self) -> Value {
        let index = Value::Integer(self.index() as i64);
        match self {
            Self::Index(_) => index,
            Self::Full { winner: None, .. } => {
                fields::map([("index", index), ("members", Value::List(Vec::new()))])
            }
            Self::Full { winner: Some(Winner { ensembler, kept, members }), .. } => fields::map([
                ("index", index),
                ("ensembler", Value::Text(ensembler.clone())),
                ("kept", Value::List(kept.iter().cloned().map(Value::Text).collect())),
                ("members", Value::List(members.iter().map(Recipe::to_value).collect())),
            ]),
        }
    }

    /// Reads what [`Self::to_value`] gives.
    pub fn from_value(value: &Value) -> Result<Self> {
        let wrong = || {
            let problem = format!("must list indices or the entries of a search, but has {value}");
            Error::parameter("replay", problem)
        };
        let index = |value| fields::whole(value).map(|it| it as usize).ok_or_else(wrong);
        let Some(entries) = fields::entries(value) else { return index(value).map(Self::Index) };
        let text = |value| fields::text(value).map(String::from).ok_or_else(wrong);
        let (mut found, mut ensembler, mut kept, mut members) = (None, None, vec![], vec![]);
        for (name, value) in entries {
            let items = fields::items(value).iter();
            match name {
                "index" => found = Some(index(value)?),
                "ensembler" => ensembler = Some(text(value)?),
                "kept" => kept = items.map(text).collect::<Result<_>>()?,
                "members" => {
                    members =
                        items.map(|it| Recipe::from_value(it, "replay")).collect::<Result<_>>()?;
                }
                _ => return Err(wrong()),
            }
        }
        if ensembler.is_none() && !(kept.is_empty() && members.is_empty()) {
            return Err(wrong());
        }
        let winner = ensembler.map(|ensembler| Winner { ensembler, kept, members });
        Ok(Self::Full { index: found.ok_or_else(wrong)?, winner })
    }
}
