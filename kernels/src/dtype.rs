use std::fmt;

/// The type of a buffer's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DType {
    /// One byte, of which any value but 0 is true.
    Bool,
    /// That of `x.byte()`.
    UInt8,
    /// That of `x.char()`.
    Int8,
    /// Also `torch.short`.
    Int16,
    /// Also `torch.int`.
    Int32,
    /// Also `torch.long`: the dtype of Python ints, and of indices.
    Int64,
    /// Five bits of exponent and ten of mantissa; also `torch.half`.
    Float16,
    /// Eight bits of exponent and seven of mantissa: the upper half of a `Float32`.
    BFloat16,
    /// Also `torch.float`.
    Float32,
    /// Also `torch.double`.
    Float64,
    /// A pair of `Float16`.
    Complex32,
    /// A pair of `BFloat16`.
    BComplex32,
    /// A pair of `Float32`.
    Complex64,
    /// A pair of `Float64`.
    Complex128,
    /// Only [stored and converted](Self::is_storage_only).
    UInt16,
    /// Only [stored and converted](Self::is_storage_only).
    UInt32,
    /// Only [stored and converted](Self::is_storage_only).
    UInt64,
    /// Four bits of exponent and three of mantissa, without infinities.
    Float8E4M3Fn,
    /// Five bits of exponent and two of mantissa, with infinities.
    Float8E5M2,
}

/// The kinds of number, ordered so that each contains the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Category {
    /// True and false.
    Bool,
    /// Signed or unsigned, without bool.
    Integer,
    /// Real floats of any width.
    Float,
    /// Pairs of floats.
    Complex,
}

impl DType {
    /// Every dtype. Later versions may add some.
    pub const ALL: &[Self] = &[
        Self::Bool,
        Self::UInt8,
        Self::Int8,
        Self::Int16,
        Self::Int32,
        Self::Int64,
        Self::Float16,
        Self::BFloat16,
        Self::Float32,
        Self::Float64,
        Self::Complex32,
        Self::BComplex32,
        Self::Complex64,
        Self::Complex128,
        Self::UInt16,
        Self::UInt32,
        Self::UInt64,
        Self::Float8E4M3Fn,
        Self::Float8E5M2,
    ];

    const fn facts(self) -> (&'static str, Category, usize) {
        match self {
            Self::Bool => ("bool", Category::Bool, 1),
            Self::UInt8 => ("uint8", Category::Integer, 1),
            Self::Int8 => ("int8", Category::Integer, 1),
            Self::Int16 => ("int16", Category::Integer, 2),
            Self::Int32 => ("int32", Category::Integer, 4),
            Self::Int64 => ("int64", Category::Integer, 8),
            Self::Float16 => ("float16", Category::Float, 2),
            Self::BFloat16 => ("bfloat16", Category::Float, 2),
            Self::Float32 => ("float32", Category::Float, 4),
            Self::Float64 => ("float64", Category::Float, 8),
            Self::Complex32 => ("complex32", Category::Complex, 4),
            Self::BComplex32 => ("bcomplex32", Category::Complex, 4),
            Self::Complex64 => ("complex64", Category::Complex, 8),
            Self::Complex128 => ("complex128", Category::Complex, 16),
            Self::UInt16 => ("uint16", Category::Integer, 2),
            Self::UInt32 => ("uint32", Category::Integer, 4),
            Self::UInt64 => ("uint64", Category::Integer, 8),
            Self::Float8E4M3Fn => ("float8_e4m3fn", Category::Float, 1),
            Self::Float8E5M2 => ("float8_e5m2", Category::Float, 1),
        }
    }

    /// The name in `torch`, such as `float32`.
    pub const fn name(self) -> &'static str {
        self.facts().0
    }

    /// The inverse of [`Self::name`]. It knows no alias such as `half`.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|dtype| dtype.name() == name)
    }

    /// The kind of number, which counts before the size in promotion.
    pub const fn category(self) -> Category {
        self.facts().1
    }

    /// Bytes per element.
    pub const fn size(self) -> usize {
        self.facts().2
    }

    /// Whether this is a real float type, as `is_floating_point` says in PyTorch.
    pub fn is_float(self) -> bool {
        self.category() == Category::Float
    }

    /// Whether each element is a pair of floats.
    pub fn is_complex(self) -> bool {
        self.category() == Category::Complex
    }

    /// Whether this is bool or an integer type.
    pub fn is_integral(self) -> bool {
        self.category() <= Category::Integer
    }

    /// Whether this is one of the 16-bit float types.
    pub fn is_half(self) -> bool {
        matches!(self, Self::Float16 | Self::BFloat16)
    }

    /// Whether elements of this type can only be moved and converted.
    pub fn is_storage_only(self) -> bool {
        matches!(
            self,
            Self::UInt16 | Self::UInt32 | Self::UInt64 | Self::Float8E4M3Fn | Self::Float8E5M2
        )
    }

    /// The type of a complex number's parts. Other types are their own.
    pub fn to_real(self) -> Self {
        match self {
            Self::Complex32 => Self::Float16,
            Self::BComplex32 => Self::BFloat16,
            Self::Complex64 => Self::Float32,
            Self::Complex128 => Self::Float64,
            real => real,
        }
    }

    /// The complex type made of this float type. Other types are their own.
    pub fn to_complex(self) -> Self {
        match self {
            Self::Float16 => Self::Complex32,
            Self::BFloat16 => Self::BComplex32,
            Self::Float32 => Self::Complex64,
            Self::Float64 => Self::Complex128,
            other => other,
        }
    }

    /// The least and the greatest value of bool or an integer type, as far as an `i64` reaches.
    pub fn integer_range(self) -> Option<(i64, i64)> {
        match self {
            Self::Bool => Some((0, 1)),
            Self::UInt8 => Some((0, u8::MAX.into())),
            Self::Int8 => Some((i8::MIN.into(), i8::MAX.into())),
            Self::Int16 => Some((i16::MIN.into(), i16::MAX.into())),
            Self::Int32 => Some((i32::MIN.into(), i32::MAX.into())),
            Self::Int64 => Some((i64::MIN, i64::MAX)),
            Self::UInt16 => Some((0, u16::MAX.into())),
            Self::UInt32 => Some((0, u32::MAX.into())),
            Self::UInt64 => Some((0, i64::MAX)),
            _ => None,
        }
    }

    /// The greatest finite value of a float type, or of a complex type's parts.
    pub fn float_max(self) -> Option<f64> {
        match self.to_real() {
            Self::Float16 => Some(half::f16::MAX.into()),
            Self::BFloat16 => Some(half::bf16::MAX.into()),
            Self::Float32 => Some(f32::MAX.into()),
            Self::Float64 => Some(f64::MAX),
            Self::Float8E4M3Fn => Some(448.0),
            Self::Float8E5M2 => Some(57344.0),
            _ => None,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
