//! How much a device's rules say of the bits that a kernel gives.

use tsr_kernels::{Activation, Combine, Fold, Function, Kernel, Order, Pooling, Running};

use super::UncertaintyKind;
use crate::Evidence;
use crate::op::Call;
use crate::op::Launched;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Knowledge {
    /// It does not round.
    Exact,
    /// It is one correctly rounded operation. Several of them may be fused in the real kernel.
    Rounded,
    /// The real kernel may round otherwise, and this is what is not known of it.
    Open(UncertaintyKind, &'static str),
}

pub(super) const FORMULA: &str = "the rounding of intermediate results";
pub(super) const ORDER: &str = "the order of additions";

const OPEN_ORDER: Knowledge = Knowledge::Open(UncertaintyKind::Order, ORDER);
const OPEN_BITS: Knowledge = Knowledge::Open(UncertaintyKind::LastBits, "the last bits");

impl Knowledge {
    /// `is_whole_op` is false for a step of a formula, which may stand in for a fused kernel.
    pub(super) fn of(call: &Call, launched: &Launched, is_whole_op: bool) -> Self {
        if launched.dtype.is_integral() || !launched.kernel.computes() {
            return Self::Exact;
        }
        let is_ruled = !rests_on_assumption(call);
        let ordered =
            |is_known| if is_known && is_ruled && is_whole_op { Self::Rounded } else { OPEN_ORDER };
        match launched.kernel {
            Kernel::Map { function, .. } => match of_function(call, launched, *function) {
                Self::Rounded if !is_ruled => OPEN_BITS,
                knowledge => knowledge,
            },
            Kernel::Ramp { .. } if is_ruled => Self::Rounded,
            Kernel::Ramp { .. } => OPEN_BITS,
            Kernel::Reduce { fold: Fold::Norm(p), .. } if p.is_infinite() || *p == 0.0 => {
                Self::Exact
            }
            Kernel::Reduce { fold, order } if launched.kernel.accumulates() => {
                ordered(follows_device(*fold, *order))
            }
            Kernel::Scan { running: Running::Sum | Running::Product, .. } if is_ruled => {
                Self::Rounded
            }
            Kernel::Scatter { combine: Combine::Add | Combine::Multiply, .. } => {
                ordered(call.device.has_host_rules())
            }
            kernel if kernel.accumulates() => OPEN_ORDER,
            _ => Self::Exact,
        }
    }
}

/// Whether the op has followed a rule on arithmetic for which there is no evidence.
fn rests_on_assumption(call: &Call) -> bool {
    call.remarks.borrow().assumptions().any(|(_, citation)| citation.id.affects_rounding())
}

/// Whether the device is not known to treat NaN in comparisons as the CPU does.
pub(super) fn assumes_nan_order(call: &Call) -> bool {
    call.device.rules().max_skips_nan.citation.evidence == Evidence::Assumed
}

pub(super) fn has_ieee_math(call: &Call) -> bool {
    call.device.rules().ieee_math.value == Some(true)
}

/// Whether tsr's order for a fold is the one that the device's rule describes.
fn follows_device(fold: Fold, order: Order) -> bool {
    match (fold, order) {
        (Fold::Norm(p), _) if p != 1.0 && p != 2.0 => false,
        (_, Order::Block(_)) | (Fold::Sum | Fold::Mean { .. }, Order::Cascade(_)) => true,
        _ => false,
    }
}

fn of_function(call: &Call, launched: &Launched, function: Function) -> Knowledge {
    let is_real = !launched.dtype.is_complex();
    match function {
        Function::Add | Function::Sub => Knowledge::Rounded,
        Function::Mul | Function::Activation(Activation::LeakyRelu | Activation::SoftShrink)
            if is_real =>
        {
            Knowledge::Rounded
        }
        Function::Abs | Function::Sign | Function::Angle if is_real => Knowledge::Exact,
        _ if is_real && is_basic(function) && has_ieee_math(call) => Knowledge::Rounded,
        _ if chooses(function) || is_exact(function) => Knowledge::Exact,
        _ => OPEN_BITS,
    }
}

/// The operations that IEEE 754 defines to the bit, and those that PyTorch makes of them alone.
pub(super) fn is_basic(function: Function) -> bool {
    use Function::*;
    matches!(
        function,
        Add | Sub | Mul | Div | Reciprocal | Sqrt | AddScaled | Quotient(..) | Remainder(..)
    )
}

/// Whether it picks one of its operands by comparing them.
fn chooses(function: Function) -> bool {
    use Function::*;
    matches!(
        function,
        Maximum
            | Minimum
            | MaximumNumber
            | MinimumNumber
            | Clamp { .. }
            | Activation(
                self::Activation::Relu | self::Activation::Threshold | self::Activation::HardShrink
            )
    )
}

/// Whether its result depends on how NaN and the two zeros compare.
pub(super) fn compares(kernel: &Kernel) -> bool {
    match kernel {
        Kernel::Map { function, .. } => chooses(*function) || *function == Function::Sign,
        Kernel::Reduce { fold, .. } => {
            matches!(fold, Fold::Extreme { .. } | Fold::ArgExtreme { .. })
        }
        Kernel::Scan { running, .. } => matches!(running, Running::ArgExtreme { .. }),
        Kernel::Pool { pooling, .. } => *pooling == Pooling::Max,
        Kernel::Sort { .. } => true,
        _ => false,
    }
}

fn is_exact(function: Function) -> bool {
    use Function::*;
    matches!(
        function,
        Neg | Imaginary
            | Floor
            | Ceil
            | Trunc
            | Frac
            | Round
            | ReplaceNonFinite { .. }
            | SignBit
            | IsReal
            | IsNan
            | IsInf
            | IsFinite
            | Not
            | CopySign
            | Mantissa
            | Exponent
            | NextAfter(_)
            | Heaviside
            | Cartesian
            | IsClose { .. }
            | Equal
            | NotEqual
            | Less
            | LessEqual
            | Greater
            | GreaterEqual
            | And
            | Or
            | Xor
    )
}
