//! `sapwood retriever index`.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use sapwood::ndarray::Array1;
use sapwood::retriever::TreeIndex;
use sapwood::table::Scalar;
use sapwood::{Cancel, Level, RawColumn, Table};
use serde_json::json;

use super::shared::{Columns, load_tree};
use crate::failure::Outcome;
use crate::files::{self, Input, column_names};
use crate::sink::Sink;
use crate::text::{self, counted};

#[derive(Args)]
#[command(group = ArgGroup::new("query"))]
pub struct Index {
    /// A log of events, or with --category or --vectors a table of items
    #[arg(required_unless_present = "tree", requires = "output")]
    table: Option<PathBuf>,
    /// Take the tree from this Paddle tree file or retriever instead of building one
    #[arg(long, value_name = "FILE", conflicts_with_all = ["table", "category", "vectors", "branch"])]
    tree: Option<PathBuf>,
    /// Where to save the Paddle tree file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Sort the items by this column, and split them into equal parts
    #[arg(long, value_name = "COLUMN", conflicts_with = "vectors")]
    category: Option<String>,
    /// Cluster the items by these columns of numbers or of lists; `rest` is all but the items'
    #[arg(long, value_name = "COLUMNS")]
    vectors: Vec<String>,
    /// The most children of a node
    #[arg(long, value_name = "N", default_value_t = 2)]
    branch: usize,
    /// The seed of k-means
    #[arg(long, value_name = "N", default_value_t = 0)]
    random_state: u64,
    /// List the nodes of this level; the root's is 0
    #[arg(long, value_name = "LEVEL", group = "query")]
    layer: Option<usize>,
    /// List the leaves with their items
    #[arg(long, group = "query")]
    leaves: bool,
    /// List the nodes from this item's leaf up to the root
    #[arg(long, value_name = "ITEM", group = "query", allow_negative_numbers = true)]
    path: Option<String>,
    /// List the children of the node with this code
    #[arg(long, value_name = "CODE", group = "query")]
    children: Option<u64>,
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    input: Input,
}

impl Index {
    pub fn run(self, json: bool, output: &mut (dyn Write + Send)) -> Outcome {
        if let Some(file) = &self.output {
            files::check_writable(file)?;
            files::check_not_an_input(file, self.tree.as_deref())?;
        }
        let tree = match &self.table {
            Some(path) => self.build(path)?,
            None => load_tree(self.tree.as_deref().unwrap_or(Path::new("")))?,
        };
        let codes = if let Some(item) = &self.path {
            Some(tree.travel_codes(&Level::Text(item.clone()), 0)?)
        } else if let Some(code) = self.children {
            Some(tree.children_codes(code, tree.node(code).map_or(0, |node| node.level + 1))?)
        } else {
            let level = self.layer.or(self.leaves.then(|| tree.height() - 1));
            level.map(|level| tree.layer_codes(level)).transpose()?
        };
        self.output.as_ref().map(|file| tree.save_paddle(file)).transpose()?;
        let Some(codes) = codes else { return describe(&tree, json, output) };
        let nodes = || codes.iter().filter_map(|&code| tree.node(code));
        let id = |id: u64| {
            i64::try_from(id).map_or_else(|_| Scalar::Text(id.to_string().into()), Scalar::Integer)
        };
        let levels = Array1::from_iter(nodes().map(|node| node.level as i64));
        let items = nodes().map(|node| node.item.cloned().map_or(Scalar::Missing, Scalar::from));
        let table = Table::from_columns([
            ("level", RawColumn::I64(levels.into())),
            ("code", RawColumn::Scalars(codes.iter().copied().map(id).collect())),
            ("id", RawColumn::Scalars(nodes().map(|node| id(node.id)).collect())),
            ("item", RawColumn::Scalars(items.collect())),
        ])?;
        let mut sink = Sink::new(None, json, output)?;
        sink.write(&table)?;
        sink.finish()
    }

    fn build(&self, path: &Path) -> Outcome<TreeIndex> {
        let (columns, output, threads) =
            (self.columns.get(), self.output.as_deref(), self.input.threads()?);
        let (branch, seed, cancel) = (self.branch, self.random_state, Cancel::default());
        if self.category.is_none() && self.vectors.is_empty() {
            let events = self.input.events(path, &columns, output)?;
            return Ok(threads.install(|| TreeIndex::by_events(&events, branch, seed, &cancel))?);
        }
        let table = self.input.table(path, output)?;
        let items = table.column(&columns.item)?;
        if let Some(name) = &self.category {
            return Ok(threads
                .install(|| TreeIndex::by_category(items, Some(table.column(name)?), branch))?);
        }
        let vectors: Vec<_> = match &self.vectors[..] {
            [name] if name == "rest" && table.column(name).is_err() => {
                table.columns().filter(|column| column.name() != items.name()).collect()
            }
            names => column_names(names, &table)
                .iter()
                .map(|name| table.column(name))
                .collect::<Result<_, _>>()?,
        };
        Ok(threads.install(|| TreeIndex::by_vectors(items, &vectors, branch, seed, &cancel))?)
    }
}

pub fn describe(tree: &TreeIndex, json: bool, output: &mut dyn Write) -> Outcome {
    let (items, nodes, branch, height) =
        (tree.items().len(), tree.node_count(), tree.branch(), tree.height());
    let (size, padding) = (tree.embedding_size(), tree.padding_id());
    if json {
        let described = json!({
            "items": items,
            "nodes": nodes,
            "branch": branch,
            "height": height,
            "embedding_size": size,
            "padding_id": padding,
        });
        return Ok(writeln!(output, "{described:#}")?);
    }
    let (items, nodes) = (counted(items, "item"), counted(nodes, "node"));
    let facts = [
        ("Tree", format!("{items} in {nodes}, branch factor {branch}, height {height}")),
        ("Ids", format!("below {size}, with {padding} for padding")),
    ];
    Ok(text::facts(&facts, output)?)
}
