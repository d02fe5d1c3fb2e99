//! A graph under construction.

use std::cell::RefCell;
use std::collections::HashSet;

use super::messages::{Attribute, Element, GraphProto, Node, Size, Tensor, Type, ValueInfo};

/// The domain of the operators for trees and for encoding labels.
pub(super) const ML: &str = "ai.onnx.ml";

/// A tensor in a [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Value(usize);

/// Its methods take `&self`, so that expressions can nest.
pub(super) struct Graph(RefCell<Parts>);

struct Parts {
    proto: GraphProto,
    names: Vec<String>,
    taken: HashSet<String>,
}

impl Graph {
    /// Only inputs will get the `reserved` names.
    pub fn new(reserved: impl IntoIterator<Item = String>) -> Self {
        let proto = GraphProto { name: "sapwood".into(), ..GraphProto::default() };
        let taken = reserved.into_iter().chain([String::new()]).collect();
        Self(RefCell::new(Parts { proto, names: Vec::new(), taken }))
    }

    pub fn finish(self) -> GraphProto {
        self.0.into_inner().proto
    }

    /// `wanted`, with underscores after it if it is in use.
    pub fn free_name(&self, wanted: &str) -> String {
        let mut name = wanted.to_string();
        while !self.0.borrow_mut().taken.insert(name.clone()) {
            name.push('_');
        }
        name
    }

    fn value(&self, name: String) -> Value {
        let names = &mut self.0.borrow_mut().names;
        names.push(name);
        Value(names.len() - 1)
    }

    fn fresh(&self) -> Value {
        let count = self.0.borrow().names.len();
        self.value(self.free_name(&format!("v{count}")))
    }

    fn name(&self, value: Value) -> String {
        self.0.borrow().names[value.0].clone()
    }

    /// Declares an input, unless there is one of this name.
    pub fn input(&self, name: &str, element: Type, shape: &[Size], about: &str) -> Value {
        let name = if name.is_empty() { self.free_name(name) } else { name.into() };
        if !self.0.borrow().proto.input.iter().any(|input| input.name == name) {
            self.0.borrow_mut().proto.input.push(ValueInfo::new(
                name.clone(),
                element,
                shape,
                about,
            ));
        }
        self.value(name)
    }

    pub fn output(&self, name: &str, value: Value, element: Type, shape: &[Size]) {
        let output = self.value(self.free_name(name));
        self.node("", "Identity", &[value], &[output], Vec::new());
        let info = ValueInfo::new(self.name(output), element, shape, "");
        self.0.borrow_mut().proto.output.push(info);
    }

    /// Gives a constant its value, or an input its default.
    pub fn initialise(&self, value: Value, mut tensor: Tensor) -> Value {
        tensor.name = self.name(value);
        self.0.borrow_mut().proto.initializer.push(tensor);
        value
    }

    pub fn constant(&self, tensor: Tensor) -> Value {
        self.initialise(self.fresh(), tensor)
    }

    pub fn scalar(&self, value: impl Element) -> Value {
        self.constant(Tensor::scalar(value))
    }

    pub fn vector<T: Element>(&self, values: impl IntoIterator<Item = T>) -> Value {
        self.constant(Tensor::vector(values))
    }

    /// A matrix that is stored in single precision and used in double.
    pub fn widened(&self, columns: usize, values: impl IntoIterator<Item = f32>) -> Value {
        self.cast(self.constant(Tensor::matrix(columns, values)), Type::Double)
    }

    fn node(
        &self,
        domain: &str,
        op: &str,
        inputs: &[Value],
        outputs: &[Value],
        attribute: Vec<Attribute>,
    ) {
        let [input, output] =
            [inputs, outputs].map(|it| it.iter().map(|&it| self.name(it)).collect());
        let node = Node { input, output, op_type: op.into(), attribute, domain: domain.into() };
        self.0.borrow_mut().proto.node.push(node);
    }

    pub fn op_in(
        &self,
        domain: &str,
        op: &str,
        inputs: &[Value],
        attributes: Vec<Attribute>,
    ) -> Value {
        let output = self.fresh();
        self.node(domain, op, inputs, &[output], attributes);
        output
    }

    pub fn op(&self, op: &str, inputs: &[Value]) -> Value {
        self.op_in("", op, inputs, Vec::new())
    }

    /// An operator that works along the second axis.
    pub fn across(&self, op: &str, inputs: &[Value]) -> Value {
        self.op_in("", op, inputs, vec![Attribute::int("axis", 1)])
    }

    /// An operator of a tensor and a constant.
    pub fn with(&self, op: &str, value: Value, constant: impl Element) -> Value {
        self.op(op, &[value, self.scalar(constant)])
    }

    /// Adds doubles. ONNX Runtime drops an `Add` of a constant that is zero in single precision.
    pub fn sum(&self, terms: &[Value]) -> Value {
        self.op("Sum", terms)
    }

    pub fn cast(&self, value: Value, to: Type) -> Value {
        self.op_in("", "Cast", &[value], vec![Attribute::int("to", to as i64)])
    }

    pub fn clip(&self, value: Value, low: f64, high: f64) -> Value {
        self.op("Clip", &[value, self.scalar(low), self.scalar(high)])
    }

    /// `value`, but `constant` where the condition holds.
    pub fn unless(&self, condition: Value, constant: impl Element, value: Value) -> Value {
        self.op("Where", &[condition, self.scalar(constant), value])
    }

    /// A vector as a matrix of one column.
    pub fn upright(&self, vector: Value) -> Value {
        self.op("Unsqueeze", &[vector, self.vector([1_i64])])
    }

    /// One column of a matrix, as a vector.
    pub fn column(&self, matrix: Value, column: usize) -> Value {
        self.across("Gather", &[matrix, self.scalar(column as i64)])
    }

    pub fn columns(&self, matrix: Value, columns: impl IntoIterator<Item = usize>) -> Value {
        self.across("Gather", &[matrix, self.vector(columns.into_iter().map(|it| it as i64))])
    }

    /// Zeros: a row for each of `like`, which may be a vector.
    pub fn zeros(&self, like: Value, columns: usize) -> Value {
        let rows = self.op_in("", "Shape", &[like], vec![Attribute::int("end", 1)]);
        let both = [rows, self.vector([columns as i64])];
        let shape = self.op_in("", "Concat", &both, vec![Attribute::int("axis", 0)]);
        self.op("Expand", &[self.scalar(0.0), shape])
    }

    /// The position of each value among `keys`, or else `absent`.
    pub fn find<T: Element>(&self, values: Value, keys: Vec<T>, absent: usize) -> Value {
        if keys.is_empty() {
            return self.op("Expand", &[self.scalar(absent as i64), self.op("Shape", &[values])]);
        }
        let attributes = vec![
            Attribute::tensor("values_tensor", Tensor::vector(0..keys.len() as i64)),
            Attribute::tensor("keys_tensor", Tensor::vector(keys)),
            Attribute::tensor("default_tensor", Tensor::vector([absent as i64])),
        ];
        self.op_in(ML, "LabelEncoder", &[values], attributes)
    }

    /// Each row of a matrix of this width, ascending.
    pub fn sorted(&self, matrix: Value, width: usize) -> Value {
        let (inputs, outputs) =
            ([matrix, self.vector([width as i64])], [self.fresh(), self.fresh()]);
        self.node("", "TopK", &inputs, &outputs, vec![Attribute::int("largest", 0)]);
        outputs[0]
    }
}
