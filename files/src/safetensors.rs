//! `.safetensors`.

use std::collections::HashMap;
use std::io::Write;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use tsr_engine::{Context, DType, Device, Layout, Tensor};

use crate::contents::Part;
use crate::item::{printable, row_major_bytes};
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

fn explain(error: SafeTensorError) -> Error {
    invalid(match error {
        SafeTensorError::InvalidHeaderLength | SafeTensorError::HeaderTooLarge => {
            "its header claims more bytes than there are, or than the format allows".to_owned()
        }
        SafeTensorError::MetadataIncompleteBuffer => {
            "it is cut short, or has bytes beyond its last tensor".to_owned()
        }
        other => format!("its header is damaged: {}", printable(&other.to_string())),
    })
}

pub(crate) fn read(file: &Part, device: Device) -> Result<Item> {
    let (header_len, metadata) = SafeTensors::read_metadata(file.raw()).map_err(explain)?;
    let mut tensors = Vec::from_iter(metadata.tensors());
    tensors.sort_by(|(a, _), (b, _)| a.cmp(b));
    let mut entries = Vec::new();
    for (name, info) in tensors {
        let item = match DTYPES.iter().find(|(theirs, _)| *theirs == info.dtype) {
            Some(&(_, dtype)) => {
                let (start, end) = info.data_offsets;
                let storage = file.storage(
                    8 + header_len + start,
                    dtype,
                    (end - start) / dtype.size(),
                    false,
                )?;
                Tensor::from_storage(storage, Layout::contiguous(&info.shape), device)?.into()
            }
            None => Item::bare(&format!("tensor of {}", info.dtype)),
        };
        entries.push((name.as_str().into(), item));
    }
    Ok(Item::Dict(entries))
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
    let metadata = HashMap::from([("format".to_owned(), "pt".to_owned())]);
    Ok(file.write_all(&safetensors::serialize(views, Some(metadata)).map_err(explain)?)?)
}
