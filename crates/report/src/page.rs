//! A page of headline figures, warnings and sections.

use askama::Template;

use crate::{Figure, text};

/// All that a page shows.
#[derive(Clone, Debug, Default)]
pub struct Page {
    /// Its heading.
    pub title: String,
    /// A sentence under the heading.
    pub subtitle: String,
    /// The numbers that matter most.
    pub headlines: Vec<Headline>,
    /// What the reader should know before trusting the rest.
    pub warnings: Vec<String>,
    /// The body. A section without blocks is not shown.
    pub sections: Vec<Section>,
    /// The last line.
    pub footer: String,
}

/// A number in large type.
#[derive(Clone, Debug)]
pub struct Headline {
    /// What it is.
    pub label: String,
    /// The number.
    pub value: String,
    /// What to compare it with.
    pub note: String,
}

/// A heading, with a link to it from the top of the page.
#[derive(Clone, Debug)]
pub struct Section {
    /// One word, which is also the link's target.
    pub heading: &'static str,
    /// What is under it.
    pub blocks: Vec<Block>,
}

/// A part of a section.
#[derive(Clone, Debug)]
pub enum Block {
    /// A paragraph.
    Text(String),
    /// A lesser heading.
    Heading(String),
    /// Labels and their values.
    Facts(Vec<(&'static str, String)>),
    /// A table.
    Table(Table),
    /// Figures side by side, as many as fit.
    Figures(Vec<Figure>),
}

/// Rows of cells under a title.
#[derive(Clone, Debug)]
pub struct Table {
    /// Its heading.
    pub title: String,
    /// The heading of each column.
    pub header: Vec<String>,
    /// The first cell of each names it.
    pub rows: Vec<Vec<Cell>>,
    /// A line under the table; may be empty.
    pub note: String,
    /// Whether the reader must click to see it.
    pub is_folded: bool,
}

impl Table {
    /// An open table without a note.
    pub fn new(
        title: impl Into<String>,
        header: impl IntoIterator<Item = impl Into<String>>,
        rows: impl IntoIterator<Item = Vec<Cell>>,
    ) -> Self {
        let (header, rows) = (header.into_iter().map(Into::into).collect(), Vec::from_iter(rows));
        Self { title: title.into(), header, rows, note: String::new(), is_folded: false }
    }

    fn class(&self, column: &usize) -> &'static str {
        self.rows.first().and_then(|row| row.get(*column)).map_or("text", Cell::class)
    }
}

/// One cell of a [`Table`].
#[derive(Clone, Debug)]
pub enum Cell {
    /// Text, set to the left.
    Text(String),
    /// Lesser text, which wraps to fit.
    Remark(String),
    /// A number as it is to be written, set to the right.
    Number(String),
    /// Small columns of these heights.
    Histogram(Vec<f64>),
}

impl Cell {
    /// A [`text::number`].
    pub fn number(value: f64) -> Self {
        Self::Number(text::number(value))
    }

    /// A [`text::count`].
    pub fn count(count: usize) -> Self {
        Self::Number(text::count(count))
    }

    /// A [`text::percent`].
    pub fn percent(share: f64) -> Self {
        Self::Number(text::percent(share))
    }

    fn class(&self) -> &'static str {
        match self {
            Self::Text(_) => "text",
            Self::Remark(_) => "remark",
            Self::Number(_) => "number",
            Self::Histogram(_) => "histogram",
        }
    }
}

/// Each height as a percentage of the greatest. Only 0 leaves no mark.
fn percentages(heights: &[f64]) -> Vec<f64> {
    let greatest = heights.iter().copied().fold(0.0, f64::max);
    let scaled = |&height: &f64| (100.0 * height / greatest).round().max(5.0);
    heights.iter().map(|height| if *height > 0.0 { scaled(height) } else { 0.0 }).collect()
}

#[derive(Template)]
#[template(path = "page.html")]
struct Html<'a> {
    page: &'a Page,
    is_document: bool,
}

impl Page {
    /// A document that needs no other file, no network and no script.
    pub fn html(&self) -> String {
        text::harmless(&Html { page: self, is_document: true }.to_string()) + "\n"
    }

    /// An element to put into another page, such as a notebook. Its styles apply to it alone.
    pub fn fragment(&self) -> String {
        text::harmless(&Html { page: self, is_document: false }.to_string())
    }

    /// Every figure, in order.
    pub fn figures(&self) -> impl Iterator<Item = &Figure> {
        self.sections.iter().flat_map(|section| &section.blocks).flat_map(|block| match block {
            Block::Figures(figures) => &figures[..],
            _ => &[],
        })
    }

    fn filled_sections(&self) -> impl Iterator<Item = &Section> {
        self.sections.iter().filter(|section| !section.blocks.is_empty())
    }
}
