//! The call behind a watched program's finding, as scripts.

use std::path::Path;

use tsr_engine::watch::Specimen;
use tsr_engine::{Context, DType, FindingKind, Layout, Tensor, Tuple, Value};
use tsr_files::{DictClass, Format, Item};

use super::export::{Dialect, definition, literal, strided};

/// What a script is to show.
pub enum Claim<'a> {
    /// The engine has a finding of this kind.
    Finding(FindingKind),
    /// A real kernel gives another result on contiguous copies.
    WrongInLayout,
    /// The `result` of a real kernel fails this line of Python.
    WrongValue(&'a str),
    /// The model of this column raises, or gives another result.
    Device(&'a str),
}

/// A test for `tsr test`. It fails for as long as the claim holds.
pub fn test(specimen: &Specimen, claim: &Claim) -> String {
    let writer = Writer::of(specimen);
    let (call, mut lines) = (writer.call(""), writer.definitions("", "torch.empty(())"));
    let compared = |columns: &str| {
        [
            format!("c = tsr.compare(lambda: {call}, {columns}, rtol=0.001)"),
            "assert c.agree is not False, c".to_owned(),
        ]
    };
    match claim {
        Claim::Finding(_) => {
            lines.extend([format!("result = {call}"), "assert not tsr.findings()".to_owned()]);
        }
        Claim::WrongInLayout => {
            lines.insert(0, "%device torch:cpu".to_owned());
            lines.extend(writer.against(CONTIGUOUS, ""));
        }
        Claim::WrongValue(_) => lines.extend(compared("\"cpu\", \"torch:cpu\"")),
        Claim::Device(column) => lines.extend(compared(&format!("\"cpu\", \"{column}\""))),
    }
    lines.join("\n") + "\n"
}

/// Plain Python for a bug report. It fails for as long as the claim holds. `preamble` defines
/// whatever the op needs.
pub fn report(specimen: &Specimen, claim: &Claim, preamble: &str) -> String {
    let writer = Writer::of(specimen);
    let mut lines =
        Vec::from_iter(["import torch"].into_iter().chain(preamble.lines()).map(str::to_owned));
    let twice = |parameter: &str, device: &str, arguments: [&str; 2]| {
        let body = writer
            .definitions(device, parameter)
            .into_iter()
            .chain([format!("return {}", writer.call(""))]);
        let mut lines = vec![format!("def run({parameter}):")];
        lines.extend(body.map(|line| format!("    {line}")));
        let [a, b] = arguments;
        lines.push(format!("torch.testing.assert_close(run({a}), run({b}), check_device=False)"));
        lines
    };
    match claim {
        Claim::Finding(FindingKind::UninitRead) => lines.extend(twice("garbage", "", ["0", "1"])),
        Claim::Device(column) => {
            let device = format!("\"{}\"", column.split('[').next().unwrap_or(column));
            lines.extend(twice("device", "device", [&device, "\"cpu\""]));
        }
        _ => lines.extend(writer.definitions("", "0")),
    }
    lines.extend(match claim {
        Claim::Finding(FindingKind::NonFinite) => vec![
            format!("result = {}", writer.call("")),
            "assert (result[0] if type(result) is tuple else result).isfinite().all(), result"
                .to_owned(),
        ],
        Claim::Finding(FindingKind::ResizedOut) => {
            vec![
                "shape = out.shape".to_owned(),
                writer.call(""),
                "assert out.shape == shape, out.shape".to_owned(),
            ]
        }
        Claim::Finding(FindingKind::Overlap) | Claim::WrongInLayout => {
            writer.against(CONTIGUOUS, "").into()
        }
        // A cast to an integer drops the fraction by right.
        Claim::Finding(FindingKind::LossyCast) => {
            writer.against(WIDE, ", check_dtype=False, rtol=0, atol=0.99").into()
        }
        Claim::WrongValue(check) => {
            vec![format!("result = {}", writer.call("")), (*check).to_owned()]
        }
        Claim::Finding(FindingKind::Precision) => {
            writer.against(WIDE, ", check_dtype=False, rtol=1e-5, atol=0").into()
        }
        _ => Vec::new(),
    });
    lines.join("\n") + "\n"
}

/// Saves the operands in `file`. Gives a script that binds them to the names of their parameters,
/// and the call itself.
pub fn hand_off(specimen: &Specimen, file: &Path) -> Result<(String, String), tsr_files::Error> {
    let (writer, mut saved) = (Writer::of(specimen), Vec::new());
    let mut lines = vec![format!(
        "_saved = torch.load({})",
        literal(&(&*file.to_string_lossy()).into(), Dialect::Tsr, &mut |_| String::new())
    )];
    for (nth, (name, tensor)) in writer.operands.iter().enumerate() {
        let layout = tensor.storage_layout();
        if let Some(earlier) = writer.sharer(nth) {
            lines.push(format!("{name} = _{earlier}{}", strided(&layout)));
            continue;
        }
        let cells = Layout::contiguous(&[tensor.storage().numel()]);
        let cells = Tensor::from_storage(tensor.storage(), cells, tensor.device())?;
        lines.push(format!("_{name} = _saved[\"{name}\"]"));
        if cells.storage().has_marks() {
            let (size, dtype) = (cells.numel(), cells.dtype());
            let unwritten = format!("torch.empty({size}, dtype=torch.{dtype})");
            lines.push(format!(
                "_{name} = torch.where(_saved[\"{name} unwritten\"], {unwritten}, _{name})"
            ));
            saved.push((format!("{name} unwritten"), cells.uninitialized()?));
        }
        let bytes = cells.storage().to_bytes()?;
        let sound = tsr_engine::Storage::from_bytes(cells.dtype(), &bytes)?;
        saved.push((
            name.clone(),
            Tensor::from_storage(sound, cells.storage_layout(), cells.device())?,
        ));
        lines.push(format!("{name} = _{name}{}", strided(&layout)));
    }
    let entry = |(name, tensor): (String, Tensor)| {
        (Item::Leaf(Value::Str(name)), Item::Leaf(tensor.into()))
    };
    let item = Item::Dict(saved.into_iter().map(entry).collect(), DictClass::Plain);
    tsr_files::save(&mut Context::new(), &item, file, Format::Torch)?;
    Ok((lines.join("\n") + "\n", writer.call("")))
}

const CONTIGUOUS: &str = ".clone(memory_format=torch.contiguous_format)";
/// It applies to floats alone, and to the dtype that the call asks for.
const WIDE: &str = ".double()";

struct Writer<'a> {
    specimen: &'a Specimen,
    /// Each with the name of its parameter.
    operands: Vec<(String, &'a Tensor)>,
}

impl<'a> Writer<'a> {
    fn of(specimen: &'a Specimen) -> Self {
        let mut operands = Vec::new();
        for (parameter, value) in &specimen.args.keywords {
            let name = if parameter == "self" { "input" } else { parameter };
            let mut numbers = 0..;
            value.each_tensor(&mut |tensor| {
                let number = numbers.next().filter(|_| value.as_tensor().is_none());
                operands.push((number.map_or(name.to_owned(), |it| format!("{name}{it}")), tensor));
            });
        }
        Self { specimen, operands }
    }

    /// The first operand on the storage of the `nth`, unless that is the `nth` itself.
    fn sharer(&self, nth: usize) -> Option<&str> {
        let storage = self.operands[nth].1.storage();
        let earlier = self.operands[..nth].iter().find(|(_, it)| it.storage().reads_same(&storage));
        earlier.map(|(name, _)| name.as_str())
    }

    /// `garbage` is the code for what an unwritten cell holds.
    fn definitions(&self, device: &str, garbage: &str) -> Vec<String> {
        let mut lines = Vec::new();
        for (nth, (name, tensor)) in self.operands.iter().enumerate() {
            let (storage, layout) = (tensor.storage(), tensor.storage_layout());
            if let Some(earlier) = self.sharer(nth) {
                let (shape, strides) = (Tuple(&layout.shape), Tuple(&layout.strides));
                lines.push(format!(
                    "{name} = {earlier}.as_strided({shape}, {strides}, {})",
                    layout.offset
                ));
                continue;
            }
            lines.push(format!("{name} = {}", definition(tensor, device)));
            let unwritten =
                Vec::from_iter((0..storage.numel()).filter(|&it| storage.mark(it).is_some()));
            if !unwritten.is_empty() {
                let cells = format!("{name}.as_strided(({},), (1,), 0)", storage.numel());
                let dtype = tensor.dtype();
                lines.push(format!(
                    "{cells}[{unwritten:?}] = torch.as_tensor({garbage}).to(torch.{dtype})"
                ));
            }
        }
        lines
    }

    /// `suffix` follows the name of each tensor.
    fn call(&self, suffix: &str) -> String {
        let mut operands = self.operands.iter();
        let mut name = |tensor: &Tensor| {
            let applies = suffix != WIDE || tensor.dtype().is_float();
            let name = operands.next().map_or("", |(name, _)| name);
            format!("{name}{}", if applies { suffix } else { "" })
        };
        let argument = |(nth, (parameter, value)): (usize, &(String, Value))| {
            let wide = Value::DType(DType::Float64);
            let value =
                if suffix == WIDE && matches!(value, Value::DType(_)) { &wide } else { value };
            let code = literal(value, Dialect::Python, &mut name);
            if nth == 0 { code } else { format!("{parameter}={code}") }
        };
        let arguments =
            Vec::from_iter(self.specimen.args.keywords.iter().enumerate().map(argument));
        format!("torch.ops.{}({})", self.specimen.op, arguments.join(", "))
    }

    fn against(&self, suffix: &str, options: &str) -> [String; 2] {
        let check = format!("torch.testing.assert_close({}, expected{options})", self.call(""));
        [format!("expected = {}", self.call(suffix)), check]
    }
}
