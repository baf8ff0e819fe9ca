//! Folds, and the orders in which they meet their elements.

/// What a reduction computes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fold {
    Sum,
    /// The sum times `factor`; without one, the sum divided by the count.
    Mean {
        factor: Option<f64>,
    },
    Product,
    /// Its extra output is that of [`Self::ArgExtreme`].
    Extreme {
        greatest: bool,
        skip_nan: bool,
    },
    /// The place of the first extreme element.
    ArgExtreme {
        greatest: bool,
        skip_nan: bool,
    },
    Norm(f64),
    /// By Welford's method, or around the one element of a second input if there is one. Its
    /// extra output is the mean that it used.
    Variance {
        correction: f64,
        root: bool,
    },
}

/// The order in which a reduction meets its elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Sequential,
    /// Dealt to this many totals, which are then folded in turn; the leftovers come last.
    Lanes(usize),
    /// The second half is added onto the first until one value remains.
    Halving,
    /// For sums only: other folds run sequentially.
    Cascade(Cascade),
    /// As a GPU does it, which also fuses the multiply-adds of norms and variances.
    Block(Block),
}

/// Summation through four levels of partial sums, applied to each run of a row in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cascade {
    /// Elements per run.
    pub run: usize,
    /// Runs are summed as vectors of this many lanes; 1 for scalars.
    pub lanes: usize,
    /// Whether a vector is the sum of two neighbouring ones.
    pub paired: bool,
    /// Of every `period` consecutive runs, the first `plain` go through one cascade, and the
    /// others are dealt to four.
    pub plain: usize,
    pub period: usize,
}

/// The threads of a GPU that share one output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub width: usize,
    pub height: usize,
    pub blocks: usize,
    pub warp: usize,
    /// Totals that each thread keeps.
    pub totals: usize,
    /// Whether threads load `totals` consecutive elements at once, from each position in the
    /// buffer that is a multiple of that.
    pub vectorized: bool,
    /// Whether a warp adds neighbours, rather than its second half onto its first.
    pub neighbours: bool,
}

/// How the mean and the variance of a row are taken. The methods overflow and cancel differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moments {
    /// Welford's method runs in each of 4 or 8 `lanes`, whose results are merged in a cascade. If
    /// `paired`, two vectors are loaded at a time, and each has lanes of its own.
    Welford { lanes: usize, paired: bool },
    /// The variance is the mean square less the squared mean. Each `period` elements are dealt to
    /// `lanes` accumulators, a power of two, which are then halved. Without lanes, each place in
    /// the period has an accumulator, which fuses its multiply-adds, and those are added in turn.
    SumOfSquares { period: usize, lanes: Option<usize> },
}

/// What a scan computes from the elements up to each one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Running {
    Sum,
    Product,
    LogSumExp,
    /// The place of the last extreme element, or of the last NaN.
    ArgExtreme {
        greatest: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScanOrder {
    Sequential,
    /// Sklansky's tree within each chunk, whose first element takes the total so far.
    Tree {
        chunk: usize,
    },
}
