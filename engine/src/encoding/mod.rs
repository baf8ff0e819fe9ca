//! Values and tensors as plain data that can leave the process. Recordings are stored in this form,
//! so the names of the variants and fields are part of their format. Workers use it too.

mod frame;
mod value;

pub use frame::Frame;
pub use value::{EncodedValue, View};
