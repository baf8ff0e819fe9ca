//! Of arithmetic, and of the functions of one element.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, PI};

use crate::args;
use crate::autograd::Backward;
use crate::op::term::Term;

/// The operand of a binary op whose gradient is wanted, and then the other.
fn sides(d: &Backward) -> [Term; 2] {
    [d.tensor(d.wrt), d.tensor(if d.wrt == "input" { "other" } else { "input" })]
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
    -d.grad() * Term::pending("div", operands, args![; rounding_mode = rounding])
}

pub(in crate::ops) fn pow(d: &Backward) -> Term {
    match (d.wrt, d.call().optional::<f64>("exponent")) {
        ("input", Some(0.0)) => d.zero(),
        ("input", Some(power)) => d.grad() * (d.input().and("pow", power - 1.0) * power),
        ("input", None) => {
            let power = d.arg("exponent");
            let slope = &power * d.input().and("pow", &power - 1.0);
            power.and("eq", 0).select(0.0, d.grad() * slope)
        }
        _ => {
            let base = d.input().to(d.dtype());
            let is_flat = base.and("eq", 0) * d.arg("exponent").and("ge", 0);
            d.grad() * is_flat.select(0.0, d.result() * base.then("log"))
        }
    }
}

/// `loses` names the comparison by which an operand is not the result. A tie is shared.
pub(in crate::ops) fn extreme(d: &Backward, loses: &'static str) -> Term {
    let [own, other] = sides(d);
    let share = own.and("eq", &other).select(d.grad() / 2.0, d.grad());
    own.and(loses, other).select(0.0, share)
}

/// As [`extreme`], but NaN loses, and the input takes a tie.
pub(in crate::ops) fn extreme_number(d: &Backward, wins: &'static str) -> Term {
    let other = d.arg("other");
    let is_input = d.input().and(wins, &other) + other.then("isnan");
    chosen(d, &is_input)
}

fn chosen(d: &Backward, is_input: &Term) -> Term {
    match d.wrt {
        "input" => is_input.select(d.grad(), 0.0),
        _ => is_input.select(0.0, d.grad()),
    }
}

pub(in crate::ops) fn select(d: &Backward) -> Term {
    chosen(d, &d.arg("condition"))
}

pub(in crate::ops) fn masked_fill(d: &Backward) -> Term {
    match d.wrt {
        "input" => d.arg("mask").select(0.0, d.grad()),
        _ => d.arg("mask").select(d.grad(), 0.0),
    }
}

pub(in crate::ops) fn clamp(d: &Backward) -> Term {
    let input = d.input();
    let [low, high] = ["min", "max"].map(|name| d.optional(name));
    let compared =
        |relation, bound: &Option<Term>| bound.as_ref().map(|it| input.and(relation, it));
    let mask = match (d.wrt, &low, &high) {
        ("input", ..) => [compared("ge", &low), compared("le", &high)],
        ("min", Some(least), _) => [compared("lt", &low), high.map(|most| least.and("lt", most))],
        (_, Some(least), Some(most)) => [Some(input.and("gt", most) + most.and("lt", least)), None],
        _ => [compared("gt", &high), None],
    };
    let mask = mask.into_iter().flatten().reduce(|a, b| a * b);
    mask.map_or(d.grad(), |mask| mask.select(d.grad(), 0.0))
}

pub(in crate::ops) fn atan2(d: &Backward) -> Term {
    let [own, other] = sides(d);
    let square = own.squared() + other.squared();
    let scale = square.and("eq", 0).select(0.0, square.then("reciprocal"));
    d.grad() * if d.wrt == "input" { other } else { -other } * scale
}

pub(in crate::ops) fn copysign(d: &Backward) -> Term {
    if d.wrt != "input" {
        return d.zero();
    }
    d.grad() * d.input().and("eq", 0).select(0.0, d.result() / d.input())
}

pub(in crate::ops) fn next_after(d: &Backward) -> Term {
    match d.wrt {
        "input" => d.input().and("ne", d.arg("other")).select(d.grad(), 0.0),
        _ => d.zero(),
    }
}

pub(in crate::ops) fn xlogy(d: &Backward) -> Term {
    let (x, y) = (d.input(), d.tensor("other"));
    match d.wrt {
        "input" => (x.and("eq", 0) * y.and("le", 0)).select(0.0, d.grad().and("xlogy", y)),
        _ => d.grad() * x / y,
    }
}

/// `power` is the op that raises the base.
pub(in crate::ops) fn log_add_exp(d: &Backward, power: &'static str) -> Term {
    let [own, other] = sides(d);
    d.grad() / ((other - own).then(power) + 1.0)
}

pub(in crate::ops) fn ldexp(d: &Backward) -> Term {
    match d.wrt {
        "input" => d.grad() * d.arg("other").to(d.dtype()).then("exp2"),
        _ => d.grad() * d.result() * LN_2,
    }
}

pub(in crate::ops) fn addcmul(d: &Backward) -> Term {
    match d.wrt {
        "input" => d.grad(),
        "tensor1" => d.grad() * d.arg("tensor2").times(d.factor("value")),
        _ => d.grad() * d.arg("tensor1").times(d.factor("value")),
    }
}

pub(in crate::ops) fn addcdiv(d: &Backward) -> Term {
    let scale = d.factor("value");
    match d.wrt {
        "input" => d.grad(),
        "tensor1" => d.grad() * d.arg("tensor2").then("reciprocal").times(scale),
        _ => -d.grad() * (d.arg("tensor1").times(scale) / d.arg("tensor2").squared()),
    }
}

pub(in crate::ops) fn lerp(d: &Backward) -> Term {
    d.grad()
        * match (d.wrt, d.call().optional::<f64>("weight")) {
            ("input", Some(weight)) => Term::of(1.0 - weight),
            ("input", None) => 1.0 - d.arg("weight"),
            ("end", _) => d.arg("weight"),
            _ => d.arg("end") - d.input(),
        }
}

pub(in crate::ops) fn asin(d: &Backward) -> Term {
    d.grad() * (1.0 - d.input().squared()).then("rsqrt")
}

pub(in crate::ops) fn erf(d: &Backward) -> Term {
    (-d.input().squared()).then("exp") * FRAC_2_SQRT_PI * d.grad()
}

pub(in crate::ops) fn sinc(d: &Backward) -> Term {
    let (input, angle) = (d.input(), d.input() * PI);
    let slope = (&angle * angle.then("cos") - angle.then("sin")) / (&input * angle);
    input.and("eq", 0).select(0.0, d.grad() * slope)
}

pub(in crate::ops) fn logit(d: &Backward) -> Term {
    let (input, eps) = (d.input(), d.call().optional::<f64>("eps").filter(|&eps| eps >= 0.0));
    let (margin, beyond) = eps.map_or((0.0, f64::NAN), |eps| (eps, 0.0));
    let is_outside = input.and("lt", margin) + input.and("gt", 1.0 - margin);
    is_outside.select(beyond, d.grad() / (&input * (1.0 - &input)))
}

/// PyTorch bounds the divisor, so that the gradient is finite where the loss is.
pub(in crate::ops) fn binary_cross_entropy(d: &Backward, is_mean: bool) -> Term {
    let input = d.wide(d.input());
    let slope = match d.wrt {
        "input" => (&input - d.arg("target")) / (&input * (1.0 - &input)).and("clamp_min", 1e-12),
        "target" => -input.then("logit"),
        _ => return d.not_in_pytorch(),
    };
    let each = (d.grad() * slope).times(d.optional("weight"));
    if is_mean { each / d.layout.numel() as f64 } else { each }
}
