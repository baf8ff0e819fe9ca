//! Where Python looks for an op.

use std::fmt;

/// A module of PyTorch's that holds ops, or the class of tensors.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Namespace(Number);

struct Row {
    path: &'static str,
    help: &'static str,
    /// Whether its functions take `inplace`, where their ops have that parameter.
    takes_inplace: bool,
}

macro_rules! namespaces {
    ($($name:ident: $path:literal, inplace: $inplace:literal, $help:literal;)+) => {
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        #[allow(clippy::upper_case_acronyms)]
        enum Number { $($name),+ }

        const ROWS: &[Row] = &[$(Row { path: $path, help: $help, takes_inplace: $inplace }),+];

        impl Namespace {
            $(
                #[doc = concat!("`", $path, "`")]
                pub const $name: Self = Self(Number::$name);
            )+

            /// Every namespace.
            pub const ALL: &[Self] = &[$(Self::$name),+];
        }
    };
}

namespaces! {
    TORCH: "torch", inplace: false, "PyTorch's API, run by tsr's own engine.";
    FUNCTIONAL: "torch.nn.functional", inplace: true, "The functions behind the layers.";
    LINALG: "torch.linalg", inplace: false, "Decompositions, solvers and norms.";
    FFT: "torch.fft", inplace: false, "Discrete Fourier transforms.";
    SPECIAL: "torch.special", inplace: false, "Special functions.";
    WINDOWS: "torch.signal.windows", inplace: false, "Window functions.";
    TENSOR: "torch.Tensor", inplace: false, "The methods and properties of tensors.";
}

impl Namespace {
    /// Its dotted name in Python.
    pub const fn path(self) -> &'static str {
        ROWS[self.0 as usize].path
    }

    /// What it holds, in a line.
    pub const fn help(self) -> &'static str {
        ROWS[self.0 as usize].help
    }

    pub(super) fn takes_inplace(self) -> bool {
        ROWS[self.0 as usize].takes_inplace
    }
}

impl fmt::Debug for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.path())
    }
}
