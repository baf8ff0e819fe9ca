//! What gathers and scatters do with their indices.

/// How indices displace the accesses of a gather or a scatter.
#[derive(Clone, Debug)]
pub struct Lookups {
    pub dims: Vec<Lookup>,
    /// Whether a negative index counts from the end.
    pub wrap: bool,
    /// Whether a read out of range is clamped and a write dropped. Otherwise each is a fault.
    pub lenient: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Lookup {
    /// The dim's number, for faults.
    pub dim: usize,
    pub size: usize,
    pub stride: usize,
}

/// What a scatter makes of an element and a value that is sent to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combine {
    Replace,
    Add,
    Multiply,
    /// A NaN wins, here and in `Min`.
    Max,
    Min,
}
