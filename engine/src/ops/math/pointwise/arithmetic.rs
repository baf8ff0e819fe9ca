//! Arithmetic with rules of its own: scalars kept precise, and division.

use tsr_kernels::{ByZero, FloatToInt, Function, Kernel, Rounding};

use crate::device::rules::{HalfScalars, Pick, ZeroDivisor};
use crate::error::{bail, ensure, error};
use crate::op::Call;
use crate::op::plan::{Compute, KernelInput, Plan};
use crate::op::pointwise::{Elementwise, operand};
use crate::ops::operands::is_one;
use crate::{Category, DType, Layout, Result, Scalar, Tensor, Value, dtypes};

fn pair(call: &Call) -> [&Value; 2] {
    [call.value("input"), call.value("other")]
}

fn is_host_scalar(value: &Value) -> bool {
    value.as_tensor().is_none_or(|tensor| tensor.rank() == 0 && tensor.device().is_host())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Term,
    Factor,
}

/// Both operands in `common`, except a scalar that the device keeps more precise.
fn operands(call: &Call, common: DType, role: Role) -> Result<Elementwise<'_>> {
    let mut operands = Vec::with_capacity(2);
    for (nth, value) in pair(call).into_iter().enumerate() {
        let is_single = || {
            value.as_tensor().is_none_or(|tensor| {
                tensor.storage_layout().dims().all(|(size, stride)| size == 1 || stride == 0)
            })
        };
        let precise = common.is_half()
            && is_single()
            && match call.rule(|rules| &rules.half_scalars)? {
                HalfScalars::RightFactor => nth == 1 && role == Role::Factor,
                HalfScalars::OnHost => is_host_scalar(value),
            };
        if let Some(operand) = operand(value, if precise { dtypes::opmath(common) } else { common })
        {
            operands.push(operand);
        }
    }
    Elementwise::new(call, common, operands)
}

/// The common dtype of an op that also has a kernel for complex32.
fn ring_dtype(call: &Call) -> Result<DType> {
    let common = call.result_type(pair(call));
    if common != DType::Complex32 {
        call.check_dtype(common)?;
    }
    Ok(common)
}

pub(super) fn add(call: &Call) -> Result<Plan> {
    add_scaled(call, Function::Add, call.get("alpha"))
}

pub(super) fn sub(call: &Call) -> Result<Plan> {
    if pair(call).into_iter().any(|value| call.result_type([value]) == DType::Bool) {
        let error = error!(NotImplemented, "bools cannot be subtracted");
        return Err(error.with_hint("`~mask` inverts a mask, and `a ^ b` tells where two differ"));
    }
    let negated = match call.get("alpha") {
        Scalar::Int(alpha) => Scalar::Int(alpha.wrapping_neg()),
        Scalar::UInt(alpha) => Scalar::Float(-(alpha as f64)),
        Scalar::Float(alpha) => Scalar::Float(-alpha),
        Scalar::Complex(alpha) => Scalar::Complex(-alpha),
        Scalar::Bool(_) => bail!(Runtime, "a bool alpha needs a bool result"),
    };
    add_scaled(call, Function::Sub, negated)
}

/// `input + factor * other`, which is just `plain` if alpha is 1.
fn add_scaled(call: &Call, plain: Function, factor: Scalar) -> Result<Plan> {
    let common = ring_dtype(call)?;
    let suits = match factor.category() {
        Category::Bool => common == DType::Bool,
        kind => kind <= common.category().max(Category::Integer),
    };
    ensure!(suits, Runtime, "alpha is of another kind than the result, which is {common}");
    let terms = operands(call, common, Role::Term)?;
    // Even a factor of 1 spreads NaN and infinities to the other part of a complex number.
    if is_one(call.get("alpha")) && !common.is_complex() {
        return Ok(terms.apply(plain)?.into());
    }
    let on_host =
        common.is_half() && call.rule(|rules| &rules.half_scalars)? == HalfScalars::OnHost;
    let precision = if on_host { dtypes::opmath(common) } else { common };
    let factor = KernelInput::scalar(dtypes::checked(factor, precision)?, precision);
    Ok(terms.with(factor).apply(Function::AddScaled)?.into())
}

