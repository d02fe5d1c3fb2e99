//! What is known of each parameter, and the macro that declares it once.

use std::ops::{Bound, RangeBounds};

use sapwood_core::{Error, Result};

use super::{Kind, Params, Value};

/// The numbers that a parameter accepts.
pub(super) type Range = (Bound<f64>, Bound<f64>);

pub(super) const ANY: Range = (Bound::Unbounded, Bound::Unbounded);
pub(super) const POSITIVE: Range = (Bound::Excluded(0.0), Bound::Unbounded);
pub(super) const NOT_NEGATIVE: Range = (Bound::Included(0.0), Bound::Unbounded);
pub(super) const SHARE: Range = (Bound::Excluded(0.0), Bound::Included(1.0));

pub(super) const fn between(low: i32, high: i32) -> Range {
    (Bound::Excluded(low as f64), Bound::Excluded(high as f64))
}

pub(super) const fn within(low: i32, high: i32) -> Range {
    (Bound::Included(low as f64), Bound::Included(high as f64))
}

/// One parameter, for building flags, signatures and reference pages.
#[derive(Clone, Copy, Debug)]
pub struct Declaration {
    /// The name in Rust, Python and TOML. The flag has hyphens for underscores.
    pub name: &'static str,
    /// The shape of its values.
    pub kind: Kind,
    pub(super) documentation: &'static str,
    pub(super) range: Range,
    pub(super) default: fn() -> Option<Value>,
}

impl Declaration {
    /// What the parameter does.
    pub fn description(&self) -> &'static str {
        self.documentation.trim()
    }

    /// Its value when unset and not chosen from the data, if it has one.
    pub fn default(&self) -> Option<Value> {
        (self.default)()
    }

    /// The values that it accepts, as a phrase such as "a whole number from 1 to 63".
    pub fn accepts(&self) -> String {
        let noun = match self.kind {
            Kind::Bool => return "true or false".into(),
            Kind::Text => return "text".into(),
            Kind::Size => return "a size of at least 1MB, such as 500MB, 2GB or 1.5GiB".into(),
            Kind::Choice(words) => return format!("one of {}", words.join(", ")),
            Kind::Columns => return "a list of column names or positions".into(),
            Kind::ColumnGroups => return "a list of lists of column names or positions".into(),
            Kind::Words => return "a name or a list of names".into(),
            Kind::Quantiles => {
                return "a number between 0 and 1, or an ascending list of them".into();
            }
            Kind::Directions => return "1, -1 or 0 for each of some columns".into(),
            Kind::ClassWeights => {
                return "balanced, or a factor of at least 0 for each of some classes".into();
            }
            Kind::Integer => "a whole number",
            Kind::Float => "a number",
        };
        match self.range {
            (Bound::Included(low), Bound::Included(high)) => format!("{noun} from {low} to {high}"),
            (Bound::Excluded(low), Bound::Included(high)) => {
                format!("{noun} above {low} and at most {high}")
            }
            (Bound::Excluded(low), Bound::Excluded(high)) => {
                format!("{noun} between {low} and {high}")
            }
            (Bound::Included(low), _) => format!("{noun} of at least {low}"),
            (Bound::Excluded(low), _) => format!("{noun} above {low}"),
            (Bound::Unbounded, _) => noun.into(),
        }
    }

    pub(super) fn refusal(&self, value: &Value) -> Error {
        let found =
            if let Value::Text(text) = value { format!("{text:?}") } else { value.to_string() };
        Error::parameter(self.name, format!("must be {}, not {found}", self.accepts()))
    }

    pub(super) fn check(&self, value: &Value) -> Result<()> {
        let fits = match *value {
            Value::Integer(number) => self.range.contains(&(number as f64)),
            Value::Float(number) => number.is_finite() && self.range.contains(&number),
            _ => true,
        };
        if fits { Ok(()) } else { Err(self.refusal(value)) }
    }
}

