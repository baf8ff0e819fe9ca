//! Decompositions of one dense matrix, in the forms that LAPACK gives them.
//!
//! The heavy work is `faer`'s, on one thread. What is written here is what `faer` does otherwise
//! than LAPACK: its packed formats, what is left of a factorization that fails, and the signs of
//! a small matrix's vectors.
//!
//! This is a crate of its own so that `faer`'s generic code is compiled once.

mod accuracy;
mod cholesky;
mod exponential;
mod field;
mod ldl;
mod lu;
mod matrix;
mod qr;
mod routine;
mod small;
mod spectra;
mod substitution;

pub use field::Field;
pub use matrix::Matrix;
pub use routine::{Factors, Output, Routine, Vectors};
