//! The op table. Each file holds the records of one family, and their plans.

mod derivatives;
mod faults;
pub(crate) mod math;
pub(crate) mod nn;
mod operands;
pub(crate) mod structure;

use crate::op::Op;

pub(crate) fn all() -> impl Iterator<Item = &'static Op> {
    let families = [math::FAMILIES, nn::FAMILIES, structure::FAMILIES].into_iter().flatten();
    families.copied().flatten().chain(faults::OPS)
}

/// Who runs an op on a tensor of real PyTorch's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Venue {
    Device,
    /// tsr, as it only asks or changes what tsr itself keeps of the tensor.
    Host,
    /// tsr, so that every column gets the same random numbers.
    Generator,
    /// tsr if the tensor changes its device.
    Transfer,
}

pub(crate) fn venue(op: &'static Op) -> Venue {
    let is_in = |families: &[&[Op]]| {
        families.iter().any(|family| family.as_ptr_range().contains(&std::ptr::from_ref(op)))
    };
    match op.name {
        "to" | "cpu" | "cuda" | "type_as" => Venue::Transfer,
        "is_contiguous" | "equal" | "allclose" | "result_type" => Venue::Device,
        "Tensor" | "fix_size" => Venue::Host,
        _ if is_in(structure::BOOKKEEPING) || is_in(&[faults::OPS]) => Venue::Host,
        _ if is_in(math::RANDOM) || is_in(nn::RANDOM) => Venue::Generator,
        _ => Venue::Device,
    }
}
