//! The ops of `torch` that `torch.special` has too, some under other names.

use crate::op::{Form, Op};
use crate::ops::math;

macro_rules! alias {
    ($name:literal) => {
        alias!($name, $name)
    };
    ($name:literal, $key:literal) => {
        in_special!($name, Op::renamed(math::FAMILIES, $key, $name))
    };
}

pub(super) static OPS: &[Op] = &[
    alias!("digamma"),
    alias!("erf"),
    alias!("erfc"),
    alias!("erfinv"),
    alias!("exp2"),
    alias!("expit", "sigmoid"),
    alias!("expm1"),
    alias!("gammaln", "lgamma"),
    alias!("log1p"),
    alias!("log_softmax")
        .overloads(&["input: Tensor, dim: int, *, dtype: dtype = None"])
        .forms(&[Form::Function])
        .aten("special_log_softmax"),
    alias!("logit"),
    alias!("logsumexp"),
    alias!("polygamma"),
    alias!("psi", "digamma"),
    alias!("round").overloads(&["input: Tensor, *, decimals: int = 0"]),
    alias!("sinc"),
    alias!("softmax")
        .overloads(&["input: Tensor, dim: int, dtype: dtype = None"])
        .forms(&[Form::Function])
        .aten("special_softmax"),
    alias!("xlogy").aten(
        "special_xlogy special_xlogy.self_scalar special_xlogy.other_scalar special_xlogy.out \
         special_xlogy.self_scalar_out special_xlogy.other_scalar_out",
    ),
];
