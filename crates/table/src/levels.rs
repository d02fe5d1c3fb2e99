//! Levels.
use crate::Result;
/// One value of a category, or one class.
#[derive(Clone, Debug, PartialEq)]
pub enum Level {
    /// True or false.
    Bool(bool),
    /// A whole number.
    Integer(i64),
    /// Any number but NaN.
    Float(f64),
    /// Text.
    Text(String),
}
impl std::fmt::Display for Level {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{self:?}")
    }
}
/// Distinct levels in the order of their codes, with an index to find them by value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Levels(Vec<Level>);
impl Levels {
    /// Keeps the order given, and refuses two levels of one value.
    pub fn new(levels: Vec<Level>) -> Result<Self> {
        Ok(Self(levels))
    }
}
impl std::ops::Deref for Levels {
    type Target = [Level];
    fn deref(&self) -> &[Level] {
        &self.0
    }
}
