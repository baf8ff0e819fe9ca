//! The ops and operands that need more than a random call, or whose gradient is not the slope.

use crate::op::Op;
use crate::op::term::Term;
use crate::{Context, Result, Value, args, op};

/// Arguments with which PyTorch's gradient is, on purpose, not the slope. Some are named with their op.
pub(super) const AVOIDED: &[&str] = &[
    "out",
    "padding_idx",
    "scale_grad_by_freq",
    "max_norm",
    "requires_grad",
    "sparse",
    "sparse_grad",
    "atol",
    "rtol",
    "rcond",
    "pinv hermitian",
    "cholesky_inverse upper",
    "cond p",
];

/// Ops that leave the graph, or that have a result which PyTorch takes as constant. It takes the
/// wrong part of `as_strided_scatter` so.
pub(super) const CUTTING: &[&str] = &[
    "as_strided_scatter",
    "detach",
    "data",
    "tensor",
    "new_tensor",
    "normal",
    "normal_",
    "histc",
    "histogram",
    "histogramdd",
    "linspace",
    "logspace",
    "set",
    "native_layer_norm",
    "native_batch_norm",
    "ctc_loss",
    "gumbel_softmax",
    "logical_and",
    "logical_or",
    "logical_xor",
    "logical_not",
    "special_airy_ai",
    "special_spherical_bessel_j0",
    "special_scaled_modified_bessel_k0",
    "special_scaled_modified_bessel_k1",
    "special_chebyshev_polynomial_t",
    "special_chebyshev_polynomial_u",
    "special_chebyshev_polynomial_v",
    "special_chebyshev_polynomial_w",
    "special_shifted_chebyshev_polynomial_t",
    "special_shifted_chebyshev_polynomial_u",
    "special_shifted_chebyshev_polynomial_v",
    "special_shifted_chebyshev_polynomial_w",
    "special_hermite_polynomial_h",
    "special_hermite_polynomial_he",
    "special_laguerre_polynomial_l",
    "special_legendre_polynomial_p",
];

/// Ops in which PyTorch gives a gradient to the loser of two writes to one element.
pub(super) const OVERWRITING: &[&str] = &[
    "put",
    "index_put",
    "index_copy",
    "__setitem__",
    "scatter",
    "max_unpool1d",
    "max_unpool2d",
    "max_unpool3d",
];

/// Operands that cannot be floats which require grad.
pub(super) const CONSTANT: &[&str] = &[
    "running_mean",
    "running_var",
    "embedding input",
    "nll_loss weight",
    "cross_entropy weight",
    "with_logits weight",
    "pos_weight",
    "nll_loss target",
    "pivots",
    "margin_loss target",
    "multi_margin_loss weight",
    "embedding_bag input",
    "embedding_bag offsets",
    "_random_samples",
    "_pack_padded_sequence lengths",
];

/// Operands for which chance finds no valid call, and which this test therefore does not cover.
pub(super) const OUT_OF_REACH: &[&str] =
    &["_pack_padded_sequence input", "embedding_bag per_sample_weights"];

pub(super) type Preparation = fn(&Term) -> Term;

/// Operands that chance would not get right, and the differentiable steps that mend them.
pub(super) const PREPARED: &[(&[&str], &str, Preparation)] = &[
    // For a negative size, PyTorch's gradient has the wrong sign.
    (&["polar"], "abs", |sizes| sizes.then(op!(abs))),
    // The gradient takes no notice of `eps`.
    (&["gaussian_nll_loss"], "var", |var| var.then(op!(abs)) + 3.0),
    (&["cholesky", "cholesky_ex", "eigh", "eigvalsh", "matrix_sqrth"], "input", positive_definite),
    (&["cholesky_inverse"], "input", |matrix| positive_definite(matrix).then(op!(cholesky))),
    (&["pinv"], "rcond", |_| 1e-12.into()),
];

/// Ops whose vectors have open phases, and beyond the first may be arbitrary. Only the size of the
/// first element of each matrix counts.
pub(super) const WITH_PHASES: &[&str] = &["svd", "linalg_svd", "eig", "eigh"];

pub(super) fn without_phases(cx: &mut Context, results: &Value) -> Result<Value> {
    let sizes = results.tensors().into_iter().map(|result| {
        let dims = result.rank().saturating_sub(2)..result.rank();
        let first = |term: Term, dim| term.with(op!(narrow), args![dim, 0, 1]);
        dims.fold(Term::of(result), first).then(op!(abs))
    });
    Term::list(sizes.collect()).value(cx)
}

fn positive_definite(matrix: &Term) -> Term {
    let product = matrix.and(op!(matmul), matrix.then(op!(mH)));
    let ones = product.with(op!(diagonal), args![0, -2, -1]).then(op!(ones_like));
    product + ones.then(op!(diag_embed))
}

/// The gradients that end in an error. Those of `acosh` and its kin do so only in place.
pub(super) const REFUSED: &[&str] = &[
    "__rfloordiv__ input",
    "__rfloordiv__ other",
    "__rmod__ input",
    "__rmod__ other",
    "acosh input",
    "asinh input",
    "atanh input",
    "bernoulli input",
    "binary_cross_entropy weight",
    "bincount weights",
    "floor_divide input",
    "floor_divide other",
    "geqrf input",
    "heaviside input",
    "heaviside values",
    "igamma input",
    "igammac input",
    "ldl_factor input",
    "ldl_factor_ex input",
    "ldl_solve B",
    "ldl_solve input",
    "special_gammainc input",
    "special_gammaincc input",
    "special_zeta input",
    "unique input",
    "unique_consecutive input",
    "vander input",
];

pub(super) fn is_among(op: &Op, keys: &[&str]) -> bool {
    keys.contains(&&*op.key.to_string())
}
