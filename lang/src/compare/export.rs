//! A [`Case`] as a script: a `.tsr` test, or plain Python for a bug report.

use tsr_engine::{
    Aspect, Case, Column, DType, Device, Layout, Notation, Outcome, Scalar, Tensor, Tuple, Value,
};

use crate::value::float_repr;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Tsr,
    Python,
}

/// The script fails for as long as the two sides differ. `first` is what the first side gave.
pub(crate) fn script(case: &Case, first: &Outcome, dialect: Dialect) -> Option<String> {
    let mut inputs: Vec<&Tensor> = Vec::new();
    let args = case.args();
    let values = args.positional.iter().chain(args.keywords.iter().map(|(_, value)| value));
    for value in values {
        value.each_tensor(&mut |tensor| inputs.push(tensor));
    }
    let writer = Writer { case, inputs, dialect };
    let lines = match dialect {
        Dialect::Tsr => writer.test(),
        Dialect::Python => writer.report(first)?,
    };
    Some(lines.join("\n") + "\n")
}

struct Writer<'a> {
    case: &'a Case,
    inputs: Vec<&'a Tensor>,
    dialect: Dialect,
}

impl Writer<'_> {
    fn test(&self) -> Vec<String> {
        let Case { columns: [first, second], tolerance, .. } = self.case;
        let (rtol, atol) = (float_repr(tolerance.rtol), float_repr(tolerance.atol));
        let mut lines = self.definitions("", "");
        if !self.case.is_about_layout {
            let call = self.call("");
            let columns = format!("\"{first}\", \"{second}\"");
            lines.push(format!(
                "c = tsr.compare(lambda: {call}, {columns}, rtol={rtol}, atol={atol})"
            ));
            lines.push("assert c.agree is not False, c".to_owned());
            return lines;
        }
        lines.insert(0, format!("%device {second}"));
        lines.extend(self.against_contiguous());
        lines
    }

    /// Nothing if plain PyTorch cannot show the first side, and that gave no tensor to write down.
    fn report(&self, first: &Outcome) -> Option<Vec<String>> {
        let [ours, theirs] = self.case.columns.each_ref().map(pytorch_device);
        let mut lines = vec!["import torch".to_owned()];
        lines.extend(
            [&ours, &theirs].iter().any(|it| *it == "xla").then(|| "import torch_xla".to_owned()),
        );
        if !self.case.is_about_layout && ours != theirs {
            lines.push("def run(device):".to_owned());
            lines.extend(self.definitions("    ", "device"));
            lines.push(format!("    return {}", self.call("")));
            lines.push(self.check(&format!("run(\"{theirs}\")"), &format!("run(\"{ours}\")")));
            return Some(lines);
        }
        let device = if theirs == "cpu" { String::new() } else { format!("\"{theirs}\"") };
        lines.extend(self.definitions("", &device));
        match first {
            _ if self.case.is_about_layout => lines.extend(self.against_contiguous()),
            Outcome::Value(value) if self.case.aspect != Aspect::Outcome => {
                let expected = literal(value, self.dialect, &mut |tensor| definition(tensor, ""));
                lines.push(format!("expected = {expected}  # from {}", self.case.columns[0]));
                lines.push(self.check(&self.call(""), "expected"));
            }
            Outcome::Value(_) => {
                lines.push(format!("{}  # works on {}", self.call(""), self.case.columns[0]))
            }
            _ => return None,
        }
        Some(lines)
    }

    fn against_contiguous(&self) -> [String; 2] {
        let expected = self.call(".clone(memory_format=torch.contiguous_format)");
        [format!("expected = {expected}"), self.check(&self.call(""), "expected")]
    }

    fn check(&self, actual: &str, expected: &str) -> String {
        let tolerance = self.case.tolerance;
        let (rtol, atol) = (float_repr(tolerance.rtol), float_repr(tolerance.atol));
        let strides = if self.case.aspect == Aspect::Layout { ", check_stride=True" } else { "" };
        format!(
            "torch.testing.assert_close({actual}, {expected}, rtol={rtol}, atol={atol}, \
             equal_nan=True, check_device=False{strides})"
        )
    }

    fn name(&self, nth: usize) -> String {
        match (self.inputs.len(), ["x", "y", "z"].get(nth)) {
            (..=3, Some(name)) => (*name).to_owned(),
            _ => format!("x{nth}"),
        }
    }

    /// An input that shares its storage with an earlier one is a view of that.
    fn definitions(&self, indent: &str, device: &str) -> Vec<String> {
        let define = |(nth, input): (usize, &&Tensor)| {
            let shared =
                self.inputs[..nth].iter().position(|it| it.storage().reads_same(&input.storage()));
            let value = match shared {
                Some(earlier) => self.name(earlier) + &strided(&input.storage_layout()),
                None => definition(input, device),
            };
            format!("{indent}{} = {value}", self.name(nth))
        };
        self.inputs.iter().enumerate().map(define).collect()
    }

    /// `suffix` follows the name of each tensor.
    fn call(&self, suffix: &str) -> String {
        let args = self.case.args();
        let path = self.case.op().path();
        let mut count = 0..;
        let mut name = |_: &Tensor| self.name(count.next().unwrap_or_default()) + suffix;
        let mut parts = Vec::from_iter(
            args.positional.iter().map(|value| literal(value, self.dialect, &mut name)),
        );
        let keywords = args.keywords.iter().filter(|(_, value)| !matches!(value, Value::Device(_)));
        parts.extend(
            keywords
                .map(|(key, value)| format!("{key}={}", literal(value, self.dialect, &mut name))),
        );
        let notation = self.case.op().notation();
        match (path.strip_prefix("torch.Tensor."), &parts[..]) {
            (_, [tensor, index]) if notation == Notation::Subscript => format!("{tensor}[{index}]"),
            (_, [tensor, index, value]) if notation == Notation::Assignment => {
                format!("(lambda t: t.__setitem__({index}, {value}) is None and t)({tensor})")
            }
            (Some(property), [tensor]) if self.case.op().is_property() => {
                format!("{tensor}.{property}")
            }
            (Some(method), [tensor, rest @ ..]) => {
                format!("{tensor}.{method}({})", rest.join(", "))
            }
            _ => format!("{path}({})", parts.join(", ")),
        }
    }
}

