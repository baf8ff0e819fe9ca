//! `torch.testing`.

use tsr_engine::{DType, Difference, MarkKind, Scalar, Tensor, Tolerance, Tuple, op};

use crate::error::{Error, Result, exception, raise};
use crate::eval::Interpreter;
use crate::show;
use crate::value::{Arguments, Bound, Module, Native, Value, float_repr};

pub(super) static TESTING: Module = Module {
    functions: &[Native::new(
        "assert_close",
        "actual, expected, *, allow_subclasses=True, rtol=None, atol=None, equal_nan=False, \
         check_device=True, check_dtype=True, check_layout=True, check_stride=False, msg=None",
        assert_close,
    )
    .help("Fails unless |actual - expected| <= atol + rtol * |expected| everywhere.")],
    ..Module::new("torch.testing", "Checks for tests.")
};

fn default_tolerance(dtype: DType) -> Tolerance {
    let (rtol, atol) = match dtype.to_real() {
        DType::Float16 => (1e-3, 1e-5),
        DType::BFloat16 => (1.6e-2, 1e-5),
        DType::Float32 => (1.3e-6, 1e-5),
        DType::Float64 => (1e-7, 1e-7),
        _ => (0.0, 0.0),
    };
    Tolerance { rtol, atol }
}

fn assert_close(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let tolerance = match (args.some("rtol"), args.some("atol")) {
        (Some(rtol), Some(atol)) => {
            Some(Tolerance { rtol: this.float(rtol)?, atol: this.float(atol)? })
        }
        (None, None) => None,
        _ => raise!(ValueError, "give both rtol and atol, or neither"),
    };
    let mut flag = |name| this.truth(&args[name]);
    let check = Check {
        tolerance,
        subclasses: flag("allow_subclasses")?,
        equal_nan: flag("equal_nan")?,
        device: flag("check_device")?,
        dtype: flag("check_dtype")?,
        stride: flag("check_stride")?,
    };
    let Err(error) = check.values(this, &args["actual"], &args["expected"], "") else {
        return Ok(Value::None);
    };
    let failed = error.as_exception().filter(|raised| raised.class == "AssertionError");
    let message = match failed.zip(args.some("msg")) {
        Some((raised, reword)) if this.is_callable(reword) => {
            this.call(reword, raised.args.clone())?
        }
        Some((_, message)) => message.clone(),
        None => return Err(error),
    };
    Err(Error::raising("AssertionError", vec![message]).with_details(error.0.details))
}

struct Check {
    tolerance: Option<Tolerance>,
    subclasses: bool,
    equal_nan: bool,
    device: bool,
    dtype: bool,
    stride: bool,
}

impl Check {
    /// `path` leads from the arguments to these items of them.
    fn values(
        &self,
        this: &mut Interpreter,
        actual: &Value,
        expected: &Value,
        path: &str,
    ) -> Result<()> {
        let within = if path.is_empty() { String::new() } else { format!("at {path}, ") };
        let pairs: Vec<(Value, Value, Value)> = match (actual, expected) {
            (Value::None, Value::None) => Vec::new(),
            (Value::Dict(ours), Value::Dict(theirs)) => {
                let pair = |(key, value): &(Value, Value)| {
                    Some((key.clone(), value.clone(), theirs.borrow().get(key).ok()??))
                };
                let pairs: Option<Vec<_>> = ours.borrow().entries().map(pair).collect();
                let pairs = pairs.filter(|pairs| pairs.len() == theirs.borrow().len());
                pairs.ok_or_else(|| exception!(AssertionError, "{within}the keys differ"))?
            }
            _ if let (Some(ours), Some(theirs)) = (actual.items(), expected.items()) => {
                let (len, wanted) = (ours.len(), theirs.len());
                if len != wanted {
                    raise!(AssertionError, "{within}the length is {len} instead of {wanted}");
                }
                ours.into_iter()
                    .zip(theirs)
                    .enumerate()
                    .map(|(nth, (a, b))| (nth.into(), a, b))
                    .collect()
            }
            _ => return self.leaves(this, actual, expected, &within),
        };
        pairs.iter().try_for_each(|(key, actual, expected)| {
            let path = format!("{path}[{}]", this.repr(key)?);
            this.nested(|this| self.values(this, actual, expected, &path))
        })
    }

