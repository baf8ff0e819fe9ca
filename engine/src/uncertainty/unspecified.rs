//! The inputs on which kernels tend to differ: NaN, infinities, signed zeros, totals that may
//! overflow on their way, and equal keys.

use tsr_kernels::{Domain, Executor, Function, Kernel, Sorting};

use super::elements::{Wide, any, widest};
use super::exactness::partial_sums;
use super::knowledge::{assumes_nan_order, compares, has_ieee_math};
use crate::op::Call;
use crate::op::Launched;
use crate::tensor::Array;
use crate::{DType, Result, Scalar};

/// The results of a kernel that another may well give otherwise.
pub(super) struct Unspecified {
    /// Completes "it is not known …".
    pub what: String,
    /// Their numbers, in row-major order.
    elements: Vec<usize>,
    other: Alternative,
}

/// What else those results may be.
enum Alternative {
    Anything,
    OtherZero,
    /// The elements of these arrays, in turn.
    OneOf(Vec<Array>),
}

fn is_negative_zero(number: f64) -> bool {
    number == 0.0 && number.is_sign_negative()
}

fn is_finite(value: Scalar) -> bool {
    value.to_complex().is_finite()
}

fn numbers_where(array: &Array, test: impl Fn(Scalar) -> bool) -> Vec<usize> {
    array.values().enumerate().filter(|&(_, value)| test(value)).map(|(nth, _)| nth).collect()
}

/// A value that a device might give instead of `value`, in the trial of this number.
pub(super) fn substitute(value: Scalar, dtype: DType, trial: usize) -> Scalar {
    match dtype.integer_range() {
        _ if dtype == DType::Bool => (!value.is_nonzero()).into(),
        Some((least, greatest)) => {
            let extreme = if value.to_i64() == greatest { least } else { greatest };
            Scalar::Int([0, 1, -1, extreme][trial % 4])
        }
        None => Scalar::Float([0.0, 1.0, f64::NAN, f64::INFINITY][trial % 4]),
    }
}

impl Unspecified {
    fn new(what: impl Into<String>, elements: Vec<usize>, other: Alternative) -> Option<Self> {
        (!elements.is_empty()).then(|| Self { what: what.into(), elements, other })
    }

    /// `is_open` says that the real kernel's code is not known.
    pub(super) fn of(
        call: &Call,
        launched: &Launched,
        is_open: bool,
        accumulator: DType,
    ) -> Result<Option<Self>> {
        let has_floats = launched.inputs.first().is_some_and(|input| !input.dtype().is_integral());
        if has_floats
            && compares(launched.kernel)
            && let Some(found) = Self::of_comparing(call, launched)?
        {
            return Ok(Some(found));
        }
        match *launched.kernel {
            Kernel::Sort { descending, .. } => Self::of_ties(call, launched, descending),
            Kernel::Map { function, .. } if has_floats => {
                let is_in_c = !matches!(
                    function,
                    Function::Activation(_) | Function::Lerp | Function::Logit(_)
                ) && !launched.dtype.is_complex();
                if is_in_c && has_ieee_math(call) {
                    return Ok(None);
                }
                let is_plain =
                    matches!(function, Function::Add | Function::Sub | Function::Mul) && is_in_c;
                Self::of_function(launched, function, is_open && !is_plain)
            }
            _ if has_floats && is_open => Self::of_total(launched, accumulator),
            _ => Ok(None),
        }
    }

    fn of_comparing(call: &Call, launched: &Launched) -> Result<Option<Self>> {
        let Launched { inputs, output, .. } = launched;
        let is_among = |test: fn(f64) -> bool| {
            inputs
                .iter()
                .try_fold(false, |found, input| Ok::<_, crate::Error>(found || any(input, test)?))
        };
        if assumes_nan_order(call) && is_among(f64::is_nan)? {
            let mut elements = numbers_where(output, |value| value.to_f64().is_nan());
            if elements.is_empty() {
                elements.extend(0..output.layout.numel());
            }
            return Ok(Self::new("how it treats NaN", elements, Alternative::Anything));
        }
        if output.dtype().is_float() && is_among(is_negative_zero)? {
            let zeros = numbers_where(output, |value| !value.is_nonzero());
            return Ok(Self::new("how it treats -0.0", zeros, Alternative::OtherZero));
        }
        Ok(None)
    }

    fn of_function(launched: &Launched, function: Function, is_open: bool) -> Result<Option<Self>> {
        let reads_sign = matches!(
            function,
            Function::Atan2 | Function::Angle | Function::SignBit | Function::CopySign
        );
        let is_raised =
            |value: Scalar| function == Function::ExpBelow && value.to_f64() == f64::NEG_INFINITY;
        let (mut first, mut elements) = (None, Vec::new());
        for input in launched.inputs {
            let has_special = (is_open && !input.peak(launched.executor)?.is_finite())
                || (reads_sign && any(input, is_negative_zero)?);
            if has_special {
                elements.extend(numbers_where(input, |value| {
                    (is_open && !is_finite(value) && !is_raised(value))
                        || (reads_sign && is_negative_zero(value.to_f64()))
                }));
                first = first.or(elements.first().map(|&nth| input.nth(nth)));
            }
        }
        if is_open && !launched.output.peak(launched.executor)?.is_finite() {
            elements.extend(numbers_where(launched.output, |value| !is_finite(value)));
            first = first.or(elements.first().map(|&nth| launched.inputs[0].nth(nth)));
        }
        let what = first.map(|value| format!("how it treats {}", crate::numerals::number(value)));
        Ok(what.and_then(|what| Self::new(what, elements, Alternative::Anything)))
    }

