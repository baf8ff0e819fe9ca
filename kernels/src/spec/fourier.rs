//! Discrete Fourier transforms.

/// One transform of each row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fourier {
    pub transform: Transform,
    /// Every result is multiplied by this.
    pub scale: f64,
}

/// The spectrum of `n` real samples is symmetric, so its first `n / 2 + 1` bins tell all of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transform {
    Forward,
    Inverse,
    /// Forward, from real samples. The output has all of the bins, or only those first ones.
    FromReal,
    /// Inverse, from those first bins. It ignores the imaginary parts that symmetry makes zero.
    ToReal,
}
