//! One HTML page about a model, and each of its plots as SVG.
//!
//! ```
//! use sapwood::report::ReportOptions;
//! use sapwood::{Dataset, Fit, Table, ndarray::Array2};
//!
//! let x = Array2::from_shape_fn((200, 2), |(row, column)| (row * (column + 3) % 17) as f64);
//! let (table, y) = (Table::from(x.view()), x.column(0).mapv(f64::sqrt).to_vec());
//! let data = Dataset::new(&table).target(&y);
//! let model = Fit::new(data.clone()).run()?;
//!
//! let report = model.report(Some(&data), &ReportOptions::default())?;
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("report.html");
//! report.save(&path)?;
//! assert!(report.plot("residuals")?.starts_with("<svg"));
//! # Ok::<(), sapwood::Error>(())
//! ```

mod classes;
mod data;
mod dependence;
mod effects;
mod metrics;
mod overview;
mod ranking;
mod regression;
mod rows;
mod search;
mod statistics;
mod survival;
mod thresholds;
mod training;
mod tree;

use std::collections::HashSet;
use std::path::Path;

use effects::Effects;
use rows::Rows;
use sapwood_boost::ColumnRef;
use sapwood_core::Cancel;
use sapwood_core::loss::Loss;
use sapwood_report::{Block, Figure, Page, Section};

use crate::save::save;
use crate::{Dataset, Error, Model, Result, Task};

/// What [`Model::report`] shows where it has a choice.
#[derive(Clone, Debug, Default)]
pub struct ReportOptions {
    /// The heading. The default names the task and the target.
    pub title: Option<String>,
    /// The columns that get dependence plots. The default is the six that matter most.
    pub columns: Vec<ColumnRef>,
    /// The one of [`Model::output_names`] to explain, where there are several.
    pub output_name: Option<String>,
    /// The position of the tree to draw. The default is the first.
    pub tree: Option<usize>,
    /// Stops the work with [`Error::Cancelled`].
    pub cancel: Cancel,
}

/// The result of [`Model::report`].
#[derive(Clone, Debug)]
pub struct Report {
    page: Page,
}

impl Model {
    /// Describes the model and, given rows, how it does on them and why.
    ///
    /// Metrics need targets: those of `data`, or the columns of its table that are named like the
    /// model's. The rows should be ones that training did not see.
    pub fn report(&self, data: Option<&Dataset<'_>>, options: &ReportOptions) -> Result<Report> {
        let tree = tree::blocks(self, options.tree)?;
        let choices = effects::Choices::new(self, options)?;
        let mut page = overview::page(self);
        page.title = options.title.clone().unwrap_or(page.title);
        let [mut performance, mut dependence, mut summary] = [const { Vec::new() }; 3];
        let mut outcome = "Predictions";
        let mut importance = vec![Block::Figures(Vec::from_iter(effects::gain(self)))];
        if let Some(data) = data {
            rows::with_rows(self, data, |rows| -> Result<()> {
                page.subtitle = format!("{}. {}", overview::origin(self), rows.description());
                if rows.has_targets() {
                    outcome = "Performance";
                }
                let measured = metrics::blocks(data, rows, &mut page)?;
                options.cancel.check()?;
                performance = task_blocks(rows)?;
                performance.splice(1..1, measured);
                let effects = Effects::new(rows, &choices, &options.cancel)?;
                importance = effects.blocks(&options.cancel)?;
                dependence = dependence::blocks(&effects, &options.cancel)?;
                summary = data::blocks(rows, &effects.columns, &mut page.warnings)?;
                Ok(())
            })?;
        }
        let curves = Block::Figures(training::figures(self));
        let model = [
            vec![curves, overview::facts(self)],
            overview::ops(self),
            tree,
            vec![overview::parameters(self)],
        ];
        let sections = [
            (outcome, performance),
            ("Importance", importance),
            ("Dependence", dependence),
            ("Search", search::blocks(self)?),
            ("Data", summary),
            ("Model", model.concat()),
        ];
        page.sections = sections.map(|(heading, blocks)| section(heading, blocks)).into();

        Ok(Report { page })
    }

    /// A short form of the report that needs no rows, as an element for a notebook or other page.
    pub fn summary_html(&self) -> String {
        let course = match self.candidates() {
            [] => training::figures(self).into_iter().next(),
            _ => search::figures(self).pop(),
        };
        let figures = course.into_iter().chain(effects::gain(self));
        let blocks = vec![Block::Figures(figures.collect()), overview::parameters(self)];
        Page { sections: vec![section("Model", blocks)], ..overview::page(self) }.fragment()
    }
}

fn section(heading: &'static str, mut blocks: Vec<Block>) -> Section {
    blocks.retain(|block| !matches!(block, Block::Figures(figures) if figures.is_empty()));
    Section { heading, blocks }
}

/// The figures that suit what the model predicts, and then any tables.
fn task_blocks(rows: &Rows<'_>) -> Result<Vec<Block>> {
    Ok(match (rows.model.task(), rows.model.loss()?) {
        _ if !rows.has_targets() => vec![Block::Figures(regression::predictions(rows))],
        (Task::Classification | Task::MultiLabel, _) => classes::blocks(rows),
        (Task::Ranking, _) => ranking::blocks(rows),
        (_, Loss::Cox) => survival::blocks(rows),
        (_, Loss::Quantile(levels)) => regression::quantile_blocks(rows, &levels),
        _ => regression::blocks(rows),
    })
}

impl Report {
    /// The page. It needs no other file, no network and no script.
    pub fn html(&self) -> String {
        self.page.html()
    }

    /// Writes the page. Whatever goes wrong, `path` holds the old file or the whole new one.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        save(path.as_ref(), self.html())
    }

    /// The warnings at the top of the page.
    pub fn warnings(&self) -> &[String] {
        &self.page.warnings
    }

    /// The names of the plots, such as `roc` or `shap_dependence:age`, in the page's order.
    pub fn plot_names(&self) -> impl Iterator<Item = &str> {
        self.page.figures().map(|figure| figure.name.as_str())
    }

    /// One plot as an SVG document.
    pub fn plot(&self, name: &str) -> Result<String> {
        self.page.figures().find(|figure| figure.name == name).map(Figure::svg).ok_or_else(|| {
            let names: Vec<_> = self.plot_names().collect();
            Error::parameter("plot", format!("is {name:?}, but this report has {names:?}"))
        })
    }

    /// Writes one plot, as [`Self::save`] writes the page.
    pub fn save_plot(&self, name: &str, path: impl AsRef<Path>) -> Result<()> {
        save(path.as_ref(), self.plot(name)?)
    }

    /// Writes each plot to a file in `folder`, which is made if need be. A file is named after
    /// its plot, with a hyphen for whatever is not a letter, a digit or an underscore.
    pub fn save_plots(&self, folder: impl AsRef<Path>) -> Result<()> {
        let (folder, mut taken) = (folder.as_ref(), HashSet::new());
        std::fs::create_dir_all(folder).map_err(Error::io(folder))?;
        self.page.figures().try_for_each(|figure| {
            let safe = figure.name.replace(|it: char| !it.is_alphanumeric() && it != '_', "-");
            let mut stem: String = safe.chars().take(60).collect();
            // Some file systems ignore case.
            while !taken.insert(stem.to_lowercase()) {
                stem.push('-');
            }
            save(&folder.join(stem + ".svg"), figure.svg())
        })
    }
}
