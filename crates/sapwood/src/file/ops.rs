//! A model with ops. It is a kind of file of its own, so that a release without ops refuses it.

use std::sync::Arc;

use sapwood_ops::toml::Table;
use sapwood_ops::{CustomOp, Pipeline};

use super::{Decoded, Fault, ModelMessage, required};
use crate::signature::Ops;

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct WithOpsMessage {
    #[prost(message, optional, tag = "1")]
    model: Option<ModelMessage>,
    /// `before` and `after` as a configuration has them, with what they have learned.
    #[prost(string, tag = "2")]
    toml: String,
    #[prost(string, repeated, tag = "3")]
    columns: Vec<String>,
    #[prost(bool, tag = "4")]
    named: bool,
}

impl WithOpsMessage {
    pub(super) fn new(model: ModelMessage, ops: &Ops) -> Self {
        let chains =
            [("before".into(), ops.before.to_toml()), ("after".into(), ops.after.to_toml())];
        let toml = Table::from_iter(chains).to_string();
        Self { model: Some(model), toml, columns: ops.columns.clone(), named: ops.named }
    }

    /// `customs` are the caller's own ops, in the order of the model's.
    pub(super) fn decode(self, customs: &[Arc<dyn CustomOp>]) -> Decoded<(ModelMessage, Ops)> {
        let mut chains: Table =
            self.toml.parse().map_err(|_| Fault::damaged("its ops are not TOML"))?;
        let (mut customs, mut lacking) = (customs.iter(), None);
        let mut chain = |name: &str| {
            let mut code = |name: &str| {
                let found = customs.next().filter(|custom| custom.name() == name).cloned();
                lacking = found.is_none().then(|| name.to_owned());
                found
            };
            let pipeline = Pipeline::from_toml(required(chains.remove(name), "ops")?, &mut code);
            let pipeline = pipeline.map_err(|error| match lacking.take() {
                Some(name) => Fault::CustomOp(name),
                None => Fault::unknown(format!("kind of op ({error})")),
            })?;
            pipeline.check_has_learned().map_err(Fault::damaged).map(|()| pipeline)
        };
        let ops = Ops {
            before: chain("before")?,
            after: chain("after")?,
            columns: self.columns,
            named: self.named,
        };
        ops.check_actions().map_err(Fault::damaged)?;
        Ok((required(self.model, "model")?, ops))
    }
}
