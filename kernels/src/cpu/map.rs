//! Runs an elementwise function in the type that the caller chose.

use num_complex::Complex;
use num_traits::Float;

use super::functions::apply;
use super::simd::vectorized;
use super::{Job, elementwise, shortcuts};
use crate::element::Element;
use crate::{DType, Fault, Function, Written};

pub(super) fn numbers(
    function: Function,
    flush: bool,
    dtype: DType,
    job: Job,
) -> Result<(), Fault> {
    match dtype {
        _ if dtype.is_integral() => elementwise::map(job, |inputs, results| {
            apply::<f64>(function, Runs::Int(inputs, results)).finish(dtype)
        }),
        DType::Float32 if !flush && let Some(shortcut) = shortcuts::find(function, &job) => {
            shortcut(job)
        }
        DType::Float32 => real::<f32>(function, flush, job),
        DType::Float64 => real::<f64>(function, flush, job),
        DType::Complex64 => complex::<f32>(function, job),
        DType::Complex128 => complex::<f64>(function, job),
        _ => Err(Fault::WrongDomain(dtype)),
    }
}

fn real<F: Float + Element>(function: Function, flush: bool, job: Job) -> Result<(), Fault> {
    let compute = |inputs: &[&[F]], results: &mut [F]| {
        apply(function, Runs::Real(inputs, results)).finish(F::DTYPE)
    };
    if !flush {
        return elementwise::map(job, compute);
    }
    let flushed = |&value: &F| if value.is_subnormal() { value * F::zero() } else { value };
    elementwise::map(job, |inputs: &[&[F]], results| {
        let inputs =
            Vec::from_iter(inputs.iter().map(|run| Vec::from_iter(run.iter().map(flushed))));
        compute(&Vec::from_iter(inputs.iter().map(Vec::as_slice)), results)?;
        results.iter_mut().for_each(|result| *result = flushed(result));
        Ok(Written::Unknown)
    })
}

fn complex<F: Float>(function: Function, job: Job) -> Result<(), Fault>
where
    Complex<F>: Element,
{
    elementwise::map(job, |inputs, results| {
        apply(function, Runs::Complex(inputs, results)).finish(Complex::<F>::DTYPE)
    })
}

pub(super) fn flags(function: Function, job: Job) -> Result<(), Fault> {
    elementwise::map::<u8>(job, |inputs, results| match inputs.len() {
        1 => each(inputs, results, |[a]| Ok(a)),
        2 => each(inputs, results, |[a, b]| Ok(a.max(b))),
        _ if function == Function::Select => {
            each(inputs, results, |[a, b, c]| Ok(if a != 0 { b } else { c }))
        }
        _ => each(inputs, results, |[a, b, c]| Ok(a.max(b).max(c))),
    })
}

/// A run of each input and one for the results, waiting for the definition that suits their kind
/// of number.
pub(super) enum Runs<'a, 'b, F> {
    Int(&'a [&'b [i64]], &'a mut [i64]),
    Real(&'a [&'b [F]], &'a mut [F]),
    Complex(&'a [&'b [Complex<F>]], &'a mut [Complex<F>]),
    Done(Result<Written, Fault>),
}

impl<F: Float> Runs<'_, '_, F> {
    pub(super) fn try_int<const N: usize>(
        self,
        f: impl Fn([i64; N]) -> Result<i64, Fault>,
    ) -> Self {
        match self {
            Self::Int(inputs, results) => Self::Done(each(inputs, results, f)),
            other => other,
        }
    }

    pub(super) fn int<const N: usize>(self, f: impl Fn([i64; N]) -> i64) -> Self {
        self.try_int(|values| Ok(f(values)))
    }

    /// `f` must own what it captures. Reading through a reference keeps a loop from vectorizing.
    pub(super) fn real<const N: usize>(self, f: impl Fn([F; N]) -> F) -> Self {
        match self {
            Self::Real(inputs, results) => Self::Done(Ok(vectorized(
                #[inline(always)]
                move || each_real(inputs, results, f),
            ))),
            other => other,
        }
    }

    pub(super) fn complex<const N: usize>(self, f: impl Fn([Complex<F>; N]) -> Complex<F>) -> Self {
        match self {
            Self::Complex(inputs, results) => {
                Self::Done(each(inputs, results, |values| Ok(f(values))))
            }
            other => other,
        }
    }

    pub(super) fn int_test<const N: usize>(self, test: impl Fn([i64; N]) -> bool) -> Self {
        self.int(|values| test(values).into())
    }

    pub(super) fn real_test<const N: usize>(self, test: impl Fn([F; N]) -> bool) -> Self {
        self.real(move |values| if test(values) { F::one() } else { F::zero() })
    }

    pub(super) fn complex_test<const N: usize>(
        self,
        test: impl Fn([Complex<F>; N]) -> bool,
    ) -> Self {
        self.complex(|values| if test(values) { F::one() } else { F::zero() }.into())
    }

    fn finish(self, dtype: DType) -> Result<Written, Fault> {
        match self {
            Self::Done(result) => result,
            _ => Err(Fault::WrongDomain(dtype)),
        }
    }
}

#[inline(always)]
fn each<T: Copy, const N: usize>(
    inputs: &[&[T]],
    results: &mut [T],
    mut f: impl FnMut([T; N]) -> Result<T, Fault>,
) -> Result<Written, Fault> {
    // Slices of a known length let the compiler drop the bounds checks and vectorize.
    let inputs: [&[T]; N] = std::array::from_fn(|nth| &inputs[nth][..results.len()]);
    for (at, result) in results.iter_mut().enumerate() {
        *result = f(std::array::from_fn(|nth| inputs[nth][at]))?;
    }
    Ok(Written::Unknown)
}

/// Screens each result while the loop waits for memory anyway.
#[inline(always)]
pub(super) fn each_real<F: Float, const N: usize>(
    inputs: &[&[F]],
    results: &mut [F],
    f: impl Fn([F; N]) -> F,
) -> Written {
    let mut is_finite = true;
    let ran = each(
        inputs,
        results,
        #[inline(always)]
        |values| {
            let result = f(values);
            is_finite &= result.is_finite();
            Ok(result)
        },
    );
    Written::finite_if(ran.is_ok() && is_finite)
}
