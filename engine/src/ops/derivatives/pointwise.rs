//! Of arithmetic, and of the functions of one element.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, PI};

use crate::autograd::Backward;
use crate::op::Call;
use crate::op::term::Term;
use crate::{Entry, Scalar, Tensor, args, op};

/// The operand whose gradient is wanted, and then the other: the input, or else `second`.
fn sides(d: &Backward, second: &'static str) -> [Term; 2] {
    [d.tensor(d.wrt), d.tensor(if d.wrt == "input" { second } else { "input" })]
}

fn is_complex(d: &Backward, name: &str) -> bool {
    d.call().optional(name).is_some_and(|tensor: &Tensor| tensor.dtype().is_complex())
}

pub(in crate::ops) fn add(d: &Backward) -> Term {
    if d.wrt == "input" { d.grad() } else { d.grad().times(d.factor("alpha")) }
}

pub(in crate::ops) fn sub(d: &Backward) -> Term {
    if d.wrt == "input" { d.grad() } else { -add(d) }
}

pub(in crate::ops) fn mul(d: &Backward) -> Term {
    d.grad() * d.arg(if d.wrt == "input" { "other" } else { "input" })
}

pub(in crate::ops) fn pow_saves(call: &Call, _: &str) -> &'static [&'static str] {
    if call.value("exponent").as_tensor().is_some() { &["result"] } else { &[] }
}

/// With a rounding mode the gradient is zero, but PyTorch saves what it would without.
pub(in crate::ops) fn div_saves(call: &Call, wrt: &str) -> &'static [&'static str] {
    match (call.optional::<&str>("rounding_mode"), wrt) {
        (None, _) => &[],
        (Some(_), "input") => &["other"],
        (Some(_), _) => &["input", "other"],
    }
}

pub(in crate::ops) fn div(d: &Backward) -> Term {
    if d.call().optional::<&str>("rounding_mode").is_some() {
        return d.zero();
    }
    let divisor = d.arg("other");
    match d.wrt {
        "input" => d.grad() / divisor,
        _ => -d.grad() * (d.input() / &divisor / divisor),
    }
}

pub(in crate::ops) fn remainder(d: &Backward, rounding: &str) -> Term {
    if d.wrt == "input" {
        return d.grad();
    }
    let operands = vec![d.input(), d.arg("other")];
    -d.grad() * Term::pending(op!(div), operands, args![; rounding_mode = rounding])
}

pub(in crate::ops) fn pow(d: &Backward) -> Term {
    match (d.wrt, d.call().optional::<Scalar>("exponent")) {
        ("input", Some(power)) if !power.is_nonzero() => d.zero(),
        ("input", Some(_)) => {
            let lowered = d.input().and(op!(pow), d.number("exponent", |power| power - 1.0));
            d.grad() * (lowered * d.number("exponent", |power| power))
        }
        ("input", None) => {
            let power = d.arg("exponent");
            let slope = &power * d.input().and(op!(pow), &power - 1.0);
            power.and(op!(eq), 0).select(0.0, d.grad() * slope)
        }
        _ => {
            let base = d.input().to(d.dtype());
            let power = d.arg("exponent");
            let is_at_least_zero = if is_complex(d, "exponent") {
                power.then(op!(isreal)) * power.then(op!(real)).and(op!(ge), 0)
            } else {
                power.and(op!(ge), 0)
            };
            let is_flat = base.and(op!(eq), 0) * is_at_least_zero;
            d.grad() * is_flat.select(0.0, d.result() * base.then(op!(log)))
        }
    }
}

/// `loses` names the comparison by which an operand is not the result. A tie is shared.
pub(in crate::ops) fn extreme(d: &Backward, loses: Entry) -> Term {
    contest(d, sides(d, "other"), loses)
}

fn contest(d: &Backward, [own, other]: [Term; 2], loses: Entry) -> Term {
    own.and(loses, &other).select(0.0, halved_where(d, own.and(op!(eq), other)))
}

fn halved_where(d: &Backward, is_tie: Term) -> Term {
    is_tie.select(d.grad() / 2.0, d.grad())
}

/// As [`extreme`], but NaN loses, unless it is the input and meets another.
pub(in crate::ops) fn extreme_number(d: &Backward, loses: Entry) -> Term {
    let [own, other] = sides(d, "other");
    let is_out = own.then(op!(isnan)).times((d.wrt == "input").then(|| other.and(op!(eq), &other)));
    is_out.select(0.0, extreme(d, loses))
}

pub(in crate::ops) fn select(d: &Backward) -> Term {
    match d.wrt {
        "input" => d.arg("condition").select(d.grad(), 0.0),
        _ => d.arg("condition").select(0.0, d.grad()),
    }
}

