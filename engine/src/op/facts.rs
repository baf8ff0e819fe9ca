//! The kinds of facts that a record declares, so that no other code needs an op's name.

use std::fmt;

use super::Call;

/// What Python calls an op. It cannot be compared: whatever depends on the op is a fact to declare.
#[derive(Clone, Copy)]
pub(crate) struct Name(pub(super) &'static str);

impl Name {
    /// For text that outlives the call.
    pub(crate) fn as_str(self) -> &'static str {
        self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

/// One way to call an op.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// `torch.add(x, y)`, in each of the op's namespaces.
    Function,
    /// `torch.relu_(x)`, in each of the op's namespaces.
    FunctionInPlace,
    /// `torch.add(x, y, out=z)`
    Out,
    /// `x.add(y)`
    Method,
    /// `x.add_(y)`
    InPlace,
    /// `x.shape`
    Property,
}

impl Form {
    pub(super) const fn is_in_place(self) -> bool {
        matches!(self, Self::InPlace | Self::FunctionInPlace)
    }

    pub(super) const fn is_method(self) -> bool {
        matches!(self, Self::Method | Self::InPlace | Self::Property)
    }
}

/// Who can call an op.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Visibility {
    Public,
    /// PyTorch has it only in `torch.ops.aten`.
    Aten,
    /// It is a step of other ops, and trusts its arguments.
    Internal,
}

/// How Python writes a call of an op.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notation {
    /// `f(input, …)`
    Call,
    /// `input + other`, with this operator.
    Infix(&'static str),
    /// `other - input`, with this operator.
    Reflected(&'static str),
    /// `input[index]`
    Subscript,
    /// `input[index] = value`
    Assignment,
}

/// What an op changes in its target: the input of an in-place form, or `out`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Writes {
    /// Each element gets its own result.
    Results,
    /// Every element gets the same value, so the order of the writes does not matter.
    OneValue,
    /// Each element gets that of the source, as it is.
    Copies,
    /// It hands a part of `input` to another op to write, although it has no in-place form.
    Part,
    /// Only the view changes. Autograd puts a node on the view, and none on its base.
    Strides,
    /// The shape changes, and the storage may grow. This counts as a write only if it does.
    Size,
    /// Only what autograd knows of the tensor changes. This is no write, and leaves no node.
    GradFlags,
}

/// Who runs an op on a device of real PyTorch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RunsIn {
    /// PyTorch runs it. It can also stand in where tsr does not support a call.
    Backend,
    /// tsr runs it, as it only moves a tensor, or asks or changes what tsr keeps of one.
    Engine,
    /// tsr runs it if the tensor changes its device, and PyTorch if it only converts.
    EngineIfMoving,
}

/// Which tensors of a call may be on the CPU while the others are not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HostOperands {
    None,
    Scalars,
    /// All but the first.
    Indices,
    /// Any tensor may be anywhere, and the first decides.
    Any,
}

/// Which elements of its operands an op may still read after it has written one of the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reads {
    Any,
    /// As `Any`, but the result may take the place of `input`.
    InputFirst,
    /// Those at the indices that are still to be written.
    Aligned,
}

/// What autocast does with the float operands of an op, on one type of device.
#[derive(Clone, Copy)]
pub(crate) enum Cast {
    /// They stay as they are, also in the ops that it calls.
    None,
    /// They get the 16-bit dtype that autocast was given.
    Lower,
    /// They become float32, unless the call asks for a `dtype`.
    Float32,
    /// They become float32 if one of them is.
    Promote,
    /// PyTorch makes the op of the same steps as tsr does, and each step follows its own policy.
    Steps,
    /// The call is an error, with this advice.
    Refuse(&'static str),
    /// The arguments decide.
    By(fn(&Call) -> Self),
}

/// Which sharing of memory PyTorch refuses before an op writes to an existing tensor. What it lets
/// through may still give a wrong result, which is then a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OverlapCheck {
    /// The target may not be expanded, nor partly overlap an operand.
    Operands,
    /// The target may not be expanded, nor partly overlap `input`.
    Input,
    /// The target may not be expanded.
    Target,
    /// It writes through any view.
    None,
}

/// How an op's derivative treats a complex result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ComplexGradients {
    /// The formula for real numbers serves, with each slope conjugated.
    Holomorphic,
    /// The formula takes its own conjugates.
    AsWritten,
    /// PyTorch refuses the call if an operand requires grad.
    Refused,
}

/// The layout in which PyTorch's CPU kernel needs its operands. It copies those that have another.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum NeededLayout {
    /// It reads all strides, whatever tsr's own steps copy.
    Any,
    Contiguous,
    /// The input in the format of the result, and the other operands contiguous.
    InputAsResult,
    /// The input and the weight in the format of the result.
    Convolution,
}
