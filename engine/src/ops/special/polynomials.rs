//! Orthogonal polynomials. PyTorch gives none of them a gradient.

use tsr_kernels::Chebyshev::{T, U, V, W};
use tsr_kernels::Polynomial::{
    self, Chebyshev, HermiteH, HermiteHe, Laguerre, Legendre, ShiftedChebyshev,
};
use tsr_kernels::{Function, Special};

use super::{check_full_width, placed, pointwise};
use crate::Result;
use crate::op::plan::Plan;
use crate::op::pointwise::Elementwise;
use crate::op::{Call, Op};

const OVERLOADS: &[&str] = &["input: Tensor, n: Tensor|number", "input: number, n: Tensor"];

macro_rules! polynomial {
    ($name:literal, $family:expr, $which:literal) => {
        placed(pointwise($name, OVERLOADS, |call| evaluate(call, $family)), concat!("special_", $name))
            .aten(polynomial!(@aten $name: "" ".out" ".x_scalar" ".x_scalar_out" ".n_scalar" ".n_scalar_out"))
            .help(concat!($which, ", of degree n. It has no gradient."))
    };
    (@aten $name:literal: $($overload:literal)+) => {
        concat!($("special_", $name, $overload, " "),+)
    };
}

pub(super) static OPS: &[Op] = &[
    polynomial!("chebyshev_polynomial_t", Chebyshev(T), "Chebyshev's polynomial of the first kind"),
    polynomial!(
        "chebyshev_polynomial_u",
        Chebyshev(U),
        "Chebyshev's polynomial of the second kind"
    ),
    polynomial!("chebyshev_polynomial_v", Chebyshev(V), "Chebyshev's polynomial of the third kind"),
    polynomial!(
        "chebyshev_polynomial_w",
        Chebyshev(W),
        "Chebyshev's polynomial of the fourth kind"
    ),
    polynomial!("shifted_chebyshev_polynomial_t", ShiftedChebyshev(T), "Chebyshev's T at 2x - 1"),
    polynomial!("shifted_chebyshev_polynomial_u", ShiftedChebyshev(U), "Chebyshev's U at 2x - 1"),
    polynomial!("shifted_chebyshev_polynomial_v", ShiftedChebyshev(V), "Chebyshev's V at 2x - 1"),
    polynomial!("shifted_chebyshev_polynomial_w", ShiftedChebyshev(W), "Chebyshev's W at 2x - 1"),
    polynomial!("hermite_polynomial_h", HermiteH, "The physicists' Hermite polynomial"),
    polynomial!("hermite_polynomial_he", HermiteHe, "The probabilists' Hermite polynomial"),
    polynomial!("laguerre_polynomial_l", Laguerre, "Laguerre's polynomial"),
    polynomial!("legendre_polynomial_p", Legendre, "Legendre's polynomial"),
];

fn evaluate(call: &Call, family: Polynomial) -> Result<Plan> {
    let dtype = call.at_least_float(call.result_type([call.value("input"), call.value("n")]));
    let operands = Elementwise::of(call, dtype, &["input", "n"])?;
    check_full_width(call, dtype)?;
    Ok(operands.apply(Function::Special(Special::Polynomial(family)))?.into())
}
