//! `%diff` of two dicts, which are compared as two files would be.

use tsr_files::Item;

use super::convert;
use crate::error::{Error, Result};
use crate::eval::Interpreter;
use crate::show::{self, Listing};
use crate::value::Value;
use crate::{DiffOptions, Document};

pub(crate) fn diff_dicts(this: &mut Interpreter, sides: [(&str, &Value); 2]) -> Result<Document> {
    let [a, b] = sides.map(|(name, value)| listing(this, name, value));
    let options = DiffOptions { tolerance: this.view.tolerance, ..DiffOptions::default() };
    Ok(show::file_differences([a?, b?], options)?.page())
}

fn listing(this: &mut Interpreter, name: &str, value: &Value) -> Result<Listing> {
    use tsr_engine::Value::{DType, Device, None, Scalar, Size, Str, Tensor};
    let entries = convert::to_item(this, value)?.flatten();
    let is_plain = |item: &Item| match item {
        Item::Leaf(leaf) => {
            matches!(leaf, None | Scalar(_) | Tensor(_) | Str(_) | DType(_) | Device(_) | Size(_))
        }
        _ => true,
    };
    if let Some(entry) = entries.iter().find(|entry| !is_plain(&entry.item)) {
        let what = format!("a way to compare the kind of value at `{}`", entry.name);
        return Err(Error::unsupported(what));
    }
    Ok(Listing { name: name.to_owned(), entries, is_pickled: true, ..Listing::default() })
}
