//! `sapwood report`.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use sapwood::report::ReportOptions;
use sapwood::{ColumnRef, Model};
use serde_json::json;

use crate::failure::{Failure, Outcome};
use crate::files::{self, Input, column_names};
use crate::roles::{Truth, weight_column};
use crate::text::warn;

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
    #[command(flatten)]
    truth: Truth,
    #[command(flatten)]
    input: Input,
}

impl Report {
    pub fn run(self, json: bool, output: &mut dyn Write) -> Outcome {
        let usual = self.plot.is_none().then(|| "report.html".into());
        let path = self.output.clone().or(usual);
        let file = files::output_file(&path);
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
        report.warnings().iter().for_each(|warning| warn(warning));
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
        let (threads, groups) = (self.input.threads()?, &self.truth.groups);
        let model = Model::load(&self.model)?.with_threads(threads);
        let read = |path| self.input.read(&groups.add_queries(self.input.reading.open(path)?)?);
        let table = self.data.as_deref().map(read).transpose()?;
        let others = [Some(&*self.model), groups.query_file.as_deref()];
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
        let weight = |table| weight_column(&self.truth.weight, &model, table);
        let data = table.as_ref().map(|table| self.truth.rows(table, weight(table)));
        Ok(model.report(data.as_ref(), &options)?)
    }
}
