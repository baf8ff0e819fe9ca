//! Where Python looks for an op.

use std::fmt;

/// A module of PyTorch's that holds ops, or the class of tensors.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Namespace(&'static Row);

#[derive(PartialEq, Eq, Hash)]
struct Row {
    path: &'static str,
    help: &'static str,
    /// The parameter by which a function here is told to write to an existing tensor.
    destination: Option<Destination>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Destination {
    Out,
    InPlace,
}

macro_rules! namespaces {
    ($($name:ident: $path:literal, $destination:expr, $help:literal;)+) => {
        impl Namespace {
            $(
                #[doc = concat!("`", $path, "`")]
                pub const $name: Self =
                    Self(&Row { path: $path, help: $help, destination: $destination });
            )+

            /// Every namespace.
            pub const ALL: &[Self] = &[$(Self::$name),+];
        }
    };
}

namespaces! {
    TORCH: "torch", Some(Destination::Out), "PyTorch's API, run by tsr's own engine.";
    FUNCTIONAL: "torch.nn.functional", Some(Destination::InPlace), "The functions behind the layers.";
    LINALG: "torch.linalg", Some(Destination::Out), "Norms and the cross product.";
    TENSOR: "torch.Tensor", None, "The methods and properties of tensors.";
}

impl Namespace {
    #[doc(hidden)]
    #[expect(non_upper_case_globals)]
    pub const Tensor: Self = Self::TENSOR;

    /// Its dotted name in Python.
    pub const fn path(self) -> &'static str {
        self.0.path
    }

    /// What it holds, in a line.
    pub const fn help(self) -> &'static str {
        self.0.help
    }

    pub(super) fn takes(self, destination: Destination) -> bool {
        self.0.destination == Some(destination)
    }
}

impl fmt::Debug for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.path())
    }
}
