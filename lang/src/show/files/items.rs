//! How two items of one name differ.

use tsr_engine::{DType, Difference, Result, Scalar, Tensor, Tolerance, Tuple, Value};
use tsr_files::Item;

use super::{DiffOptions, briefly, written};
use crate::show::difference::number;

/// How many characters of two long texts are shown before the first that differs.
const CONTEXT: usize = 20;
/// An expanded view with more elements than this gets no relative error, which would take hours.
const MAX_REPEATED_ELEMENTS: usize = 1 << 30;

/// What differs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Only one file has the name.
    Missing,
    /// The shapes of two tensors.
    Shape,
    /// The elements of two tensors, and maybe their dtypes.
    Elements,
    /// The dtypes of two tensors with equal values.
    DType,
    /// Bytes that tsr does not interpret.
    Bytes,
    /// Two values, of which at most one is a tensor.
    Value,
    /// The containers and keys that lead to the name.
    Path,
    /// Whether a parameter is frozen.
    Frozen,
    /// Two tensors have too many elements to be compared, or none that is initialized in both.
    NotCompared,
}

impl Kind {
    /// Its name in a JSON report.
    pub fn name(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Shape => "shape",
            Self::Elements => "elements",
            Self::DType => "dtype",
            Self::Bytes => "bytes",
            Self::Value => "value",
            Self::Path => "path",
            Self::Frozen => "frozen",
            Self::NotCompared => "not compared",
        }
    }
}

/// Which elements, or bytes, differ.
pub struct Elements {
    /// How many differ.
    pub differing: usize,
    /// How many were compared.
    pub compared: usize,
    /// The place of the pair that lies furthest apart, or of the first bytes that differ.
    pub index: Vec<usize>,
    /// The distance of that pair.
    pub absolute_error: f64,
    /// The norm of the difference, as a fraction of the larger norm.
    pub relative_error: Option<f64>,
}

/// How the two items of one name differ.
pub struct ItemDifference {
    /// The name in the first file, if that has it.
    pub name: String,
    /// What differs.
    pub kind: Kind,
    /// What each file holds there, as text. For elements, that is the worst pair.
    pub sides: [Option<String>; 2],
    /// The dtypes of two tensors, if they differ.
    pub dtypes: Option<[DType; 2]>,
    /// It is there for elements and bytes.
    pub elements: Option<Elements>,
}

impl ItemDifference {
    pub(super) fn new(kind: Kind, sides: [String; 2]) -> Self {
        Self { name: String::new(), kind, sides: sides.map(Some), dtypes: None, elements: None }
    }

    /// How far apart the two are; infinite if their values cannot be compared.
    pub(super) fn gravity(&self) -> f64 {
        match self.kind {
            Kind::DType | Kind::Value | Kind::Path | Kind::Frozen => 0.0,
            _ => self.elements.as_ref().and_then(|it| it.relative_error).unwrap_or(f64::INFINITY),
        }
    }

    /// This also counts the uninitialized elements that it leaves out.
    pub(super) fn of(a: &Item, b: &Item, options: DiffOptions) -> Result<(Option<Self>, usize)> {
        a.fetch()?;
        b.fetch()?;
        let difference = match (a, b) {
            (Item::Leaf(Value::Tensor(a)), Item::Leaf(Value::Tensor(b))) => {
                return Ok(Self::of_tensors(a, b, options));
            }
            (Item::Bytes(a), Item::Bytes(b)) if a.numel() == b.numel() => {
                Self::of_bytes(&a.storage().to_bytes()?, &b.storage().to_bytes()?)
            }
            (Item::Leaf(Value::Str(a)), Item::Leaf(Value::Str(b))) => Self::of_texts(a, b),
            (Item::Leaf(Value::Scalar(x)), Item::Leaf(Value::Scalar(y)))
                if are_near(*x, *y, options.tolerance) =>
            {
                None
            }
            _ => (written(a) != written(b)).then(|| Self::new(Kind::Value, [a, b].map(briefly))),
        };
        Ok((difference, 0))
    }

