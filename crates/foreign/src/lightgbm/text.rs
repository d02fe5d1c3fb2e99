//! The file's lines: a header, a block for each tree, the parameters, and pandas' categories.

use std::collections::HashMap;
use std::str::FromStr;

use crate::error::number;
use crate::{Error, Result};

/// Values by their keys.
#[derive(Default)]
pub(super) struct Block<'a>(HashMap<&'a str, &'a str>);

impl<'a> Block<'a> {
    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.0.get(key).copied()
    }

    pub fn one<T: FromStr>(&self, key: &str) -> Result<T> {
        number(self.get(key).ok_or_else(|| Error::damaged(format!("`{key}` is absent")))?, key)
    }

    /// Only a plain space parts words: a name may hold any other.
    pub fn words(&self, key: &str) -> impl Iterator<Item = &'a str> {
        self.get(key).unwrap_or_default().split(' ').filter(|word| !word.is_empty())
    }

    /// Empty if the key is absent.
    pub fn list<T: FromStr>(&self, key: &str) -> Result<Vec<T>> {
        self.words(key).map(|word| number(word, key)).collect()
    }
}

#[derive(Default)]
pub(super) struct Text<'a> {
    pub header: Block<'a>,
    pub trees: Vec<Block<'a>>,
    pub parameters: Block<'a>,
    /// The JSON that the Python package appends.
    pub pandas_categorical: Option<&'a str>,
}

impl<'a> Text<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let (mut parsed, mut lines) = (Self::default(), text.lines().map(str::trim_ascii_end));
        let cut_off = || Error::damaged("it is cut off");
        loop {
            let line = lines.next().ok_or_else(cut_off)?;
            match line.split_once('=').unwrap_or((line, "")) {
                ("end of trees", _) => break,
                ("Tree", _) => parsed.trees.push(Block::default()),
                (key, value) => {
                    parsed.trees.last_mut().unwrap_or(&mut parsed.header).0.insert(key, value);
                }
            }
        }
        // A file that ends within its parameters may have lost the categories after them.
        let mut in_parameters = false;
        for line in lines {
            if let "parameters:" | "end of parameters" = line {
                in_parameters = line == "parameters:";
            } else if let Some(lists) = line.strip_prefix("pandas_categorical:") {
                parsed.pandas_categorical = Some(lists);
            } else if let Some(inside) = line.strip_prefix('[').and_then(|it| it.strip_suffix(']'))
            {
                parsed.parameters.0.extend(inside.split_once(": "));
            }
        }
        if in_parameters { Err(cut_off()) } else { Ok(parsed) }
    }
}