pub(in crate::ops) fn masked_fill(d: &Backward) -> Term {
    match d.wrt {
        "input" => d.arg("mask").select(0.0, d.grad()),
        _ => d.arg("mask").select(d.grad(), 0.0),
    }
}

/// At a bound that is a number the slope is 0. With one that is a tensor, a tie is shared.
pub(in crate::ops) fn clamp(d: &Backward) -> Term {
    match ["min", "max"].map(|name| d.call().value(name).as_tensor().is_some()) {
        [true, false] => contest(d, sides(d, "min"), op!(lt)),
        [false, true] => contest(d, sides(d, "max"), op!(gt)),
        [true, true] => clamp_by_tensors(d),
        [false, false] => {
            let [above, below] = [(op!(gt), "min"), (op!(lt), "max")].map(|(relation, bound)| {
                d.optional(bound).map(|bound| d.input().and(relation, bound))
            });
            let is_inside = above.into_iter().chain(below).reduce(|above, below| above * below);
            is_inside.map_or(d.grad(), |is_inside| is_inside.select(d.grad(), 0.0))
        }
    }
}

fn clamp_by_tensors(d: &Backward) -> Term {
    let [input, low, high] = ["input", "min", "max"].map(|name| d.arg(name));
    let (is_below, is_above) = (input.and(op!(lt), &low), input.and(op!(gt), &high));
    let [at_low, at_high] =
        [&low, &high].map(|bound| input.and(op!(eq), bound) * low.and(op!(lt), &high));
    let (is_chosen, is_tie) = match d.wrt {
        "input" => ((is_below + is_above).then(op!(logical_not)), at_low + at_high),
        "min" => (is_below * low.and(op!(le), high) + &at_low, at_low),
        _ => (is_above * low.and(op!(le), &high) + low.and(op!(gt), high) + &at_high, at_high),
    };
    is_chosen.select(halved_where(d, is_tie), 0.0)
}

pub(in crate::ops) fn atan2(d: &Backward) -> Term {
    let [own, other] = sides(d, "other");
    let square = own.squared() + other.squared();
    let scale = square.and(op!(eq), 0).select(0.0, square.then(op!(reciprocal)));
    d.grad() * if d.wrt == "input" { other } else { -other } * scale
}

pub(in crate::ops) fn copysign(d: &Backward) -> Term {
    if d.wrt != "input" {
        return d.zero();
    }
    d.grad() * d.input().and(op!(eq), 0).select(0.0, d.result() / d.input())
}

pub(in crate::ops) fn next_after(d: &Backward) -> Term {
    match d.wrt {
        "input" => d.input().and(op!(ne), d.arg("other")).select(d.grad(), 0.0),
        _ => d.zero(),
    }
}

pub(in crate::ops) fn xlogy(d: &Backward) -> Term {
    let (x, y) = (d.input(), d.tensor("other"));
    match d.wrt {
        "input" => (x.and(op!(eq), 0) * y.and(op!(le), 0)).select(0.0, d.grad().and(op!(xlogy), y)),
        _ => d.grad() * x / y,
    }
}

/// `power` is the op that raises the base.
pub(in crate::ops) fn log_add_exp(d: &Backward, power: Entry) -> Term {
    let [own, other] = sides(d, "other");
    d.grad() / ((other - own).then(power) + 1.0)
}

pub(in crate::ops) fn ldexp(d: &Backward) -> Term {
    match d.wrt {
        "input" => d.grad() * d.arg("other").to(d.dtype()).then(op!(exp2)),
        _ => d.grad() * d.result() * LN_2,
    }
}

pub(in crate::ops) fn addcmul(d: &Backward) -> Term {
    // An integer factor stays one, so its product with integers may wrap.
    let scale = d.factor("value").map(|_| d.arg("value"));
    match d.wrt {
        "input" => d.grad(),
        "tensor1" => d.grad() * d.arg("tensor2").times(scale),
        _ => d.grad() * d.arg("tensor1").times(scale),
    }
}

pub(in crate::ops) fn addcdiv(d: &Backward) -> Term {
    let scale = d.factor("value").map(|_| d.arg("value"));
    match d.wrt {
        "input" => d.grad(),
        // As in PyTorch, this fails for a divisor of integers.
        "tensor1" => {
            let divisor = d.arg("tensor2");
            d.grad() * divisor.and(op!(full_like), d.arg("value")).and(op!(div_), divisor)
        }
        _ => -d.grad() * (d.arg("tensor1").times(scale) / d.arg("tensor2").squared()),
    }
}

