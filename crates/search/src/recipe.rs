//! A candidate as plain data.

use sapwood_boost::Value;
use sapwood_core::{Error, Result};

use crate::candidates::check_settings;
use crate::fields;

/// The family of a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Boosted trees.
    Boosted,
    /// A random forest.
    Forest,
    /// A forest of extremely randomised trees.
    ExtraTrees,
    /// A regularised linear model.
    Linear,
    /// A multilayer perceptron.
    Mlp,
    /// A [`Candidate`](crate::Candidate) of the caller's own.
    Custom,
}

impl Kind {
    const ALL: [Self; 6] =
        [Self::Boosted, Self::Forest, Self::ExtraTrees, Self::Linear, Self::Mlp, Self::Custom];

    /// The word that users write.
    pub fn name(self) -> &'static str {
        match self {
            Self::Boosted => "boosted",
            Self::Forest => "forest",
            Self::ExtraTrees => "extra_trees",
            Self::Linear => "linear",
            Self::Mlp => "mlp",
            Self::Custom => "custom",
        }
    }

    /// Whether its models are trees.
    pub fn has_trees(self) -> bool {
        matches!(self, Self::Boosted | Self::Forest | Self::ExtraTrees)
    }
}

/// What to train. All but the custom kind are a [`Candidate`](crate::Candidate) by themselves.
#[derive(Clone, Debug, PartialEq)]
pub struct Recipe {
    /// Unique within an iteration.
    pub name: String,
    /// The family.
    pub kind: Kind,
    /// Whether the member is the average of its fold models, and not refitted on all rows.
    /// Unset, that depends on the kind and the data.
    pub bagged: Option<bool>,
    /// Whether it starts from the previous ensemble's scores, which then are part of it.
    pub residual: bool,
    /// The member whose networks an MLP starts from.
    pub grown_from: Option<String>,
    /// The rounds, trees or epochs that a search found for each fold.
    pub rounds: Option<u32>,
    /// The most seconds that it may train for.
    pub time_budget: Option<f64>,
    /// Parameters of the trees or of the network, by name.
    pub settings: Vec<(String, Value)>,
}

impl Recipe {
    /// A model of this kind with every choice left to the data, named after the kind.
    pub fn new(kind: Kind) -> Self {
        Self {
            name: kind.name().into(),
            kind,
            bagged: None,
            residual: false,
            grown_from: None,
            rounds: None,
            time_budget: None,
            settings: Vec::new(),
        }
    }

    /// The same under another name.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// The same with one setting changed.
    #[must_use]
    pub fn with(mut self, name: &str, value: Value) -> Self {
        self.settings.retain(|(known, _)| known != name);
        self.settings.push((name.into(), value));
        self
    }

    /// One of its settings.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.settings.iter().find(|(known, _)| known == name).map(|(_, value)| value)
    }

    /// One map of the fields that are set and the settings.
    pub fn to_value(&self) -> Value {
        let own = [
            ("name", Some(Value::Text(self.name.clone()))),
            ("kind", Some(Value::Text(self.kind.name().into()))),
            ("bagged", self.bagged.map(Value::Bool)),
            ("residual", self.residual.then_some(Value::Bool(true))),
            ("grown_from", self.grown_from.clone().map(Value::Text)),
            ("rounds", self.rounds.map(|rounds| Value::Integer(rounds.into()))),
            ("time_budget", self.time_budget.map(Value::Float)),
        ];
        let own = own.into_iter().filter_map(|(name, value)| Some((name, value?)));
        fields::map(own.chain(self.settings.iter().map(|(name, it)| (name.as_str(), it.clone()))))
    }

    /// Reads and checks what [`Self::to_value`] gives, or the name of a kind. `parameter` is the
    /// one that an error blames.
    pub fn from_value(value: &Value, parameter: &str) -> Result<Self> {
        let refusal = |problem: String| Error::parameter(parameter, problem);
        let entries = fields::entries(value).unwrap_or_else(|| vec![("kind", value)]);
        let kind = entries.iter().find(|entry| entry.0 == "kind").map(|entry| entry.1);
        let is_named = |it: &Kind| kind.and_then(fields::text) == Some(it.name());
        let Some(kind) = Kind::ALL.into_iter().find(is_named) else {
            let known = Kind::ALL[..5].iter().map(|it| it.name()).collect::<Vec<_>>().join(", ");
            let found = kind.map_or("no `kind`".into(), |kind| format!("the kind `{kind}`"));
            return Err(refusal(format!("has a candidate with {found}; the kinds are {known}")));
        };
        let mut recipe = Self::new(kind);
        for (name, value) in entries {
            let wrong = || refusal(format!("has a candidate whose `{name}` cannot be {value}"));
            let text = || fields::text(value).map(String::from).ok_or_else(wrong);
            match name {
                "kind" => {}
                "name" => recipe.name = text()?,
                "grown_from" => recipe.grown_from = Some(text()?),
                "bagged" => recipe.bagged = Some(fields::flag(value).ok_or_else(wrong)?),
                "residual" => recipe.residual = fields::flag(value).ok_or_else(wrong)?,
                "rounds" => {
                    let rounds = fields::whole(value).filter(|it| (1..=1_000_000).contains(it));
                    recipe.rounds = Some(rounds.ok_or_else(wrong)?);
                }
                "time_budget" => {
                    recipe.time_budget = Some(fields::amount(value).ok_or_else(wrong)?)
                }
                _ => recipe = recipe.with(name, value.clone()),
            }
        }
        check_settings(&recipe).map_err(|error| {
            refusal(format!("has a candidate `{}`, whose {error}", recipe.name))
        })?;
        Ok(recipe)
    }
}
