//! `.safetensors`.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;

use safetensors::tensor::{Metadata, TensorView};
use safetensors::{Dtype, SafeTensorError};
use tsr_engine::{Context, DType, Device, Dims, Layout, Tensor};

use crate::item::{printable, row_major_bytes};
use crate::part::Part;
use crate::{Error, Item, Result, invalid};

const DTYPES: [(Dtype, DType); 16] = [
    (Dtype::BOOL, DType::Bool),
    (Dtype::U8, DType::UInt8),
    (Dtype::U16, DType::UInt16),
    (Dtype::U32, DType::UInt32),
    (Dtype::U64, DType::UInt64),
    (Dtype::I8, DType::Int8),
    (Dtype::I16, DType::Int16),
    (Dtype::I32, DType::Int32),
    (Dtype::I64, DType::Int64),
    (Dtype::F8_E4M3, DType::Float8E4M3Fn),
    (Dtype::F8_E5M2, DType::Float8E5M2),
    (Dtype::F16, DType::Float16),
    (Dtype::BF16, DType::BFloat16),
    (Dtype::F32, DType::Float32),
    (Dtype::F64, DType::Float64),
    (Dtype::C64, DType::Complex64),
];

/// The format's own limit.
const MAX_HEADER_LEN: usize = 100_000_000;
/// The key of the metadata that names the framework which wrote the file.
const FORMAT: &str = "format";

fn explain(error: SafeTensorError) -> Error {
    invalid(error.to_string())
}

/// This also returns where the elements start.
fn read_header(file: &Part) -> Result<(Metadata, usize)> {
    let len = file.head(8)?.iter().rfold(0, |len, &byte| len << 8 | usize::from(byte));
    if len > MAX_HEADER_LEN || 8 + len > file.len() {
        return Err(invalid(
            "its header claims more bytes than there are, or than the format allows",
        ));
    }
    let header: Metadata =
        serde_json::from_slice(&file.slice(8..8 + len)?.read()?).map_err(|error| {
            invalid(format!("its header is damaged: {}", printable(&error.to_string())))
        })?;
    if header.data_len() != file.len() - 8 - len {
        return Err(invalid("it is truncated, or has bytes beyond its last tensor"));
    }
    Ok((header, 8 + len))
}

pub(crate) fn read(file: &Part, device: Device) -> Result<Item> {
    let (header, data_start) = read_header(file)?;
    let mut tensors = Vec::from_iter(header.tensors());
    tensors.sort_by(|(a, _), (b, _)| a.cmp(b));
    let mut entries = Vec::new();
    for (name, info) in tensors {
        let (start, end) = info.data_offsets;
        let data = file.slice(data_start + start..data_start + end)?;
        let item = match DTYPES.iter().find(|(theirs, _)| *theirs == info.dtype) {
            Some(&(_, dtype)) => {
                let storage = data.storage(0, dtype, data.len() / dtype.size(), false)?;
                Tensor::from_storage(storage, Layout::contiguous(&info.shape), device)?.into()
            }
            None => Item::placeholder(&format!("tensor of {}", info.dtype), data.to_item()?)
                .with("shape", Dims::from_slice(&info.shape).into()),
        };
        entries.push((name.as_str().into(), item));
    }
    let mut item = Item::dict(entries);
    let mut metadata = BTreeMap::from_iter(header.metadata().clone().unwrap_or_default());
    if let Some(format) = metadata.remove(FORMAT) {
        item = item.with_bookkeeping("framework", format.as_str().into());
    }
    let metadata = metadata.iter().map(|(key, text)| (key.as_str().into(), text.as_str().into()));
    Ok(item.with("metadata", Item::dict(metadata.collect())))
}

pub(crate) fn write(cx: &mut Context, item: &Item, mut file: impl Write) -> Result<()> {
    let tensors = item.named_tensors(".safetensors")?;
    let bytes = tensors
        .iter()
        .map(|(_, tensor)| row_major_bytes(cx, tensor))
        .collect::<Result<Vec<_>>>()?;
    let mut views = Vec::new();
    for ((name, tensor), bytes) in tensors.iter().zip(&bytes) {
        let known = DTYPES.iter().find(|(_, ours)| *ours == tensor.dtype());
        let &(dtype, _) = known
            .ok_or_else(|| invalid(format!("safetensors has no {}; .pt does", tensor.dtype())))?;
        views
            .push((name, TensorView::new(dtype, tensor.shape().to_vec(), bytes).map_err(explain)?));
    }
    // The transformers library refuses a file that does not say this.
    let metadata = HashMap::from([(FORMAT.to_owned(), "pt".to_owned())]);
    Ok(file.write_all(&safetensors::serialize(views, Some(metadata)).map_err(explain)?)?)
}
