//! Bessel functions, and Airy's.

use tsr_kernels::Special;

use super::{TENSOR, full_widths, pointwise, widths};
use crate::autograd::Backward;
use crate::op::Form::{Function, FunctionInPlace, InPlace, Method, Out};
use crate::op::Op;
use crate::op::term::Term;
use crate::{DType, Entry, op};

const I0: Op = pointwise("i0", TENSOR, |call| widths(call, Special::BesselI0))
    .grad_fn("I0Backward0")
    .derivative(|d| d.grad() * d.input().then(op!(special_i1)))
    .help("The modified Bessel function of the first kind, of order 0.");

pub(super) static OPS: &[Op] = &[
    I0.forms(&[Function, Method, InPlace, FunctionInPlace, Out]).aten("i0 i0.out i0_"),
    in_special!("i0", I0),
    of_one!("i0e", ScaledBesselI0, widths)
        .grad_fn("SpecialI0EBackward0")
        .derivative(|d| {
            d.grad() * (d.input().then(op!(special_i1e)) - d.input().then(op!(sgn)) * d.result())
        })
        .help("exp(-|x|) * i0(x), without overflow."),
    of_one!("i1", BesselI1, widths)
        .grad_fn("SpecialI1Backward0")
        .derivative(|d| of_first_order(d, op!(i0)))
        .help("The modified Bessel function of the first kind, of order 1."),
    of_one!("i1e", ScaledBesselI1, widths)
        .grad_fn("SpecialI1EBackward0")
        .derivative(|d| {
            through_zero(d, |x| {
                let rate = x.then(op!(sgn)) + x.then(op!(reciprocal));
                x.then(op!(special_i0e)) - d.result() * rate
            })
        })
        .help("exp(-|x|) * i1(x), without overflow."),
    of_one!("bessel_j0", BesselJ0, full_widths)
        .grad_fn("SpecialBesselJ0Backward0")
        .derivative(|d| d.grad() * -d.input().then(op!(special_bessel_j1)))
        .help("The Bessel function of the first kind, of order 0."),
    of_one!("bessel_j1", BesselJ1, full_widths)
        .grad_fn("SpecialBesselJ1Backward0")
        .derivative(|d| of_first_order(d, op!(special_bessel_j0)))
        .help("The Bessel function of the first kind, of order 1."),
    of_one!("bessel_y0", BesselY0, full_widths)
        .grad_fn("SpecialBesselY0Backward0")
        .derivative(|d| d.grad() * -d.input().then(op!(special_bessel_y1)))
        .help("The Bessel function of the second kind, of order 0."),
    of_one!("bessel_y1", BesselY1, full_widths)
        .grad_fn("SpecialBesselY1Backward0")
        .derivative(|d| {
            let x = d.input();
            let slope = x.then(op!(special_bessel_y0)) - result_over(d, &x);
            d.grad() * x.and(op!(eq), 0).select(f64::INFINITY, slope)
        })
        .help("The Bessel function of the second kind, of order 1."),
    of_one!("modified_bessel_i0", BesselI0, full_widths)
        .grad_fn("SpecialModifiedBesselI0Backward0")
        .derivative(|d| d.grad() * d.input().then(op!(special_modified_bessel_i1)))
        .help("The same as i0, but not for 16-bit floats."),
    of_one!("modified_bessel_i1", BesselI1, full_widths)
        .grad_fn("SpecialModifiedBesselI1Backward0")
        .derivative(|d| of_first_order(d, op!(i0)))
        .help("The same as i1, but not for 16-bit floats."),
    of_one!("modified_bessel_k0", BesselK0, full_widths)
        .grad_fn("SpecialModifiedBesselK0Backward0")
        .derivative(|d| d.grad() * -d.input().then(op!(special_modified_bessel_k1)))
        .help("The modified Bessel function of the second kind, of order 0."),
    of_one!("modified_bessel_k1", BesselK1, full_widths)
        .grad_fn("SpecialModifiedBesselK1Backward0")
        .derivative(|d| {
            let x = d.input();
            d.grad() * -(x.then(op!(special_modified_bessel_k0)) + result_over(d, &x))
        })
        .help("The modified Bessel function of the second kind, of order 1."),
    of_one!("scaled_modified_bessel_k0", ScaledBesselK0, full_widths)
        .help("exp(x) * modified_bessel_k0(x). It has no gradient."),
    of_one!("scaled_modified_bessel_k1", ScaledBesselK1, full_widths)
        .help("exp(x) * modified_bessel_k1(x). It has no gradient."),
    of_one!("spherical_bessel_j0", SphericalBesselJ0, full_widths)
        .help("sin(x) / x, and 1 at zero. It has no gradient."),
    of_one!("airy_ai", AiryAi, full_widths).help("The Airy function Ai. It has no gradient."),
];

fn result_over(d: &Backward, x: &Term) -> Term {
    d.result() * x.then(op!(reciprocal))
}

/// Of a function of the first kind and order 1, given that of order 0.
fn of_first_order(d: &Backward, zeroth: Entry) -> Term {
    through_zero(d, |x| x.then(zeroth) - result_over(d, x))
}

/// For a `slope` that divides by the input, and whose limit at zero is a half.
fn through_zero(d: &Backward, slope: impl Fn(&Term) -> Term) -> Term {
    let epsilon = match d.dtype() {
        DType::Float64 => f64::EPSILON,
        DType::Float16 => 2f64.powi(-10),
        DType::BFloat16 => 2f64.powi(-7),
        _ => f32::EPSILON.into(),
    };
    let is_tiny = d.input().then(op!(abs)).and(op!(le), epsilon);
    d.grad() * is_tiny.select(0.5, slope(&is_tiny.select(epsilon, d.input())))
}
