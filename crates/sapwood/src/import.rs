//! Models of other libraries.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use sapwood_boost::Params;
use sapwood_encode::Derived;
use sapwood_foreign::{Imported, Library, START_BYTES};

use crate::file::is_foreign;
use crate::model::Record;
use crate::signature::Signature;
use crate::{Error, Fault, Model, Result, Task};

impl Model {
    /// Reads a model of XGBoost (JSON or UBJSON), LightGBM (text), CatBoost (JSON) or Sapwood,
    /// which it tells apart by content. The model predicts as it did in its library.
    pub fn import(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::import_bytes(&read(path).map_err(Error::io(path))?).map_err(|error| match error {
            Error::ModelFile { fault, .. } => Error::ModelFile { path: Some(path.into()), fault },
            other => other,
        })
    }

    /// [`Self::import`] for the contents of a file.
    pub fn import_bytes(bytes: &[u8]) -> Result<Self> {
        if !is_foreign(bytes) {
            return Self::from_bytes(bytes);
        }
        let imported = sapwood_foreign::read(bytes).map_err(Fault::Import).and_then(adopt);
        imported.map_err(|fault| Error::ModelFile { path: None, fault })
    }

    /// The library that grew its first trees, if it was imported.
    pub fn imported_from(&self) -> Option<Library> {
        self.signature().imported_from
    }
}

/// Reads only the start of a file that is no model, which may be a large table.
fn read(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.by_ref().take(START_BYTES as u64).read_to_end(&mut bytes)?;
    if !is_foreign(&bytes) || sapwood_foreign::check_start(&bytes).is_ok() {
        file.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

fn adopt(imported: Imported) -> Result<Model, Fault> {
    let Imported { library, schema, task, classes, targets, ensemble, params, has_other_loss } =
        imported;
    let signature = Signature {
        schema,
        task: match task {
            sapwood_core::Task::Regression => Task::Regression,
            sapwood_core::Task::Classification { .. } => Task::Classification,
            sapwood_core::Task::MultiLabel => Task::MultiLabel,
            sapwood_core::Task::Ranking => Task::Ranking,
        },
        classes,
        targets: match targets {
            1 => vec!["y".into()],
            _ => (0..targets).map(|target| format!("y{target}")).collect(),
        },
        weight: None,
        group: None,
        offset: None,
        derived: Derived::default(),
        giveaways: Vec::new(),
        ops: None,
        imported_from: Some(library),
    };
    signature.check(&ensemble, &params).map_err(Fault::damaged)?;
    // A warm start takes its loss from the parameters that were given, and must not take a stand-in.
    let given =
        Params { objective: params.objective.filter(|_| !has_other_loss), ..params.clone() };
    let rounds = Some(ensemble.rounds() as u32).filter(|rounds| (1..=1_000_000).contains(rounds));
    let record = Record::new(given).with(Params { n_estimators: rounds, ..params });
    Ok(Model::new(signature, ensemble, Record { has_custom_loss: has_other_loss, ..record }))
}

impl Signature {
    /// Whether the trees take a sparse matrix's absent entries for missing, and not for zero.
    pub(crate) fn absent_is_missing(&self) -> bool {
        self.imported_from == Some(Library::XgBoost)
    }
}