pub(in crate::ops) fn lerp(d: &Backward) -> Term {
    let slope = match (d.wrt, d.call().optional::<Scalar>("weight")) {
        ("input", Some(_)) => d.number("weight", |weight| 1.0 - weight),
        ("input", None) => 1.0 - d.arg("weight"),
        ("end", _) => d.arg("weight"),
        _ => d.arg("end") - d.input(),
    };
    d.grad() * slope
}

pub(in crate::ops) fn asin(d: &Backward) -> Term {
    d.grad() * (1.0 - d.input().squared()).then(op!(rsqrt))
}

pub(in crate::ops) fn acosh(d: &Backward) -> Term {
    let input = d.input();
    if !is_complex(d, "input") {
        return d.grad() * (input.squared() - 1.0).then(op!(rsqrt));
    }
    // The root of the product has the other sign in the left half of the plane.
    d.grad() * ((&input + 1.0).then(op!(rsqrt)) * (input - 1.0).then(op!(rsqrt)))
}

/// Only the part of the gradient along the unit circle counts.
pub(in crate::ops) fn sgn(d: &Backward) -> Term {
    if !is_complex(d, "input") {
        return d.zero();
    }
    let size = d.input().then(op!(abs));
    let along = (d.grad() - d.result().squared() * d.grad().conj()) / (&size * 2.0);
    size.and(op!(eq), 0).select(0.0, along)
}

pub(in crate::ops) fn angle(d: &Backward) -> Term {
    if !is_complex(d, "input") {
        return d.zero();
    }
    let input = d.input();
    let turned = d.grad() * &input / input.then(op!(abs)).squared() * Term::i();
    input.and(op!(eq), 0).select(0.0, turned)
}

/// PyTorch takes the direction from the result, so the sign is wrong for a negative size.
pub(in crate::ops) fn polar(d: &Backward) -> Term {
    let direction = if d.wrt == "abs" { d.result().then(op!(sgn)) } else { d.result() * Term::i() };
    (d.grad().conj() * direction).then(op!(real))
}

pub(in crate::ops) fn erf(d: &Backward) -> Term {
    (-d.input().squared()).then(op!(exp)) * FRAC_2_SQRT_PI * d.grad()
}

pub(in crate::ops) fn sinc(d: &Backward) -> Term {
    let (input, angle) = (d.input(), d.input() * PI);
    // Near zero the divisor underflows before the input does.
    let divisor = &input * &input * PI;
    let slope = (&angle * angle.then(op!(cos)) - angle.then(op!(sin))) / &divisor;
    divisor.and(op!(eq), 0).select(0.0, d.grad() * slope)
}

pub(in crate::ops) fn polygamma(d: &Backward) -> Term {
    let next = d.call().get::<i64>("n").saturating_add(1);
    d.grad() * d.input().and(op!(method_polygamma), next)
}

pub(in crate::ops) fn logit(d: &Backward) -> Term {
    let (input, eps) = (d.input(), d.call().optional::<f64>("eps").filter(|&eps| eps >= 0.0));
    let (margin, beyond) = eps.map_or((0.0, f64::NAN), |eps| (eps, 0.0));
    let is_inside = input.and(op!(ge), margin) * input.and(op!(le), 1.0 - margin);
    is_inside.select(d.grad() / (&input * (1.0 - &input)).then(op!(abs)), beyond)
}

/// PyTorch bounds the divisor, so that the gradient is finite where the loss is.
pub(in crate::ops) fn binary_cross_entropy(d: &Backward, is_mean: bool) -> Term {
    let input = d.wide(d.input());
    let slope = match d.wrt {
        "input" => {
            (&input - d.arg("target")) / (&input * (1.0 - &input)).and(op!(clamp_min), 1e-12)
        }
        "target" => -input.then(op!(logit)),
        _ => return d.not_in_pytorch(),
    };
    let each = (d.grad() * slope).times(d.optional("weight"));
    if is_mean { each / d.layout.numel() as f64 } else { each }
}

/// In PyTorch's steps, each rounded to the input's dtype. It is NaN where `exp` overflows.
pub(in crate::ops) fn soft_margin_loss(d: &Backward, is_mean: bool) -> Term {
    let (target, dtype) = (d.arg("target"), d.dtype());
    let odds = (-target.clone() * d.input()).then(op!(exp));
    let scale = if is_mean { -1.0 / d.layout.numel() as f64 } else { -1.0 };
    // The number comes first, so that the CPU rounds it to a 16-bit dtype too.
    let scaled = Term::of(scale) * (target * &odds).to(dtype);
    (scaled / (odds + 1.0)).to(dtype) * d.grad()
}
