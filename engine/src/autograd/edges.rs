//! The edges that PyTorch's nodes have, for `next_functions`. tsr takes other steps for many ops, so
//! only those that are listed here show theirs.

use super::graph::{Edge, Input, Node, Target};
use super::track::{Tracked, Tracker};
use crate::op::{ActiveOp, Call};
use crate::{DType, Entry, Tensor, op};

/// The edges of PyTorch's node, in its order.
pub(crate) struct Edges {
    /// A node that has been renamed since stands for another of PyTorch's.
    name: &'static str,
    /// One is absent if its operand does not require grad.
    targets: Vec<Option<((&'static str, usize), Target)>>,
    /// If the node is only the last of a composite's, the others have at least this serial.
    first_serial: Option<u64>,
}

/// Ops, the parameters that have an edge, and when PyTorch has that one node for a call. A
/// parameter that ends in `?` has an edge only if it is given a tensor.
type Row = (&'static [Entry], &'static str, fn(&Call) -> bool);

macro_rules! ops {
    ($($key:ident)+) => { &[$(op!($key)),+] };
}

#[rustfmt::skip]
const ROWS: &[Row] = &[
    (ops![add sub mul div true_divide rsub __rsub__ atan2 hypot maximum minimum fmax fmin logaddexp
        logaddexp2 vdot], "input other", |call| !is_reflected_number(call)),
    (ops![rsub __rsub__], "input", always),
    (ops![neg abs sign sgn angle reciprocal square sqrt rsqrt exp exp2 expm1 log log2 log10 log1p
        sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh sinc erf erfc erfinv lgamma
        digamma sigmoid logit floor ceil trunc frac round nan_to_num functional_tanh
        functional_sigmoid relu relu6 hardtanh leaky_relu threshold elu selu celu gelu silu mish glu
        softplus logsigmoid hardsigmoid hardswish], "input", always),
    (ops![sum mean prod nansum var std var_mean std_mean logsumexp amax amin trace cumsum cumprod
        sort topk vector_norm norm renorm], "input", always),
    (ops![view t transpose permute expand unsqueeze squeeze select slice diagonal as_strided split
        split_with_sizes chunk unbind clone flip roll tril triu gather index_select conj
        view_as_real view_as_complex T mT swapaxes narrow repeat], "input", always),
    (ops![reshape flatten view_as reshape_as], "input", |call| is_named(call, "ViewBackward0")),
    (ops![expand_as contiguous], "input", always),
    (ops![to float double half bfloat16], "input", always),
    (ops![softmax log_softmax functional_softmax functional_log_softmax], "input",
        |call| call.optional("dtype").is_none_or(|dtype: DType| dtype == call.input().dtype())),
    (ops![max min], "input other?", always),
    (ops![remainder fmod copysign xlogy], "input? other?", always),
    (ops![lerp], "input end weight?", always),
    (ops![scatter_add], "input src", always),
    (ops![index_add], "input source", always),
    (ops![max_pool2d max_pool3d avg_pool2d avg_pool3d pixel_shuffle], "input", always),
    (ops![adaptive_avg_pool2d], "input", always),
    (ops![functional_embedding], "weight", always),
    (ops![pow], "input? exponent?", always),
    (ops![clamp clamp_min clamp_max], "input", |call| call.operands().len() == 1),
    (ops![masked_fill], "input value?", always),
    (ops![where method_where], "input other", has_one_dtype_but_for_masks),
    (ops![cat stack], "tensors", always),
    (ops![complex], "real imag", always),
    (ops![mm bmm], "input mat2", always),
    (ops![mv], "input vec", always),
    (ops![dot], "input tensor", always),
    (ops![matmul], "input other",
        |call| ["MmBackward0", "MvBackward0", "DotBackward0"].iter().any(|it| is_named(call, it))),
    (ops![addmm], "input mat1 mat2", always),
    (ops![baddbmm], "input batch1 batch2", always),
    (ops![linear_with_bias], "bias input other", always),
    (ops![addcmul addcdiv], "input tensor1 tensor2", always),
    (ops![conv1d conv2d conv3d], "input weight bias", is_plain_convolution),
    (ops![layer_norm], "input weight bias", always),
    (ops![mse_loss smooth_l1_loss huber_loss], "input target", has_one_shape),
    (ops![nll_loss], "input", |call| call.input().rank() == 2),
];

/// The composites whose steps are PyTorch's own, and whose inner ops therefore show their edges.
const TRANSPARENT: &[Entry] = ops![linear cross_entropy __getitem__ __rtruediv__ expand_as
    view_as reshape_as flatten contiguous chunk float double half bfloat16];

fn always(_: &Call) -> bool {
    true
}

fn is_named(call: &Call, name: &str) -> bool {
    call.grad_fn.get() == Some(name)
}

fn is_reflected_number(call: &Call) -> bool {
    is_named(call, "RsubBackward1")
}

fn has_one_shape(call: &Call) -> bool {
    !call.has_operand(|operand| operand.shape() != call.input().shape())
}

/// Otherwise a conversion may have a node of its own.
fn has_one_dtype_but_for_masks(call: &Call) -> bool {
    let dtypes = ["input", "other"].map(|name| call.optional(name).map(Tensor::dtype));
    matches!(dtypes, [Some(a), Some(b)] if a == b)
}

fn is_plain_convolution(call: &Call) -> bool {
    is_named(call, "ConvolutionBackward0")
        && !call.input().dtype().is_complex()
        && call.optional::<&str>("padding").is_none()
}

fn is_among(entry: Entry, ops: &[Entry]) -> bool {
    ops.iter().any(|listed| listed.key() == entry.key())
}

impl Tracker<'_> {
    /// Notes the edges of PyTorch's node for `call`, which `node` stands for, if they are known.
    pub(super) fn note_edges(&self, call: &Call, tracked: &Tracked, node: &Node, is_own: bool) {
        let is_reached_as_in_pytorch = |op: &ActiveOp| {
            let is_transparent = op.callee.entry().is_some_and(|it| is_among(it, TRANSPARENT));
            op.is_direct() || is_transparent
        };
        let is_known = !self.is_in_backward && self.op.is_some_and(is_reached_as_in_pytorch);
        let mut rows = ROWS.iter().filter(|_| is_known);
        let row = rows.find(|(ops, _, holds)| is_among(call.entry, ops) && holds(call));
        node.edges.replace(row.map(|(_, parameters, _)| Edges {
            name: node.name.get(),
            targets: slots(call, parameters).map(|slot| target(&tracked.inputs, slot)).collect(),
            first_serial: (!is_own).then_some(tracked.first_serial),
        }));
    }
}

fn slots(call: &Call, parameters: &'static str) -> impl Iterator<Item = (&'static str, usize)> {
    parameters.split(' ').flat_map(|parameter| {
        let name = parameter.trim_end_matches('?');
        let count = call.value(name).tensors().len().max(usize::from(name == parameter));
        (0..count).map(move |nth| (name, nth))
    })
}

fn target(
    inputs: &[Input],
    slot: (&'static str, usize),
) -> Option<((&'static str, usize), Target)> {
    // A list may be long, and then most of its tensors require grad.
    let guess = inputs.get(slot.1).filter(|input| input.slot == slot);
    let input = guess.or_else(|| inputs.iter().find(|input| input.slot == slot))?;
    Some((slot, input.edge.target()))
}

impl Node {
    /// Gives it an edge for each of these places among its inputs.
    pub(crate) fn with_edges(self, places: impl Iterator<Item = usize>) -> Self {
        let targets = places.map(|nth| target(&self.inputs, ("input", nth))).collect();
        self.edges.replace(Some(Edges { name: self.name.get(), targets, first_serial: None }));
        self
    }

    fn with_known_edges<T>(&self, read: impl FnOnce(&Edges) -> Option<T>) -> Option<T> {
        self.edges.borrow().as_ref().filter(|edges| edges.name == self.name.get()).and_then(read)
    }

    /// Where PyTorch's edges lead, if that is known.
    pub(crate) fn next_inputs(&self) -> Option<Vec<Option<Input>>> {
        self.with_known_edges(|edges| {
            let mut inputs = self.inputs.clone();
            let mut at = 0;
            while let Some(input) = inputs.get(at) {
                if let Edge::Node(inner, _) = input.edge.clone()
                    && edges.first_serial.is_some_and(|first| inner.serial >= first)
                    && !inputs[..at].iter().any(|seen| seen.edge.target().0 == inner.serial)
                {
                    inputs.extend(inner.inputs.iter().cloned());
                }
                at += 1;
            }
            let find = |target| inputs.iter().find(|input| input.edge.target() == target).cloned();
            let next = |edge: &Option<_>| edge.map_or(Some(None), |(_, it)| find(it).map(Some));
            edges.targets.iter().map(next).collect()
        })
    }

    /// For each of PyTorch's edges, its place among the node's own inputs, if they are the same.
    pub(crate) fn places_of_edges(&self) -> Option<Vec<Option<usize>>> {
        self.with_known_edges(|edges| {
            let place = |(slot, _)| self.inputs.iter().position(|input| input.slot == slot);
            let places = edges.targets.iter().map(|edge| edge.and_then(place));
            edges.first_serial.is_none().then(|| places.collect())
        })
    }
}
