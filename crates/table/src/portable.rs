//! Summaries as bytes.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Fitted, GroupSurvey, Levels, Result, Survey, SurveyPlan, TargetSurvey};

/// What can be sent to another process of the same version. The bytes are not for storing.
pub trait Portable: Serialize + DeserializeOwned {
    /// The bytes that [`Self::from_bytes`] reads.
    fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a summary has only text for keys")
    }

    /// Reads what [`Self::to_bytes`] wrote.
    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        serde_json::from_slice(bytes).map_err(|error| {
            Error::Data(format!("a table's summary is damaged or from another version ({error})"))
        })
    }
}

impl Portable for Survey {}
impl Portable for SurveyPlan {}
impl Portable for Fitted {}
impl Portable for TargetSurvey {}
impl Portable for GroupSurvey {}
impl Portable for Levels {}
