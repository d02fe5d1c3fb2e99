//! Ops as TOML, the form that a configuration, Python and the model file share.

use std::fmt;
use std::sync::Arc;

use toml::{Table, Value};

use crate::action::Custom;
use crate::error::refuse;
use crate::op::Learned;
use crate::{Action, CustomOp, Error, Op, Pipeline, Result};

const CUSTOM: &str = "custom";

fn misread(error: toml::de::Error) -> Error {
    let message = error.message().replace("unknown variant", "unknown name");
    Error::Definition(message.replace("field", "setting").replace("u32", "a whole number from 0"))
}

/// A list of text, for which one text may stand.
fn take_list(table: &mut Table, name: &str) -> Result<Option<Vec<String>>> {
    let list = table.remove(name).map(|value| match value {
        Value::String(one) => Ok(vec![one]),
        many => {
            many.try_into().or_else(|_| refuse(format!("`{name}` must be text or a list of it")))
        }
    });
    list.transpose()
}

fn dates_to_text(value: &mut Value) {
    match value {
        Value::Datetime(time) => *value = time.to_string().into(),
        Value::Array(items) => items.iter_mut().for_each(dates_to_text),
        _ => {}
    }
}

impl Op {
    /// Reads and checks one table of a pipeline's TOML. `custom` supplies the code of an op of
    /// the caller's own, given its name.
    pub fn from_toml(
        mut table: Table,
        custom: &mut dyn FnMut(&str) -> Option<Arc<dyn CustomOp>>,
    ) -> Result<Self> {
        table.iter_mut().for_each(|(_, value)| dates_to_text(value));
        for name in ["indices", "parts"] {
            if let Some(list) = take_list(&mut table, name)? {
                table.insert(name.into(), list.into());
            }
        }
        let [inputs, outputs, mode, ds_id] =
            ["inputs", "outputs", "mode", "ds_id"].map(|name| take_list(&mut table, name));
        let learned = table.remove("learned").map(Value::try_into).transpose().map_err(misread)?;
        let text = |name| table.get(name).and_then(Value::as_str);
        let action = match (text("op"), text("name")) {
            (None, _) => return refuse("it needs `op`, such as op = \"log\""),
            (Some(CUSTOM), Some(name)) => match custom(name) {
                Some(code) => Action::Custom(Custom(code)),
                None => return refuse(format!("the code of the custom op `{name}` is not here")),
            },
            _ => table.clone().try_into().map_err(misread)?,
        };
        // Serde passes over the settings of an action that has none.
        let known = action.settings();
        if let Some(name) = table.keys().find(|&name| !known.contains_key(name)) {
            return refuse(format!("unknown setting `{name}`"));
        }
        let usual = Self::new(action);
        let op = Self {
            inputs: inputs?.unwrap_or_default(),
            outputs: outputs?.unwrap_or_default(),
            mode: mode?.filter(|modes| !modes.is_empty()).unwrap_or(usual.mode),
            ds_id: ds_id?.unwrap_or_default(),
            learned,
            action: usual.action,
        };
        op.check().map(|()| op)
    }

    /// The table that [`Self::from_toml`] reads, with what the op has learned.
    pub fn to_toml(&self) -> Table {
        let mut table = self.action.settings();
        let lists = [&self.inputs, &self.outputs, &self.mode, &self.ds_id];
        for (name, list) in ["inputs", "outputs", "mode", "ds_id"].into_iter().zip(lists) {
            table.extend((!list.is_empty()).then(|| (name.into(), list.clone().into())));
        }
        let learned = self.learned.iter().map(|it| Value::try_from(it).expect("it is plain data"));
        table.extend(learned.map(|learned| ("learned".into(), learned)));
        table
    }

    /// The name of its action, or that of the caller's own op.
    pub fn name(&self) -> String {
        match self.as_custom() {
            Some(custom) => custom.name().into(),
            None => self.action.settings()["op"].as_str().unwrap_or_default().into(),
        }
    }
}

impl Action {
    fn settings(&self) -> Table {
        match self {
            Self::Custom(Custom(code)) => {
                [("op".into(), CUSTOM.into()), ("name".into(), code.name().into())]
                    .into_iter()
                    .collect()
            }
            other => Table::try_from(other).expect("settings are plain data"),
        }
    }
}

/// Such as `log(price -> log_price, offset = 1.0, mode = !infer)`.
impl fmt::Display for Op {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut parts, written) = (vec![self.inputs.join(", ")], self.writes());
        if !written.is_empty() && written != self.inputs {
            parts[0] += &format!(" -> {}", written.join(", "));
        }
        let settings = self.action.settings().into_iter().filter(|(name, value)| {
            name != "op" && name != "name" && value.as_array().is_none_or(|list| !list.is_empty())
        });
        parts.extend(settings.map(|(name, value)| format!("{name} = {value}")));
        for (name, list) in [("mode", &self.mode), ("ds_id", &self.ds_id)] {
            parts.extend((!list.is_empty()).then(|| format!("{name} = {}", list.join(" "))));
        }
        if matches!(self.learned, Some(Learned::Values(_) | Learned::Bounds(_))) {
            let learned = self.to_toml().remove("learned");
            let values = learned.iter().filter_map(Value::as_table).flat_map(Table::values);
            parts.extend(values.map(|values| format!("learned = {values}")));
        }
        write!(formatter, "{}({})", self.name(), parts.join("; "))
    }
}

impl Pipeline {
    /// Reads an array of tables, each as [`Op::from_toml`] does.
    pub fn from_toml(
        ops: Value,
        custom: &mut dyn FnMut(&str) -> Option<Arc<dyn CustomOp>>,
    ) -> Result<Self> {
        let Value::Array(ops) = ops else {
            return refuse("it must be a list of ops; write its name in double brackets");
        };
        let op = |(number, op): (usize, Value)| {
            let Value::Table(table) = op else { return refuse(format!("op {number} is no table")) };
            let name = table.get("op").and_then(Value::as_str).unwrap_or("unnamed").to_owned();
            Op::from_toml(table, custom).map_err(|it| it.within(format!("op {number} ({name})")))
        };
        Self::new((1..).zip(ops).map(op).collect::<Result<Vec<_>>>()?)
    }

    /// The array that [`Self::from_toml`] reads.
    pub fn to_toml(&self) -> Value {
        Value::Array(self.ops().iter().map(|op| op.to_toml().into()).collect())
    }
}
