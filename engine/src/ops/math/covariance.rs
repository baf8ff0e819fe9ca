//! Covariances and correlations.

use super::all_hold;
use crate::dtypes::DTypes;
use crate::error::ensure;
use crate::op::term::Term;
use crate::op::{Call, Cast, Op};
use crate::{Category, Context, Result, Scalar, Tensor, Value, args, op};

pub(super) static OPS: &[Op] = &[
    Op::composite(
        "cov",
        &["input: Tensor, *, correction: int = 1, fweights: Tensor = None, \
            aweights: Tensor = None"],
        |cx, call| Ok(covariance(cx, call)?.into()),
    )
    .dtypes(DTypes::NUMBERS)
    .autocast(Cast::Steps)
    .aten("cov")
    .help("The covariance of each pair of rows."),
    Op::composite("corrcoef", &["input: Tensor"], correlation)
        .dtypes(DTypes::NUMBERS)
        .autocast(Cast::Steps)
        .aten("corrcoef")
        .help("The correlation of each pair of rows."),
];

/// The argument `name`, which holds a number of this `category` for each observation.
fn checked_weights(
    cx: &mut Context,
    call: &Call,
    (name, category): (&str, Category),
    count: usize,
) -> Result<Option<Term>> {
    let Some(weights) = call.optional::<&Tensor>(name) else { return Ok(None) };
    let dtype = weights.dtype();
    ensure!(dtype.category() == category, Runtime, "`{name}` cannot be {dtype}");
    let fits = weights.rank() <= 1 && weights.numel() == count;
    ensure!(fits, Runtime, "`{name}` must be a vector of {count} weights");
    ensure!(all_hold(cx, op!(ge), weights, 0.0)?, Runtime, "`{name}` cannot be negative");
    Ok(Some(weights.into()))
}

fn covariance(cx: &mut Context, call: &Call) -> Result<Tensor> {
    let (input, rank) = (call.input(), call.input().rank());
    ensure!(rank <= 2, Runtime, "{} takes at most 2 dims, not {rank}", call.entry);
    call.check_dtype(input.dtype())?;
    let count = input.shape().last().copied().unwrap_or(1);
    let variables = if rank == 2 { input.into() } else { Term::of(input).reshape(&[1, count]) };
    let correction: i64 = call.optional("correction").unwrap_or(1);

    let repeats = checked_weights(cx, call, ("fweights", Category::Integer), count)?;
    let trust = checked_weights(cx, call, ("aweights", Category::Float), count)?;
    let is_lone = repeats.is_none() && count == 1 && correction == 1;
    let erases_input = count == 1 && repeats.is_some() != trust.is_some();
    let weights = repeats.map(|repeats| repeats.times(trust.as_ref())).or(trust.clone());
    let total = weights.as_ref().map_or(Term::of(count), |weights| weights.then(op!(sum)));
    let freedom = match (&weights, trust) {
        (None, _) => Term::of((count as i64).saturating_sub(correction)),
        (Some(weights), trust) => {
            let sum = total.tensor(cx)?;
            ensure!(all_hold(cx, op!(ne), &sum, 0.0)?, Runtime, "the weights add up to zero");
            match trust {
                // Rounding must not leave a single observation some freedom.
                _ if is_lone => Term::of(0),
                Some(trust) if correction != 0 => {
                    &total - (weights * trust).then(op!(sum)) * correction / &total
                }
                _ => &total - correction,
            }
        }
    };
    let freedom = at_least_zero(cx, call, freedom)?;

    let means = variables.times(weights.as_ref()).with(op!(sum), args![1, true]) / total;
    let deviations = if erases_input {
        call.because("input", "PyTorch zeroes a single observation that has one kind of weight");
        variables.then(op!(zero_))
    } else {
        variables - means
    };
    let products = deviations.and(op!(mm), deviations.times(weights).then(op!(t)).conj());
    (products / freedom).then(op!(squeeze)).tensor(cx)
}

fn at_least_zero(cx: &mut Context, call: &Call, freedom: Term) -> Result<Term> {
    let is_spent = match freedom.value(cx)? {
        Value::Tensor(freedom) => all_hold(cx, op!(le), &freedom, 0.0)?,
        number => number.as_scalar().map(Scalar::to_i64) <= Some(0),
    };
    if !is_spent {
        return Ok(freedom);
    }
    call.warn("the degrees of freedom are <= 0: the correction is no less than the count");
    Ok(Term::of(0))
}

fn correlation(cx: &mut Context, call: &Call) -> Result<Value> {
    let covariances = covariance(cx, call)?;
    let matrix = Term::of(&covariances);
    if covariances.rank() == 0 {
        return matrix.and(op!(div), &matrix).value(cx);
    }
    let spreads = matrix.then(op!(diagonal)).then(op!(real)).then(op!(sqrt));
    let scaled = matrix / spreads.with(op!(unsqueeze), args![1]) / spreads;
    // Rounding may have left the range.
    let limited = |part| scaled.then(part).with(op!(clamp), args![-1, 1]);
    if covariances.dtype().is_complex() {
        limited(op!(real)).and(op!(complex), limited(op!(imag))).value(cx)
    } else {
        limited(op!(real)).value(cx)
    }
}
