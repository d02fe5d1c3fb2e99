//! `sapwood report`.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use sapwood::report::ReportOptions;
use sapwood::{ColumnRef, Dataset, Model};
use serde_json::json;

use crate::evaluate::threads;
use crate::failure::{Failure, Outcome};
use crate::files::{self, Reading, column_names};
use crate::ops::DsId;
use crate::roles::{Groups, Offset};
use crate::summary;

#[derive(Args)]
pub struct Report {
    /// The model file
    model: PathBuf,
    /// A table that training did not see; without one, the page describes the model alone
    data: Option<PathBuf>,
    /// Where to write, or - for standard output; report.html unless given, or - with --plot
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write one plot as SVG instead of the page, such as roc or shap_dependence:age
    #[arg(long, value_name = "NAME")]
    plot: Option<String>,
    /// Write every plot as an SVG file in this folder too
    #[arg(long, value_name = "FOLDER")]
    plots: Option<PathBuf>,
    /// The heading of the page
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// The columns that get dependence plots; the six that matter most unless given
    #[arg(long, value_name = "COLUMNS", requires = "data")]
    columns: Vec<String>,
    /// The class, label, target or quantile to explain, where there are several
    #[arg(long, value_name = "NAME", requires = "data")]
    output_name: Option<String>,
    /// The position of the tree to draw; 0 unless given
    #[arg(long, value_name = "N")]
    tree: Option<usize>,
    /// The column of true values; the model's own target unless given, if the table has it
    #[arg(short, long, value_name = "COLUMN", requires = "data")]
    target: Vec<String>,
    /// A column of sample weights; the model's own unless given, if the table has it
    #[arg(long, value_name = "COLUMN", requires = "data")]
    weight: Option<String>,
    #[command(flatten)]
    offset: Offset,
    #[command(flatten)]
    groups: Groups,
    #[command(flatten)]
    name: DsId,
    /// The number of threads; all that are available unless given
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    n_jobs: Option<i64>,
    #[command(flatten)]
    reading: Reading,
}

impl Report {
    pub fn run(self, json: bool, output: &mut dyn Write) -> Outcome {
        let usual = self.plot.is_none().then_some(Path::new("report.html"));
        let file = self.output.as_deref().or(usual).filter(|&path| path != Path::new("-"));
        if json && file.is_none() {
            return Err(Failure::Usage("--json needs a file for the page or plot; give -o".into()));
        }
        file.map(files::check_writable).transpose()?;
        let report = self.make(file)?;
        match (&self.plot, file) {
            (None, Some(file)) => report.save(file)?,
            (None, None) => write!(output, "{}", report.html())?,
            (Some(name), Some(file)) => report.save_plot(name, file)?,
            (Some(name), None) => write!(output, "{}", report.plot(name)?)?,
        }
        self.plots.as_ref().map(|folder| report.save_plots(folder)).transpose()?;
        report.warnings().iter().for_each(|warning| summary::warn(warning));
        let Some(saved) = file.map(Path::to_string_lossy) else { return Ok(()) };
        let (plots, warnings) = (Vec::from_iter(report.plot_names()), report.warnings());
        match json {
            true => {
                let described = json!({"output": saved, "plots": plots, "warnings": warnings});
                writeln!(output, "{described:#}")?;
            }
            false => writeln!(output, "Saved {saved}")?,
        }
        Ok(())
    }

    fn make(&self, file: Option<&Path>) -> Outcome<sapwood::report::Report> {
        let threads = threads(self.n_jobs)?;
        let model = Model::load(&self.model)?.with_threads(threads);
        let read = |path| self.groups.add_queries(self.reading.read(path, threads)?);
        let table = self.data.as_deref().map(read).transpose()?;
        let others = [Some(&*self.model), self.groups.query_file.as_deref()];
        let inputs = table.iter().flat_map(|it| it.files()).chain(others.into_iter().flatten());
        file.map(|file| files::check_not_an_input(file, inputs)).transpose()?;

        let columns = table.iter().flat_map(|table| column_names(&self.columns, table));
        let options = ReportOptions {
            title: self.title.clone(),
            columns: columns.map(ColumnRef::Name).collect(),
            output_name: self.output_name.clone(),
            tree: self.tree,
            ..ReportOptions::default()
        };
        let data = table.as_ref().map(|table| {
            let data = self.name.of(self.groups.name(self.offset.labelled(table, &self.target)));
            let own_weight = model.weight().filter(|name| table.column(name).is_ok());
            self.weight.as_deref().or(own_weight).into_iter().fold(data, Dataset::weight)
        });
        Ok(model.report(data.as_ref(), &options)?)
    }
}
