//! Losses, metrics and callbacks written in Python, which `sapwood._custom` has wrapped.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};

use numpy::ndarray::{Array2, ArrayView2};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray2, ToPyArray};
use pyo3::prelude::*;
use sapwood::custom::{self, CustomLoss, CustomMetric, Derivatives, Labels};
use sapwood::{Phase, Progress};

/// Carries the exception of a function past the engine, whose errors are only text.
#[derive(Clone, Debug, Default)]
pub struct Raised(Arc<Mutex<Option<PyErr>>>);

impl Raised {
    /// The exception that a function raised meanwhile, or else `result`.
    pub fn or<T>(&self, result: PyResult<T>) -> PyResult<T> {
        let raised = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        raised.map_or(result, Err)
    }

    pub fn function(&self, function: &Bound<'_, PyAny>) -> Function {
        Function { function: function.clone().unbind(), raised: self.clone() }
    }

    pub fn metric(&self, (name, is_maximised, function): &GivenMetric<'_>) -> Measure {
        Measure {
            name: name.clone(),
            is_maximised: *is_maximised,
            function: self.function(function),
        }
    }
}

/// A metric's name, whether it is maximised, and its function.
pub type GivenMetric<'py> = (String, bool, Bound<'py, PyAny>);

/// A function that any of a fit's threads can call.
#[derive(Debug)]
pub struct Function {
    function: Py<PyAny>,
    raised: Raised,
}

impl Function {
    pub fn with<T>(
        &self,
        call: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>,
    ) -> custom::Result<T> {
        // A daemon thread may still be fitting when the interpreter shuts down.
        match Python::try_attach(|py| call(self.function.bind(py))) {
            Some(Ok(result)) => Ok(result),
            Some(Err(error)) => {
                self.raised.0.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
                Err(custom::Error::Custom("a Python function raised an exception".into()))
            }
            None => Err(custom::Error::Cancelled),
        }
    }

    /// Calls it with copies of the targets, `values`, the weights and the groups.
    fn on_rows<T>(
        &self,
        values: ArrayView2<'_, f64>,
        labels: &Labels<'_>,
        read: impl FnOnce(Bound<'_, PyAny>) -> PyResult<T>,
    ) -> custom::Result<T> {
        let shape = (labels.rows(), labels.targets.len());
        let targets = Array2::from_shape_fn(shape, |(row, column)| labels.targets[column][row]);
        self.with(|function| {
            let py = function.py();
            let weights = labels.weights.as_ref().map(|it| PyArray1::from_slice(py, it));
            let groups = labels.groups.as_ref().map(|it| PyArray1::from_slice(py, it));
            read(function.call1((
                targets.into_pyarray(py),
                values.to_pyarray(py),
                weights,
                groups,
            ))?)
        })
    }

    /// Tells it of a round. It stops the fit by returning true or by raising.
    pub fn observe(&self, progress: &Progress<'_>) -> ControlFlow<()> {
        let phase = if progress.phase == Phase::Search { "search" } else { "fit" };
        let latest = progress.history.iter().filter_map(|curve| {
            Some((curve.validation_set, curve.metric.as_str(), *curve.values.last()?))
        });
        let arguments = (phase, progress.rounds, progress.planned_rounds, Vec::from_iter(latest));
        match self.with(|function| function.call1(arguments)?.is_truthy()) {
            Ok(false) => ControlFlow::Continue(()),
            _ => ControlFlow::Break(()),
        }
    }
}

impl CustomLoss for Function {
    fn derivatives(
        &self,
        scores: ArrayView2<'_, f64>,
        labels: &Labels<'_>,
    ) -> custom::Result<Derivatives> {
        self.on_rows(scores, labels, |result| {
            let parts: [PyReadonlyArray2<'_, f64>; 2] = result.extract()?;
            let [gradients, hessians] = parts.map(|part| part.as_array().to_owned());
            Ok(Derivatives { gradients, hessians })
        })
    }
}

#[derive(Debug)]
pub struct Measure {
    name: String,
    is_maximised: bool,
    function: Function,
}

impl CustomMetric for Measure {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn is_maximised(&self) -> bool {
        self.is_maximised
    }

    fn evaluate(
        &self,
        predictions: ArrayView2<'_, f64>,
        labels: &Labels<'_>,
    ) -> custom::Result<f64> {
        self.function.on_rows(predictions, labels, |value| value.extract())
    }
}