pub(super) fn mul(call: &Call) -> Result<Plan> {
    Ok(operands(call, ring_dtype(call)?, Role::Factor)?.apply(Function::Mul)?.into())
}

pub(super) fn div(call: &Call) -> Result<Plan> {
    let rounding = match call.optional("rounding_mode") {
        None => {
            let common = call.at_least_float(call.result_type(pair(call)));
            ensure!(common != DType::Complex32, NotImplemented, "div does not take {common}");
            call.check_dtype(common)?;
            return Ok(true_quotient(operands(call, common, Role::Factor)?, common)?.into());
        }
        Some("floor") => Rounding::Floor,
        Some("trunc") => Rounding::Trunc,
        Some(other) => bail!(Runtime, "rounding_mode is None, 'floor' or 'trunc', not '{other}'"),
    };
    call.grad_fn.set(Some("DivBackward2"));
    quotient(call, rounding)
}

fn true_quotient(mut factors: Elementwise, result: DType) -> Result<Compute> {
    let call = factors.call;
    let by_reciprocal =
        is_host_scalar(call.value("other")) && call.rule(|rules| &rules.divides_by_reciprocal)?;
    let Some(divisor) = factors.operands.pop_if(|_| by_reciprocal) else {
        return factors.apply_as(Function::Div, result);
    };
    let precision = dtypes::opmath(factors.common);
    let reciprocal = Compute::temporary(precision, Layout::default()).map(
        Function::Reciprocal,
        precision,
        vec![divisor],
    )?;
    factors.with(reciprocal.into()).apply_as(Function::Mul, result)
}

pub(super) fn quotient(call: &Call, rounding: Rounding) -> Result<Plan> {
    let common = call.result_type(pair(call));
    let is_real_number = dtypes::DTypes::REAL_NUMBERS.contains(common);
    ensure!(is_real_number, NotImplemented, "a rounded division does not take {common}");
    let factors = operands(call, common, Role::Factor)?;
    let function = |by_zero| Function::Quotient(rounding, by_zero);

    let compute = if common.is_float() && rounding == Rounding::Trunc {
        // The quotient is rounded to the divisor's precision before it is truncated.
        let precision = factors.operands[1].dtype;
        let layout = factors.layout.clone();
        let operands = vec![
            true_quotient(factors, precision)?.into(),
            KernelInput::scalar(1.0.into(), common),
        ];
        Elementwise { call, common, operands, layout }.apply(function(ByZero::Fault))?
    } else if common.is_float() {
        factors.apply(function(ByZero::Fault))?
    } else if call.rule(|rules| &rules.quotient_through_float)? {
        let rough =
            Elementwise { common: DType::Float32, ..factors }.apply(function(ByZero::Fault))?;
        let result = Compute::new(call, common, rough.layout.clone());
        result.launch(Kernel::Copy(FloatToInt::Saturate), common, vec![rough.into()])
    } else {
        let outcome = if rounding == Rounding::Floor {
            by_zero(call, common, |rules| &rules.quotient_by_zero)
        } else {
            ByZero::Fault
        };
        factors.apply(function(outcome))?
    };
    Ok(compute.into())
}

/// The rule is cited only where it gives a value. A fault explains itself.
fn by_zero(call: &Call, dtype: DType, pick: Pick<ZeroDivisor>) -> ByZero {
    let rule = pick(call.device.rules());
    let result = rule
        .value
        .filter(|_| dtype.is_integral())
        .map_or(ByZero::Fault, |rule| rule.outcome(dtype));
    if result != ByZero::Fault {
        call.cite(&rule.citation);
    }
    result
}

