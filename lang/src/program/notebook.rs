//! Reads the code cells of a Jupyter notebook.

use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Deserialize)]
struct Notebook {
    nbformat: u32,
    /// Version 3 of the format keeps them elsewhere.
    cells: Option<Vec<StoredCell>>,
    #[serde(default)]
    metadata: serde_json::Value,
}

#[derive(Deserialize)]
struct StoredCell {
    cell_type: CellType,
    source: Text,
    #[serde(default)]
    metadata: CellMetadata,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum CellType {
    Code,
    Markdown,
    Raw,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a cell's source must be a string or a list of strings")]
enum Text {
    Whole(String),
    Lines(Vec<String>),
}

#[derive(Default, Deserialize)]
struct CellMetadata {
    #[serde(default)]
    tags: Vec<String>,
}

pub(super) struct CodeCell {
    /// The cell's number, counted from 1 over cells of every type.
    pub number: u32,
    pub code: String,
    pub may_raise: bool,
}

/// The name is not enough to tell, since a notebook's JSON is also a valid dict in Python.
pub(super) fn is_notebook(name: &str, text: &str) -> bool {
    #[derive(Deserialize)]
    struct Label {
        #[serde(rename = "nbformat")]
        _version: IgnoredAny,
    }
    Path::new(name).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ipynb"))
        || (text.trim_start().starts_with('{') && serde_json::from_str::<Label>(text).is_ok())
}

/// The two tags mean what they do to `jupyter execute`.
pub(super) fn code_cells(text: &str) -> Result<Vec<CodeCell>, String> {
    let Notebook { nbformat, cells, metadata } = serde_json::from_str(text)
        .map_err(|error| format!("it is not a valid notebook: {error}"))?;
    if nbformat != 4 {
        return Err(format!("it has version {nbformat} of the notebook format, and tsr reads 4"));
    }
    if let Some(language) = metadata["kernelspec"]["language"].as_str()
        && !language.to_lowercase().contains("python")
    {
        return Err(format!("its language is {language}, and not Python"));
    }
    let mut found = Vec::new();
    for (number, cell) in (1..).zip(cells.ok_or("it is not a valid notebook: it has no `cells`")?) {
        let has_tag = |tag: &str| cell.metadata.tags.iter().any(|own| own == tag);
        if cell.cell_type == CellType::Code && !has_tag("skip-execution") {
            let code = match cell.source {
                Text::Whole(code) => code,
                Text::Lines(lines) => lines.concat(),
            };
            found.push(CodeCell { number, code, may_raise: has_tag("raises-exception") });
        }
    }
    Ok(found)
}