/// `tensor` gives the code for each tensor within.
pub(super) fn literal(
    value: &Value,
    dialect: Dialect,
    tensor: &mut dyn FnMut(&Tensor) -> String,
) -> String {
    let mut all =
        |items: &[Value]| Vec::from_iter(items.iter().map(|item| literal(item, dialect, tensor)));
    match value {
        Value::Tensor(own) => tensor(own),
        Value::Scalar(scalar) => number(*scalar, DType::Float64),
        Value::DType(dtype) => format!("torch.{dtype}"),
        Value::MemoryFormat(format) => format!("torch.{}", format.name()),
        Value::Device(device) if dialect == Dialect::Tsr => format!("\"{device}\""),
        Value::Device(device) => format!("\"{}\"", device.plain()),
        Value::Str(text) => serde_json::Value::from(text.as_str()).to_string(),
        Value::List(items) => format!("[{}]", all(items).join(", ")),
        Value::Slice(parts) => format!("slice({})", all(&parts[..]).join(", ")),
        Value::Ellipsis => "...".to_owned(),
        other => other.items().map_or("None".to_owned(), |items| Tuple(&all(&items)).to_string()),
    }
}

/// What PyTorch calls the device of a column.
fn pytorch_device(column: &Column) -> String {
    let device: Device = column.device();
    if device.is_cuda() || device.kind() == "tensorrt" { "cuda" } else { device.kind() }.to_owned()
}

fn number(value: Scalar, dtype: DType) -> String {
    let real = |part: f64| {
        if part.is_finite() {
            crate::show::number(part.into(), Some(dtype))
        } else {
            format!("float(\"{}\")", float_repr(part))
        }
    };
    match value {
        Scalar::Float(float) => real(float),
        Scalar::Complex(complex) => format!("complex({}, {})", real(complex.re), real(complex.im)),
        other => crate::show::number(other, None),
    }
}

pub(super) fn strided(Layout { shape, strides, offset }: &Layout) -> String {
    let offset = if *offset > 0 { format!(", {offset}") } else { String::new() };
    format!(".as_strided({}, {}{offset})", Tuple(shape), Tuple(strides))
}

/// Writes code that builds the tensor's whole storage, and then its view.
pub(super) fn definition(tensor: &Tensor, device: &str) -> String {
    let storage = tensor.storage();
    let layout = tensor.storage_layout();
    let dtype = tensor.dtype();
    let cells = Vec::from_iter((0..storage.numel()).map(|cell| storage.get(cell)));
    let len = cells.len();
    let device = if device.is_empty() { String::new() } else { format!(", device={device}") };
    let is_ramp = (0..).zip(&cells).all(|(cell, value)| Scalar::Int(cell).cast(dtype) == *value);
    let flat = match &cells[..] {
        [first, rest @ ..] if rest.iter().all(|other| other == first) => {
            format!("torch.full(({len},), {}, dtype=torch.{dtype}{device})", number(*first, dtype))
        }
        _ if is_ramp => format!("torch.arange({len}{device}).to(torch.{dtype})"),
        _ => {
            let values = Vec::from_iter(cells.iter().map(|&value| number(value, dtype)));
            format!("torch.tensor([{}], dtype=torch.{dtype}{device})", values.join(", "))
        }
    };
    match layout.shape.len() {
        _ if layout != Layout::contiguous(&layout.shape) || layout.numel() != len => {
            flat + &strided(&layout)
        }
        1 => flat,
        _ => format!("{flat}.view({})", Tuple(&layout.shape)),
    }
}
