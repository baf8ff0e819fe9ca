//! `.npy` and `.npz`.

use std::io::{Seek, Write};

use npyz::{Endianness, NpyHeader, Order};
use tsr_engine::{Context, DType, Device, Dims, Layout, Tensor, Tuple};

use crate::archive::{self, Archive};
use crate::item::{printable, row_major_bytes};
use crate::part::Part;
use crate::{Error, Item, Result, invalid};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit.
const MAX_HEADER_LEN: usize = 10_000;

const CODES: [(&str, DType); 14] = [
    ("b1", DType::Bool),
    ("u1", DType::UInt8),
    ("u2", DType::UInt16),
    ("u4", DType::UInt32),
    ("u8", DType::UInt64),
    ("i1", DType::Int8),
    ("i2", DType::Int16),
    ("i4", DType::Int32),
    ("i8", DType::Int64),
    ("f2", DType::Float16),
    ("f4", DType::Float32),
    ("f8", DType::Float64),
    ("c8", DType::Complex64),
    ("c16", DType::Complex128),
];

/// `code` is as `f4`, without the byte order.
pub(crate) fn dtype_of(code: &str) -> Option<DType> {
    CODES.iter().find(|(known, _)| *known == code).map(|&(_, dtype)| dtype)
}

pub(crate) fn layout(shape: &[usize], is_fortran: bool) -> Layout {
    if is_fortran { Layout::dense(shape, 0..shape.len()) } else { Layout::contiguous(shape) }
}

/// Where the elements start.
fn header_len(head: &[u8]) -> Result<usize> {
    let len = match head.strip_prefix(MAGIC) {
        Some(&[1, _, a, b, ..]) => 10 + usize::from(u16::from_le_bytes([a, b])),
        Some(&[2 | 3, _, a, b, c, d, ..]) => 12 + u32::from_le_bytes([a, b, c, d]) as usize,
        _ => return Err(invalid("it does not start with a known .npy header")),
    };
    if len <= head.len() {
        Ok(len)
    } else {
        Err(invalid(format!("its header claims {len} bytes, and is truncated or too long")))
    }
}

/// This also returns how many of the file's bytes it takes.
pub(crate) fn read_array(file: &Part, device: Device) -> Result<(Tensor, usize)> {
    let head = file.head(MAX_HEADER_LEN)?;
    let head = &head[..header_len(&head)?];
    // Only a record has more than one list or tuple, and parsing nested ones can take for ever.
    if head[10..].iter().filter(|byte| b"([{".contains(byte)).count() > 4 {
        return Err(Error::Unsupported("arrays of records".to_owned()));
    }
    let header = NpyHeader::from_reader(head).map_err(|error| {
        invalid(format!("its header is damaged: {}", printable(&error.to_string())))
    })?;
    let npyz::DType::Plain(kind) = header.dtype() else {
        return Err(Error::Unsupported("arrays of records".to_owned()));
    };
    let code = kind.to_string();
    let dtype = dtype_of(&code[1..])
        .ok_or_else(|| Error::Unsupported(format!("arrays of the type {code}")))?;

    let shape: Dims = header.shape().iter().map(|&size| size as usize).collect();
    let numel = shape.iter().fold(1, |product: usize, &size| product.saturating_mul(size));
    let storage = file.storage(head.len(), dtype, numel, kind.endianness() == Endianness::Big)?;
    let len = head.len() + storage.nbytes();
    Ok((
        Tensor::from_storage(storage, layout(&shape, header.order() == Order::Fortran), device)?,
        len,
    ))
}

pub(crate) fn read_archive(archive: &Archive, device: Device) -> Result<Item> {
    let entry = |member: &String| {
        let Some(name) = member.strip_suffix(".npy") else {
            return Err(invalid(format!(
                "it is a zip archive, but neither PyTorch's nor NumPy's: it holds {member:?}"
            )));
        };
        let part = archive.member(member)?;
        let item = match read_array(part, device) {
            Ok((tensor, len)) if len == part.len() => tensor.into(),
            Ok((tensor, _)) => Item::from(tensor).with("whole member", part.to_item()?),
            Err(Error::Unsupported(what)) => {
                Item::placeholder(&format!("numpy.ndarray ({what})"), part.to_item()?)
            }
            Err(Error::Invalid(cause)) => return Err(invalid(format!("in {member:?}, {cause}"))),
            Err(other) => return Err(other),
        };
        Ok((name.into(), item))
    };
    archive.names.iter().map(entry).collect::<Result<_>>().map(Item::dict)
}

/// A tensor that is dense in column-major order stays so.
fn encode(cx: &mut Context, tensor: &Tensor) -> Result<Vec<u8>> {
    let (dtype, layout) = (tensor.dtype(), tensor.storage_layout());
    let known = CODES.iter().find(|(_, known)| *known == dtype);
    let (code, _) =
        known.ok_or_else(|| invalid(format!("NumPy has no {dtype}; .safetensors and .pt do")))?;
    let is_fortran = !layout.is_contiguous() && layout.is_dense_in(0..layout.rank());
    let (order, stored) = if is_fortran {
        ("True", layout.select_dims((0..layout.rank()).rev()))
    } else {
        ("False", layout.clone())
    };
    let description = format!(
        "{{'descr': '<{code}', 'fortran_order': {order}, 'shape': {}}}",
        Tuple(&layout.shape)
    );
    let len = (10 + description.len() + 1).next_multiple_of(64) - 10;
    let header = format!("{description:<0$}\n", len - 1);
    let len = u16::try_from(len).map_err(|_| invalid("the tensor has too many dims for NumPy"))?;
    let elements =
        row_major_bytes(cx, &Tensor::from_storage(tensor.storage(), stored, Device::CPU)?)?;
    Ok([MAGIC, &[1, 0], &len.to_le_bytes(), header.as_bytes(), &elements].concat())
}

pub(crate) fn write_array(cx: &mut Context, item: &Item, mut file: impl Write) -> Result<()> {
    let tensor = item
        .as_tensor()
        .ok_or_else(|| invalid("a .npy file holds one tensor; .npz holds a dict"))?;
    Ok(file.write_all(&encode(cx, tensor)?)?)
}

pub(crate) fn write_archive(cx: &mut Context, item: &Item, file: impl Write + Seek) -> Result<()> {
    let member = |(name, tensor)| Ok((format!("{name}.npy"), encode(cx, &tensor)?));
    archive::write(file, item.named_tensors(".npz")?.into_iter().map(member))
}