/// What XGBoost, LightGBM, CatBoost and scikit-learn call some of the parameters.
const NAMES_ELSEWHERE: &[(&str, &[&str])] = &[
    ("n_estimators", &["iterations", "num_iterations", "num_boost_round", "max_iter"]),
    ("learning_rate", &["eta"]),
    ("max_depth", &["depth"]),
    ("max_leaves", &["num_leaves", "max_leaf_nodes"]),
    ("max_bin", &["border_count"]),
    ("min_child_samples", &["min_data_in_leaf", "min_samples_leaf"]),
    ("min_split_gain", &["gamma", "min_gain_to_split"]),
    ("reg_lambda", &["lambda", "lambda_l2", "l2_leaf_reg", "l2_regularization"]),
    ("reg_alpha", &["lambda_l1"]),
    ("subsample", &["bagging_fraction"]),
    ("colsample_bytree", &["feature_fraction"]),
    ("colsample_bylevel", &["rsm"]),
    ("objective", &["loss", "loss_function"]),
    ("eval_metric", &["metric"]),
    ("class_weight", &["scale_pos_weight", "is_unbalance", "auto_class_weights"]),
    ("categorical_features", &["cat_features"]),
    ("dropout", &["rate_drop", "drop_rate"]),
    ("n_jobs", &["nthread", "num_threads", "thread_count"]),
    ("random_state", &["seed", "random_seed"]),
];

impl Params {
    /// The declaration of a parameter, or an error that suggests the nearest name.
    pub fn declaration(name: &str) -> Result<&'static Declaration> {
        Self::DECLARATIONS.iter().find(|declared| declared.name == name).ok_or_else(|| {
            let likeness = |declared: &Declaration| strsim::jaro_winkler(name, declared.name);
            let nearest =
                Self::DECLARATIONS.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
            let theirs = NAMES_ELSEWHERE.iter().find(|(_, others)| others.contains(&name));
            let nearest = nearest.filter(|nearest| likeness(nearest) > 0.88).map(|it| it.name);
            let hint = theirs.map(|(own, _)| *own).or(nearest);
            let hint = hint.map(|own| format!("; did you mean `{own}`?"));
            Error::parameter(name, format!("is unknown{}", hint.unwrap_or_default()))
        })
    }

    /// The parameters that are set, in the order of their declaration.
    pub fn values(&self) -> impl Iterator<Item = (&'static str, Value)> {
        Self::DECLARATIONS
            .iter()
            .filter_map(|declared| Some((declared.name, self.get(declared.name)?)))
    }

    /// Checks each parameter that is set against its range.
    pub fn validate(&self) -> Result<()> {
        self.values().try_for_each(|(name, value)| Self::default().set(name, &value))
    }
}

/// Declares `Params`: a field, a declaration and, where there is a default, a getter for each.
macro_rules! parameters {
    ($($(#[doc = $doc:literal])+ $name:ident: $type:ty $(= $default:expr)?, $range:expr;)*) => {
        /// The settings of a fit. A field left at `None` takes its default or is chosen from the
        /// data; one that is set is never overridden.
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct Params {
            $($(#[doc = $doc])+ pub $name: Option<$type>,)*
        }

        impl Params {
            /// Every parameter.
            pub const DECLARATIONS: &[Declaration] = &[$(Declaration {
                name: stringify!($name),
                kind: <$type>::KIND,
                documentation: concat!($($doc),+),
                range: $range,
                default: || None$(.or(Some(<$type>::to_value(&$default))))?,
            }),*];

            /// Sets a parameter by name, checking its type and range.
            pub fn set(&mut self, name: &str, value: &Value) -> Result<()> {
                let declaration = Self::declaration(name)?;
                $(if name == stringify!($name) {
                    let typed = <$type>::from_value(value).filter(Parameter::is_sound);
                    let typed = typed.ok_or_else(|| declaration.refusal(value))?;
                    declaration.check(&typed.to_value())?;
                    self.$name = Some(typed);
                })*
                Ok(())
            }

            /// The value of a parameter that is set.
            pub fn get(&self, name: &str) -> Option<Value> {
                match name {
                    $(stringify!($name) => self.$name.as_ref().map(Parameter::to_value),)*
                    _ => None,
                }
            }

            $($(
                #[doc = concat!("`", stringify!($name), "`, or its default.")]
                pub fn $name(&self) -> $type {
                    self.$name.unwrap_or($default)
                }
            )?)*
        }
    };
}
pub(super) use parameters;