pub(super) fn remainder(call: &Call, rounding: Rounding) -> Result<Plan> {
    let common = call.result_type(pair(call));
    call.check_dtype(common)?;
    if call.value("other").as_tensor().is_some() {
        call.grad_fn.set(Some(if rounding == Rounding::Floor {
            "RemainderBackward1"
        } else {
            "FmodBackward1"
        }));
    }
    let function =
        Function::Remainder(rounding, by_zero(call, common, |rules| &rules.remainder_by_zero));
    let operands = pair(call).into_iter().filter_map(|value| operand(value, common)).collect();
    Ok(Elementwise::new(call, common, operands)?.apply(function)?.into())
}

pub(super) fn pow(call: &Call) -> Result<Plan> {
    let (base, exponent) = (call.value("input"), call.value("exponent"));
    let common = call.result_type([base, exponent]);
    call.check_dtype(common)?;
    let bases = || Vec::from_iter(operand(base, common));
    // The complex pow gives NaN for some of the powers that these stand for.
    let ones = |layout: Layout| {
        Compute::new(call, common, layout)
            .copy_from(call, KernelInput::scalar(Scalar::Int(1), common))
    };
    let Some(power) = exponent.as_scalar() else {
        ensure!(common != DType::Bool, NotImplemented, "pow does not take two bools");
        call.grad_fn.set(Some(if base.as_tensor().is_some() {
            "PowBackward1"
        } else {
            "PowBackward2"
        }));
        if common.is_complex() && base.as_scalar().is_some_and(is_one) {
            return Ok(ones(Layout::contiguous(&call.get::<&Tensor>("exponent").shape()))?.into());
        }
        let operands = bases().into_iter().chain(operand(exponent, common)).collect();
        let mut powers = Elementwise::new(call, common, operands)?;
        if base.as_tensor().is_none() {
            powers.layout = Layout::contiguous(&powers.layout.shape);
        }
        return Ok(powers.apply(Function::Pow)?.into());
    };
    let inverts_integer = common.is_integral() && power.to_i64() < 0;
    ensure!(!inverts_integer, Runtime, "an integer tensor cannot be raised to a negative integer");

    let bases_alone = Elementwise::new(call, common, bases())?;
    let mut shortcut = Some(power.to_complex()).filter(|it| it.im == 0.0).map(|it| it.re);
    if common == DType::Float16 && shortcut.is_some_and(|power| power.abs() == 0.5) {
        call.follow(|rules| &rules.half_powers);
        shortcut = None;
    }
    let squares = || -> Result<KernelInput> {
        let twice = bases().into_iter().chain(bases()).collect();
        Ok(Elementwise::new(call, common, twice)?.apply(Function::Mul)?.into())
    };
    // Products overflow and round otherwise than pow does. In 16 bits they are not rounded apart.
    let multiplies = !common.is_integral() && !common.is_half();
    let compute = match shortcut {
        Some(0.0) if common.is_complex() => ones(bases_alone.layout),
        Some(1.0) if common.is_complex() => {
            Compute::new(call, common, bases_alone.layout).copy_from(call, bases().remove(0))
        }
        Some(0.5) => bases_alone.apply(Function::Sqrt),
        Some(-0.5) => bases_alone.apply(Function::Rsqrt),
        Some(-1.0) => bases_alone.apply(Function::Reciprocal),
        Some(2.0) => bases_alone.with(bases().remove(0)).apply(Function::Mul),
        Some(3.0) if multiplies => bases_alone.with(squares()?).apply(Function::Mul),
        Some(-2.0) if multiplies => {
            Elementwise { operands: vec![squares()?], ..bases_alone }.apply(Function::Reciprocal)
        }
        _ => {
            // An exponent that is too large for float32 counts as infinite.
            let power =
                if common == DType::Float32 { power } else { dtypes::checked(power, common)? };
            bases_alone.with(KernelInput::scalar(power, common)).apply(Function::Pow)
        }
    };
    Ok(compute?.into())
}
