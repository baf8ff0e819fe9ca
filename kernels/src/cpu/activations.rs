//! The definition of each activation.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use num_complex::Complex;
use num_traits::Float;

use super::complex::divide;
use super::functions::{maximum, minimum};
use super::map::Runs;
use super::special::{self, constant};
use crate::Activation;

pub(super) fn apply<'a, 'b, F: Float>(
    activation: Activation,
    runs: Runs<'a, 'b, F>,
) -> Runs<'a, 'b, F> {
    let [zero, half, one, three, six] = [0.0, 0.5, 1.0, 3.0, 6.0].map(constant::<F>);
    let ramp = move |a: F| minimum(maximum(a + three, zero), six);
    match activation {
        Activation::Relu => {
            runs.int(|[a]| a.max(0)).real(move |[a]| if a < zero { zero } else { a })
        }
        Activation::LeakyRelu => runs.real(move |[a, b]| if a > zero { a } else { a * b }),
        Activation::Threshold => runs
            .int(|[a, b, c]| if a <= b { c } else { a })
            .real(|[a, b, c]| if a <= b { c } else { a }),
        Activation::Elu { alpha, scale, rate } => {
            let [alpha, scale, rate] = [alpha, scale, rate].map(constant::<F>);
            runs.real(
                |[a]| if a > zero { a * scale } else { (a * rate).exp_m1() * (alpha * scale) },
            )
        }
        Activation::Gelu => {
            let scale = constant::<F>(FRAC_1_SQRT_2);
            runs.real(
                #[inline(always)]
                move |[a]| a * half * (one + special::quick_erf(a * scale)),
            )
        }
        Activation::GeluByTanh => {
            let [beta, kappa] = [FRAC_2_SQRT_PI * FRAC_1_SQRT_2, 0.044715].map(constant::<F>);
            runs.real(
                #[inline(always)]
                move |[a]| a * half * (one + special::tanh(beta * (a + kappa * (a * a * a)))),
            )
        }
        Activation::Silu => runs
            .real(move |[a]| a / (one + special::exp(-a)))
            .complex(|[a]| divide(a, Complex::exp(-a) + one)),
        Activation::Mish => runs.real(|[a]| a * special::tanh(a.exp().ln_1p())),
        Activation::Gate => runs.real(move |[a, b]| a * (one + (-b).exp()).recip()),
        Activation::Softplus { beta, threshold } => {
            let [beta, threshold] = [beta, threshold].map(constant::<F>);
            runs.real(|[a]| if a * beta > threshold { a } else { (a * beta).exp().ln_1p() / beta })
        }
        Activation::LogSigmoid => runs.real(move |[a]| a.min(zero) - (-a.abs()).exp().ln_1p()),
        Activation::HardSigmoid => runs.real(move |[a]| ramp(a) / six),
        Activation::HardSwish => runs.real(move |[a]| a * ramp(a) / six),
        Activation::HardShrink => runs.real(move |[a, b]| if a.abs() <= b { zero } else { a }),
        Activation::SoftShrink => {
            runs.real(move |[a, b]| if a.abs() <= b { zero } else { a - b.copysign(a) })
        }
    }
}
