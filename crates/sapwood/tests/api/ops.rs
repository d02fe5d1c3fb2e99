use std::sync::Arc;

use sapwood::ops::arrow_array::{ArrayRef, Float64Array};
use sapwood::ops::{Action, BoxedError, CustomOp, Mode, Op, Pipeline, State};
use sapwood::{Dataset, Error, Fault, Model};

use crate::{regression, rounds, trees};

struct Ones;

impl CustomOp for Ones {
    fn name(&self) -> &str {
        "ones"
    }

    fn apply(
        &self,
        _: &[ArrayRef],
        rows: usize,
        _: &State<'_>,
    ) -> Result<Vec<ArrayRef>, BoxedError> {
        Ok(vec![Arc::new(Float64Array::from(vec![1.0; rows]))])
    }
}

#[test]
fn a_custom_op_runs_but_is_not_saved() {
    let table = trees();
    let sum = Op::new(Action::Add { constant: None }).inputs(["girth", "one"]).outputs(["girth"]);
    let ops = Pipeline::new([Op::custom(Ones).outputs(["one"]), sum]).unwrap();
    let model = regression(&table, rounds(5)).before(ops).run().unwrap();
    let rows = Dataset::new(&table);
    assert_eq!(model.run(&rows, Mode::Infer).unwrap().numbers("girth").unwrap()[1], 1.37);

    let folder = tempfile::tempdir().unwrap();
    let refusal = model.save(folder.path().join("m.sapwood")).unwrap_err();
    assert!(refusal.to_string().contains("custom op `ones`"), "{refusal}");
    let bytes = model.to_bytes();
    let refusal = Model::from_bytes(&bytes).unwrap_err();
    assert!(
        matches!(refusal, Error::ModelFile { fault: Fault::CustomOp(name), .. } if name == "ones")
    );
    let read = Model::from_bytes_with(&bytes, &[Arc::new(Ones)]).unwrap();
    assert_eq!(read.predict(&table).unwrap(), model.predict(&table).unwrap());
}

/// Python defined this pipeline, and wrote the file and the results for the rows beside it.
#[test]
fn a_pipeline_from_python_gives_the_same_output() {
    let fixture =
        |ending| format!("{}/tests/fixtures/format-1-ops.{ending}", env!("CARGO_MANIFEST_DIR"));
    let model = Model::load(fixture("sapwood")).unwrap();
    let table = sapwood::Table::read(fixture("csv"), &Default::default()).unwrap();
    let rows = Dataset::new(&table);
    let keys = model.run(&rows, Mode::Infer).unwrap();
    for key in ["each", "cross", "raw", "calibrated", "of_choice"] {
        let expected = table.column(&format!("expected_{key}")).unwrap().numbers().unwrap();
        assert_eq!(keys.numbers(key).unwrap().as_slice(), Some(&*expected), "{key}");
    }
}
