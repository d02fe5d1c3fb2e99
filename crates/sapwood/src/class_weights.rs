//! Class weights, which become part of the training rows' own.

use sapwood_boost::{ClassWeights, Value};
use sapwood_core::site::Shelf;
use sapwood_core::{ExactSum, Labels};
use sapwood_table::{Level, Levels};

use crate::signature::Signature;
use crate::{Error, Result, Task};

pub(crate) fn apply<'t>(
    given: &ClassWeights,
    signature: &Signature,
    labels: &mut Labels<'t>,
    shelf: &'t Shelf,
) -> Result<()> {
    if signature.task != Task::Classification {
        return Err(refusal(format!("is for classification, not {}", signature.task)));
    }
    let class = |row: usize| labels.targets[0][row] as usize;
    let factors = match given {
        ClassWeights::ByLabel(factors) => by_label(factors, &signature.classes)?,
        ClassWeights::Balanced => {
            let mut totals = vec![ExactSum::default(); signature.classes.len()];
            labels.live_rows().for_each(|row| totals[class(row)] += labels.weight(row));
            labels.site.combine(&mut totals, |total, part| *total += &part);
            let totals: Vec<f64> = totals.iter().map(ExactSum::value).collect();
            let mean = totals.iter().sum::<f64>() / totals.len() as f64;
            totals.iter().map(|&total| if total > 0.0 { mean / total } else { 0.0 }).collect()
        }
    };
    let weights = labels.site.column(labels.rows(), |row| labels.weight(row) * factors[class(row)]);
    labels.weights = Some(shelf.lend(weights));
    Ok(())
}

fn by_label(given: &[(Value, f64)], classes: &Levels) -> Result<Vec<f64>> {
    let mut factors = vec![None; classes.len()];
    for (label, factor) in given {
        let level = match *label {
            Value::Bool(truth) => Level::Bool(truth),
            Value::Integer(number) => Level::Integer(number),
            Value::Float(number) => Level::Float(number),
            _ => Level::Text(label.to_string()),
        };
        let Some(class) = classes.position(&level) else {
            const LISTED: usize = 12;
            let known: Vec<_> = classes.iter().take(LISTED).map(Level::to_string).collect();
            let known = known.join(", ") + if classes.len() > LISTED { ", ..." } else { "" };
            return Err(refusal(format!(
                "names `{label}`, which is not among the classes {known}"
            )));
        };
        if factors[class].replace(*factor).is_some() {
            return Err(refusal(format!("names the class `{label}` twice")));
        }
    }
    Ok(factors.into_iter().map(|factor| factor.unwrap_or(1.0)).collect())
}

fn refusal(problem: String) -> Error {
    Error::parameter("class_weight", problem)
}
