//! Decompositions of one dense matrix.