    fn leaves(
        &self,
        this: &mut Interpreter,
        actual: &Value,
        expected: &Value,
        within: &str,
    ) -> Result<()> {
        let is_number = |value: &Value| value.as_complex().is_some();
        let is_bool = |value: &Value| matches!(value, Value::Bool(_));
        let are_related = self.subclasses || actual.class() == expected.class();
        let (a, b) = match (actual, expected) {
            (Value::Tensor(_), Value::Tensor(_)) if are_related => {
                (this.tensor(actual)?, this.tensor(expected)?)
            }
            _ if is_number(actual)
                && is_number(expected)
                && is_bool(actual) == is_bool(expected) =>
            {
                (as_tensor(this, actual)?, as_tensor(this, expected)?)
            }
            _ => raise!(
                TypeError,
                "{within}{} cannot be compared with {}",
                actual.class(),
                expected.class()
            ),
        };
        a.check_visit()?;
        let (ours, theirs) = (default_tolerance(a.dtype()), default_tolerance(b.dtype()));
        let tolerance =
            self.tolerance.unwrap_or(if ours.rtol < theirs.rtol { theirs } else { ours });
        let Some(problem) = self.metadata(&a, &b).or_else(|| self.elements(&a, &b, tolerance))
        else {
            return Ok(());
        };
        let difference = Difference::between(&b, &a, tolerance);
        let details =
            show::pair([("expected", &b), ("actual", &a)], difference.as_ref(), tolerance);
        Err(exception!(AssertionError, "{within}{problem}").with_details(details))
    }

    fn metadata(&self, a: &Tensor, b: &Tensor) -> Option<String> {
        let facts = |tensor: &Tensor| {
            [
                (true, "shape", Tuple(&tensor.shape()).to_string()),
                (self.stride, "stride", Tuple(&tensor.layout().strides).to_string()),
                (self.device, "device", tensor.device().to_string()),
                (self.dtype, "dtype", tensor.dtype().to_string()),
            ]
        };
        let mut pairs = facts(a).into_iter().zip(facts(b));
        let ((_, what, ours), (.., theirs)) =
            pairs.find(|(ours, theirs)| ours.0 && ours != theirs)?;
        Some(format!("the {what} is {ours} instead of {theirs}"))
    }

    fn elements(
        &self,
        a: &Tensor,
        b: &Tensor,
        Tolerance { rtol, atol }: Tolerance,
    ) -> Option<String> {
        // tsr's garbage is the same in every tensor, and must not pass for equal on that account.
        let marks = [a, b].into_iter().flat_map(Tensor::mark_counts);
        let garbage =
            marks.filter(|(mark, _)| mark.kind == MarkKind::Garbage).map(|(_, count)| count).max();
        if let Some(count) = garbage {
            let elements = show::count(count, "element");
            return Some(format!("nobody wrote {elements}; tsr.assert_same leaves those out"));
        }
        let is_close = |&(x, y): &(Scalar, Scalar)| match (x.to_complex(), y.to_complex()) {
            (p, q) if p.is_nan() || q.is_nan() => self.equal_nan && p.is_nan() && q.is_nan(),
            (_, q) => {
                Tolerance { rtol: 0.0, atol: atol + rtol * q.norm().min(f64::MAX) }.accepts(x, y)
            }
        };
        let apart = a.values().zip(b.values()).filter(|pair| !is_close(pair)).count();
        let all = show::count(a.numel(), "element");
        let rtol = float_repr(rtol);
        let atol = float_repr(atol);
        let verb = if apart == 1 { "is" } else { "are" };
        (apart > 0)
            .then(|| format!("{apart} of {all} {verb} not close, with rtol={rtol} and atol={atol}"))
    }
}

/// Uses the dtype that holds the Python number exactly.
fn as_tensor(this: &mut Interpreter, number: &Value) -> Result<Tensor> {
    let keywords = vec![
        ("dtype".to_owned(), Value::Class(number.class())),
        ("device".to_owned(), "cpu".into()),
    ];
    this.op(op!(tensor), Arguments { positional: vec![number.clone()], keywords })?
        .tensor()
        .cloned()
}
