//! The methods of sorting, which differ in where they leave equal elements.

/// All but `Stable` move elements as PyTorch's CPU kernels do when built with GCC's C++ library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sorting {
    /// Equal elements keep their order.
    Stable,
    /// `std::sort`.
    Introsort,
    /// `std::sort` of a short run of floats by a plain `<`, under which NaN has no order.
    Insertion,
    /// `std::partial_sort`, of as many elements as the output has room for.
    Heap,
    /// `std::nth_element` at the output's last place, then `std::sort` of those before if `sorted`.
    Partition { sorted: bool },
    /// Hoare's selection at the output's last place, which leaves those before in no order.
    Quickselect,
}

impl Sorting {
    /// `Introsort` leaves runs of up to this many elements to an insertion sort, which is stable.
    pub const SHORT_RUN: usize = 16;
}