    fn of_total(launched: &Launched, accumulator: DType) -> Result<Option<Self>> {
        const OVERFLOW: &str = "whether an intermediate result overflows";
        let Launched { kernel, inputs, output, interrupt, .. } = launched;
        if !output.peak(launched.executor)?.is_finite() {
            let special = inputs.iter().flat_map(Array::values).find(|&value| !is_finite(value));
            let what = special.map_or(OVERFLOW.to_owned(), |value| {
                format!("how it treats {}", crate::numerals::number(value))
            });
            // Every log_softmax gives -inf for an element that is masked with -inf.
            let is_softmax = matches!(kernel, Kernel::Softmax { .. });
            let elements = numbers_where(output, |value| {
                !is_finite(value) && (!is_softmax || value.to_f64().is_nan())
            });
            return Ok(Self::new(what, elements, Alternative::Anything));
        }
        let largest = accumulator.to_real().float_max().unwrap_or(f64::MAX);
        if partial_sums(launched)?.is_none_or(|sums| sums.peak <= largest) {
            return Ok(None);
        }
        let sizes = inputs.iter().map(|input| Wide::mapped(input, interrupt, f64::abs));
        let sizes = sizes.collect::<Result<Vec<_>>>()?;
        let kernel = match kernel {
            Kernel::Reduce { order, .. } => {
                &Kernel::Reduce { fold: tsr_kernels::Fold::Sum, order: *order }
            }
            other => *other,
        };
        let wide = widest(launched.dtype);
        let totals = Wide::computed(kernel, wide, &sizes, (wide, &output.layout.shape), interrupt)?;
        let elements = numbers_where(&totals.into_array(), |total| total.to_f64().abs() > largest);
        Ok(Self::new(OVERFLOW, elements, Alternative::Anything))
    }

    /// Equal keys may come in any order. The reverse leaves the middle one, which a rotation moves.
    fn of_ties(call: &Call, launched: &Launched, descending: bool) -> Result<Option<Self>> {
        if !call.remarks.borrow().assumptions().any(|(_, cited)| cited.id.orders_ties()) {
            return Ok(None);
        }
        let Launched { inputs: [keys], output, interrupt, .. } = launched else { return Ok(None) };
        let Some((&len, leading)) = keys.layout.shape.split_last() else { return Ok(None) };
        let compute = |kernel: &Kernel, input: &Array, result| {
            let job = (Executor::Cpu, kernel, Domain::Numbers(launched.dtype));
            Array::computed(job, std::slice::from_ref(input), result, interrupt)
        };
        let stable = Kernel::Sort { descending, method: Sorting::Stable };
        let places = (DType::Int64, &output.layout.shape[..]);
        let met_in_order = |order: Vec<usize>| {
            let mut sources = vec![None; leading.len()];
            sources.push(Some(order.clone()));
            let moved = compute(&Kernel::Pick(sources), keys, (keys.dtype(), &keys.layout.shape))?;
            Wide::mapped(&compute(&stable, &moved, places)?, interrupt, |at| {
                order[at as usize] as f64
            })
        };
        let forward = met_in_order((0..len).collect())?;
        let reverse = met_in_order((0..len).rev().collect())?;
        let rotated = met_in_order((1..len).chain([0]).collect())?;
        let is_unsorted = matches!(
            launched.kernel,
            Kernel::Sort { method: Sorting::Partition { sorted: false }, .. }
        );
        let has_ties = is_unsorted
            || forward.values().zip(reverse.values()).any(|(a, b)| a.to_i64() != b.to_i64());
        let elements = Vec::from_iter(0..if has_ties { output.layout.numel() } else { 0 });
        let what = if is_unsorted { "the order of its results" } else { "the order of equal keys" };
        Ok(Self::new(what, elements, Alternative::OneOf(vec![reverse, rotated, forward])))
    }

    pub(super) fn vary(&self, output: &Array, trial: usize) -> Result<()> {
        let other = |&nth: &usize| match &self.other {
            Alternative::Anything => (nth, substitute(output.nth(nth), output.dtype(), trial)),
            Alternative::OtherZero => (nth, Scalar::Float(-output.nth(nth).to_f64())),
            Alternative::OneOf(arrays) => (nth, arrays[trial % arrays.len()].nth(nth)),
        };
        output.set(&Vec::from_iter(self.elements.iter().map(other)))
    }
}
