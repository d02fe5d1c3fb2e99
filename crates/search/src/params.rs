//! The settings of a search that Python, the command line and TOML can give, each declared once.

use std::sync::Arc;

use sapwood_boost::Value;
use sapwood_core::{Error, Result};

use crate::{
    All, ComplexityRegularized, Ensembler, Evaluator, Grow, Mean, Method, Solo, Strategy, fields,
};

/// One setting, for building flags, signatures and reference pages.
#[derive(Clone, Copy, Debug)]
pub struct SearchDeclaration {
    /// The name in Rust, Python and TOML. The flag has hyphens for underscores.
    pub name: &'static str,
    /// The values that it accepts, as a phrase.
    pub accepts: &'static str,
    documentation: &'static str,
}

impl SearchDeclaration {
    /// What the setting does.
    pub fn description(&self) -> &'static str {
        self.documentation.trim()
    }

    /// Whether it is a yes or a no.
    pub fn is_flag(&self) -> bool {
        self.accepts == FLAG
    }
}

const FLAG: &str = "true or false";
const AMOUNT: &str = "a number of at least 0";

macro_rules! search_params {
    ($($(#[doc = $doc:literal])+ $name:ident: $type:ty, $accepts:expr, $read:expr;)*) => {
        /// How a search goes about its work. What it learns is set by `Params`.
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct SearchParams {
            $($(#[doc = $doc])+ pub $name: Option<$type>,)*
        }

        impl SearchParams {
            /// Every setting.
            pub const DECLARATIONS: &[SearchDeclaration] = &[$(SearchDeclaration {
                name: stringify!($name),
                accepts: $accepts,
                documentation: concat!($($doc),+),
            }),*];

            /// Sets one by name, checking its type and range.
            pub fn set(&mut self, name: &str, value: &Value) -> Result<()> {
                $(if name == stringify!($name) {
                    let refusal = || Error::parameter(name, format!("must be {}, not {value}", $accepts));
                    self.$name = Some($read(value).ok_or_else(refusal)?);
                    return Ok(());
                })*
                Err(Error::parameter(name, "is unknown"))
            }

            /// Those that are set, in the order of their declaration.
            pub fn values(&self) -> Vec<(&'static str, Value)> {
                let all = [$((stringify!($name), self.$name.as_ref().map(Setting::to_value))),*];
                all.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
            }
        }
    };
}

search_params! {
    /// Stop after this many iterations. Without a `time_budget`, the model then depends on the data
    /// and the seed alone.
    max_iterations: u32, "a whole number of at least 1", |it| fields::whole(it).filter(|&it| it > 0);
    /// Measure every candidate on this many folds. Unset, it is up to 6, and fewer for more rows.
    folds: u32, "a whole number from 2 to 100", |it| fields::whole(it).filter(|it| (2..=100).contains(it));
    /// The ensembles to try: each candidate alone (solo), each with the previous members (grow), or
    /// all with them (all, the default).
    strategies: Vec<String>, "some of solo, grow, all", |it| words(it, &["solo", "grow", "all"]);
    /// What weighs the members. The default is complexity_regularized.
    ensemblers: Vec<String>, "some of complexity_regularized, mean",
        |it| words(it, &["complexity_regularized", "mean"]);
    /// Whether a member has one weight (scalar, the default) or one for each output.
    mixture_weights: String, "scalar or per_output",
        |it| words(it, &["scalar", "per_output"]).filter(|it| it.len() == 1)?.pop();
    /// The penalty on a weight for each unit of its member's complexity, in the loss's units.
    /// Unset, it is 0.05% of the first iteration's best loss.
    adanet_lambda: f64, AMOUNT, fields::amount;
    /// The penalty on any weight, in the loss's units. The default is 0.
    adanet_beta: f64, AMOUNT, fields::amount;
    /// Add a learnt constant to the mixture. Unset, it is on except for more than two classes.
    use_bias: bool, FLAG, fields::flag;
    /// Start the weights of earlier members where they were. The default is true.
    warm_start_mixture_weights: bool, FLAG, fields::flag;
    /// Keep the weights at 0 or more. The default is true.
    non_negative_weights: bool, FLAG, fields::flag;
    /// Drop members whose weight is smaller than this, and weigh the rest again. The default is 0.03.
    min_member_weight: f64, AMOUNT, fields::amount;
    /// Never let the previous ensemble win an iteration. The default is false.
    force_grow: bool, FLAG, fields::flag;
    /// The decay of the moving average that picks winners without an `eval_metric`. The default is
    /// 0.9.
    adanet_loss_decay: f64, "a number from 0 to below 1", |it| fields::amount(it).filter(|&it| it < 1.0);
}

/// Distinct words of those `known`, from a list or from text with commas.
fn words(value: &Value, known: &[&str]) -> Option<Vec<String>> {
    let texts = fields::items(value).iter().map(fields::text).collect::<Option<Vec<_>>>()?;
    let words: Vec<&str> = texts.iter().flat_map(|text| text.split(',')).map(str::trim).collect();
    let is_sound = |(at, word): (usize, &&str)| known.contains(word) && !words[..at].contains(word);
    (!words.is_empty() && words.iter().enumerate().all(is_sound))
        .then(|| words.iter().map(|&word| word.into()).collect())
}

trait Setting {
    fn to_value(&self) -> Value;
}

macro_rules! settings {
    ($($type:ty => $convert:expr),*) => {$(
        impl Setting for $type {
            fn to_value(&self) -> Value {
                $convert(self.clone())
            }
        }
    )*};
}
settings!(
    bool => Value::Bool,
    f64 => Value::Float,
    String => Value::Text,
    u32 => |number: u32| Value::Integer(number.into()),
    Vec<String> => |words: Vec<String>| Value::List(words.into_iter().map(Value::Text).collect())
);

impl SearchParams {
    /// The method that these describe, with the adaptive generator and without a budget.
    pub fn method(&self) -> Result<Method> {
        self.values().iter().try_for_each(|(name, value)| Self::default().set(name, value))?;
        let (mut method, usual) = (Method::default(), ComplexityRegularized::default());
        let learnt = ComplexityRegularized {
            lambda: self.adanet_lambda,
            beta: self.adanet_beta.unwrap_or(usual.beta),
            per_output: self.mixture_weights.as_deref() == Some("per_output"),
            use_bias: self.use_bias,
            warm_start: self.warm_start_mixture_weights.unwrap_or(usual.warm_start),
            non_negative: self.non_negative_weights.unwrap_or(usual.non_negative),
            min_weight: self.min_member_weight.unwrap_or(usual.min_weight),
            ..usual
        };
        let ensembler = |name: &String| -> Arc<dyn Ensembler> {
            if name == "mean" { Arc::new(Mean) } else { Arc::new(learnt.clone()) }
        };
        let strategy = |name: &String| -> Arc<dyn Strategy> {
            match name.as_str() {
                "solo" => Arc::new(Solo),
                "grow" => Arc::new(Grow),
                _ => Arc::new(All),
            }
        };
        method.ensemblers = match &self.ensemblers {
            Some(names) => names.iter().map(ensembler).collect(),
            None => vec![Arc::new(learnt.clone())],
        };
        if let Some(names) = &self.strategies {
            method.strategies = names.iter().map(strategy).collect();
        }
        if let Some(decay) = self.adanet_loss_decay {
            method.evaluator = Evaluator::MovingAverage { decay };
        }
        method.force_grow = self.force_grow.unwrap_or(false);
        method.max_iterations = self.max_iterations.map(|count| count as usize);
        Ok(method)
    }
}