    fn of_bytes(a: &[u8], b: &[u8]) -> Option<Self> {
        let mut places = (0..a.len()).filter(|&at| a[at] != b[at]);
        let first = places.next()?;
        let elements = Some(Elements {
            differing: 1 + places.count(),
            compared: a.len(),
            index: vec![first],
            absolute_error: f64::INFINITY,
            relative_error: None,
        });
        Some(Self {
            elements,
            ..Self::new(Kind::Bytes, [a, b].map(|it| format!("{:#04x}", it[first])))
        })
    }

    fn of_texts(a: &str, b: &str) -> Option<Self> {
        let common = a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count();
        let skipped = if common > 2 * CONTEXT { common - CONTEXT } else { 0 };
        let excerpt = |text: &str| {
            let rest: String = text.chars().skip(skipped).collect();
            format!("{}{}", if skipped > 0 { "…" } else { "" }, briefly(&rest.as_str().into()))
        };
        (a != b).then(|| Self::new(Kind::Value, [a, b].map(excerpt)))
    }

    fn of_tensors(a: &Tensor, b: &Tensor, options: DiffOptions) -> (Option<Self>, usize) {
        let dtypes = Some([a.dtype(), b.dtype()]).filter(|[a, b]| a != b);
        let shapes = |kind| Self::new(kind, [a, b].map(|it| Tuple(&it.shape()).to_string()));
        let (found, left_out) = match Difference::try_between(a, b, options.tolerance) {
            Ok(None) => (Some(shapes(Kind::Shape)), 0),
            Err(_) | Ok(Some(Difference { compared: 0, left_out: 1.., .. })) => {
                (Some(shapes(Kind::NotCompared)), 0)
            }
            Ok(Some(Difference { worst: Some(worst), differing, compared, left_out, .. })) => {
                let [x, y] = worst.values;
                let sides = [number(x, Some(a.dtype())), number(y, Some(b.dtype()))];
                let elements = Some(Elements {
                    differing,
                    compared,
                    index: worst.index.to_vec(),
                    absolute_error: worst.absolute,
                    relative_error: relative_error(a, b, worst.absolute),
                });
                (Some(Self { elements, ..Self::new(Kind::Elements, sides) }), left_out)
            }
            Ok(Some(equal)) => {
                let names = dtypes.map(|both| both.map(|dtype| dtype.name().to_owned()));
                let names = names.filter(|_| !options.ignores_dtypes);
                (names.map(|names| Self::new(Kind::DType, names)), equal.left_out)
            }
        };
        (found.map(|found| Self { dtypes, ..found }), left_out)
    }
}

/// The squares are taken in units of the `largest` distance, so that they do not overflow.
fn relative_error(a: &Tensor, b: &Tensor, largest: f64) -> Option<f64> {
    if !largest.is_finite() {
        return Some(f64::INFINITY);
    }
    if largest == 0.0 || a.numel() > MAX_REPEATED_ELEMENTS.max(a.storage().nbytes()) {
        return None;
    }
    let (mut distance, mut first, mut second) = (0f64, 0.0, 0.0);
    for pair in a.initialized_values().zip(b.initialized_values()) {
        let (Some(x), Some(y)) = pair else { continue };
        let (x, y) = (x.to_complex(), y.to_complex());
        // What is not finite is the same in both, or the largest distance would not be finite.
        if x.is_finite() && y.is_finite() {
            distance += ((x - y) / largest).norm_sqr();
            first += (x / largest).norm_sqr();
            second += (y / largest).norm_sqr();
        }
    }
    // Large integers that differ may be equal as floats.
    Some((distance.max(1.0) / f64::max(first, second)).sqrt())
}

/// Python's integers count things, so no tolerance applies to them.
fn are_near(a: Scalar, b: Scalar, tolerance: Tolerance) -> bool {
    let are_inexact = matches!(
        (a, b),
        (Scalar::Float(_), Scalar::Float(_)) | (Scalar::Complex(_), Scalar::Complex(_))
    );
    are_inexact && tolerance.accepts(a, b)
}
