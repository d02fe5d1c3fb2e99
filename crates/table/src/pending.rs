//! Signatures whose bodies are still to come.
#![allow(unused, missing_docs)]
use std::path::Path;
use sapwood_core::Features;
use crate::*;
pub(crate) fn pending<T>() -> Result<T> { Err(Error::Data("not built yet".into())) }
pub trait SparseIndex: Copy {}
impl SparseIndex for i32 {}
impl SparseIndex for i64 {}
impl SparseIndex for u32 {}
impl SparseIndex for usize {}
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetKind { Numbers, Classes { count: usize } }
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format { Delimited, Parquet, LibSvm }
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark { Point, Comma }
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder { DayFirst, MonthFirst }
#[derive(Clone, Debug, Default)]
pub struct ReadOptions { pub format: Option<Format>, pub delimiter: Option<u8>, pub decimal: Option<DecimalMark>, pub date_order: Option<DateOrder> }
/// How a column is read. `Empty` had no value in training, and is always missing.
#[derive(Clone, Debug, PartialEq)]
pub enum Kind { Number, Time(TimeUnit), Duration(TimeUnit), Category(Levels), Tags(Levels), Vector { width: usize }, Empty }
/// One input column; unnamed ones are called x0, x1, ...
#[derive(Clone, Debug, PartialEq)]
pub struct Field { pub name: String, pub kind: Kind }
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schema { pub named: bool, pub fields: Vec<Field>, pub sparse_columns: usize }
#[derive(Clone, Debug, Default)]
pub struct Roles<'r> {
    /// Columns that are not features: targets, weights and ignored ones.
    pub excluded: Vec<&'r str>,
    pub categorical_names: Vec<&'r str>,
    /// Positions among the columns that are not excluded.
    pub categorical_positions: Vec<usize>,
    pub weights: Option<&'r [f64]>,
}
impl Schema {
    pub fn fit<'t>(table: &'t Table<'_>, roles: &Roles<'_>) -> Result<(Self, Features<'t>)> { pending() }
    pub fn encode<'t>(&self, table: &'t Table<'_>) -> Result<Features<'t>> { pending() }
    /// The number of engine features: vectors count by their width, and sparse columns count.
    pub fn feature_count(&self) -> usize { 0 }
    /// The name of an engine feature.
    pub fn feature_name(&self, feature: usize) -> String { String::new() }
}
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut std::fs::File) -> std::io::Result<()>) -> std::io::Result<()> { Ok(()) }
pub fn check_writable(path: &Path) -> std::io::Result<()> { Ok(()) }
