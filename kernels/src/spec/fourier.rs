//! Discrete Fourier transforms.

/// One transform of each row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fourier {}
