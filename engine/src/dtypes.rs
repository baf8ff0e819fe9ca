//! PyTorch's rules on dtypes: promotion, and which numbers fit where.

use crate::error::ensure;
use crate::{Category, DType, Result, Scalar};

/// The dtype of a tensor made from a Python number of this kind, if `float` is the default dtype.
pub(crate) fn default_for(category: Category, float: DType) -> DType {
    match category {
        Category::Bool => DType::Bool,
        Category::Integer => DType::Int64,
        Category::Float => float,
        Category::Complex => float.to_complex(),
    }
}

/// The type in which one step of arithmetic is done: 16-bit floats widen to 32 bits.
pub(crate) fn opmath(dtype: DType) -> DType {
    match dtype {
        _ if dtype.is_half() => DType::Float32,
        _ if dtype.to_real().is_half() => DType::Complex64,
        _ => dtype,
    }
}

/// The smallest type for the values of both.
pub(crate) fn promote(a: DType, b: DType) -> DType {
    if a == b {
        return a;
    }
    let (low, high) =
        if (a.category(), a.size()) <= (b.category(), b.size()) { (a, b) } else { (b, a) };
    match (low.category(), high.category()) {
        (Category::Float | Category::Complex, Category::Complex) => {
            promote(low.to_real(), high.to_real()).to_complex()
        }
        (Category::Float, _) if high.is_half() => DType::Float32,
        (Category::Integer, _) if high.size() == 1 => DType::Int16,
        _ => high,
    }
}

/// PyTorch promotes a dtype that it can only store with nothing, but an unsigned one with floats.
pub(crate) fn check_promotion(a: DType, b: DType) -> Result<()> {
    let gives_way = |stored: DType, other: DType| {
        stored.is_integral() && other.is_float() && !other.is_storage_only()
    };
    let is_plain = a == b || !(a.is_storage_only() || b.is_storage_only());
    ensure!(
        is_plain || gives_way(a, b) || gives_way(b, a),
        Runtime,
        "{a} and {b} have no common dtype"
    );
    Ok(())
}

/// Whether PyTorch stores a result of one dtype in a tensor of another.
pub(crate) fn can_cast(from: DType, to: DType) -> bool {
    from.category() <= to.category()
}

/// `value` in `dtype`, refused if it overflows. A negative integer may wrap to fit uint8.
pub(crate) fn checked(value: Scalar, dtype: DType) -> Result<Scalar> {
    let number = value.to_complex();
    let fits = match (dtype.integer_range(), value) {
        _ if dtype == DType::Bool => true,
        _ if number.im != 0.0 && !dtype.is_complex() => false,
        (_, Scalar::Float(value)) if dtype == DType::UInt64 => {
            (0.0..u64::MAX as f64).contains(&value)
        }
        (Some((0, greatest)), Scalar::Int(value)) => (-greatest..=greatest).contains(&value),
        (Some((least, greatest)), Scalar::Int(value)) => (least..=greatest).contains(&value),
        (Some((least, greatest)), _) => {
            number.re >= least as f64 && number.re < greatest as f64 + 1.0
        }
        (None, _) => {
            let limit = dtype.float_max().unwrap_or(f64::MAX);
            [number.re, number.im].iter().all(|part| !part.is_finite() || part.abs() <= limit)
        }
    };
    ensure!(fits, Runtime, "{} does not fit in {dtype}", crate::numerals::number(value));
    // A number that wraps stays as it is until it is stored, where `lossy-cast` sees it.
    Ok(if dtype.category() == Category::Integer && value.category() == Category::Integer {
        value
    } else {
        value.cast(dtype)
    })
}

/// As [`checked`] where PyTorch fills a single element: a 16-bit float may then become infinite.
pub(crate) fn checked_single(value: Scalar, dtype: DType) -> Result<Scalar> {
    if dtype.is_half() {
        Ok(checked(value, DType::Float64)?.cast(dtype))
    } else {
        checked(value, dtype)
    }
}

/// The dtypes that an op has kernels for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DTypes {
    from: Category,
    to: Category,
}

impl DTypes {
    pub(crate) const ALL: Self = Self { from: Category::Bool, to: Category::Complex };
    pub(crate) const REAL: Self = Self { from: Category::Bool, to: Category::Float };
    pub(crate) const INTEGRAL: Self = Self { from: Category::Bool, to: Category::Integer };
    pub(crate) const INTEGERS: Self = Self { from: Category::Integer, to: Category::Integer };
    pub(crate) const NUMBERS: Self = Self { from: Category::Integer, to: Category::Complex };
    pub(crate) const REAL_NUMBERS: Self = Self { from: Category::Integer, to: Category::Float };
    pub(crate) const FLOATS: Self = Self { from: Category::Float, to: Category::Float };
    pub(crate) const INEXACT: Self = Self { from: Category::Float, to: Category::Complex };

    pub(crate) fn contains(self, dtype: DType) -> bool {
        (self.from..=self.to).contains(&dtype.category())
    }
}
