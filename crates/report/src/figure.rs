//! A plot with its name and caption, and its SVG.

use askama::Template;

use crate::canvas::{Picture, UNITS_PER_PIXEL, WIDTH};
use crate::{Bars, Chart, Matrix, Swarm, TreeNode, text};

/// Any kind of plot.
#[derive(Clone, Debug)]
pub enum Plot {
    /// Series between two axes.
    Chart(Chart),
    /// Labelled bars.
    Bars(Bars),
    /// Labelled rows of dots.
    Swarm(Swarm),
    /// Shaded cells.
    Matrix(Matrix),
    /// A decision tree.
    Tree(TreeNode),
}

macro_rules! plot_from {
    ($($kind:ty => $variant:ident),*) => {$(
        impl From<$kind> for Plot {
            fn from(plot: $kind) -> Self {
                Self::$variant(plot)
            }
        }
    )*};
}
plot_from!(Chart => Chart, Bars => Bars, Swarm => Swarm, Matrix => Matrix, TreeNode => Tree);

/// A plot as a page shows it.
#[derive(Clone, Debug)]
pub struct Figure {
    /// What a program asks for it by.
    pub name: String,
    /// Its heading.
    pub title: String,
    /// How to read it; may be empty.
    pub caption: String,
    plot: Plot,
}

#[derive(Template)]
#[template(path = "figure.svg", escape = "html", whitespace = "suppress")]
pub(crate) struct Svg<'a> {
    figure: &'a Figure,
    picture: Picture,
    /// Drawn above the plot, where no page gives it one.
    heading: Option<String>,
}

impl Svg<'_> {
    /// The pixels around the plot: at its sides and foot, and above it.
    fn margins(&self) -> [f64; 2] {
        if self.heading.is_some() { [10.0, 34.0] } else { [0.0; 2] }
    }

    pub(crate) fn size(&self) -> [f64; 2] {
        let ([width, height], [side, top]) = (self.picture.size, self.margins());
        [(width + 2.0 * side).ceil(), (height + top + side).ceil()]
    }

    fn view(&self) -> [f64; 4] {
        let ([width, height], [side, top]) = (self.size(), self.margins());
        [0.0 - side, 0.0 - top, width, height].map(|pixels| pixels * UNITS_PER_PIXEL)
    }

    /// How many of a page's three columns the plot needs.
    pub(crate) fn columns(&self) -> usize {
        (self.picture.size[0] / (1.1 * WIDTH)).ceil().min(3.0) as usize
    }
}

impl Figure {
    /// A figure without a caption.
    pub fn new(name: impl Into<String>, title: impl Into<String>, plot: impl Into<Plot>) -> Self {
        Self { name: name.into(), title: title.into(), caption: String::new(), plot: plot.into() }
    }

    /// Says how to read it.
    #[must_use]
    pub fn captioned(self, caption: impl Into<String>) -> Self {
        Self { caption: caption.into(), ..self }
    }

    /// The plot under its title, as a file of its own.
    pub fn svg(&self) -> String {
        let inline = self.inline();
        let heading = text::fitted(&self.title, 14.0 * 1.07, inline.picture.size[0]);
        text::harmless(&Svg { heading: Some(heading), ..inline }.to_string()) + "\n"
    }

    pub(crate) fn inline(&self) -> Svg<'_> {
        let picture = match &self.plot {
            Plot::Chart(chart) => chart.picture(),
            Plot::Bars(bars) => bars.picture(),
            Plot::Swarm(swarm) => swarm.picture(),
            Plot::Matrix(matrix) => matrix.picture(),
            Plot::Tree(root) => root.picture(),
        };
        Svg { figure: self, picture, heading: None }
    }
}
