//! The investigations, which are built in so that an installed `tsr` needs no checkout.

use clap::ValueEnum;
use clap::builder::PossibleValue;

#[derive(Clone, Copy)]
pub(crate) struct Example {
    pub name: &'static str,
    pub source: &'static str,
}

// `investigations` links to the project's `examples`, which `cargo package` then copies.
const ALL: &[Example] = &[
    Example { name: "resize_tails", source: include_str!("../investigations/resize_tails.tsr") },
    Example { name: "memory_format", source: include_str!("../investigations/memory_format.tsr") },
    Example {
        name: "accumulate_dtype",
        source: include_str!("../investigations/accumulate_dtype.tsr"),
    },
    Example {
        name: "nearest_upsampling",
        source: include_str!("../investigations/nearest_upsampling.tsr"),
    },
    Example {
        name: "conv_transpose_no_channels",
        source: include_str!("../investigations/conv_transpose_no_channels.tsr"),
    },
    Example {
        name: "half_precision_nan",
        source: include_str!("../investigations/half_precision_nan.tsr"),
    },
];

impl Example {
    /// Each starts with its question, as a comment.
    fn question(self) -> &'static str {
        self.source.lines().next().unwrap_or_default().trim_start_matches("# ")
    }
}

impl ValueEnum for Example {
    fn value_variants<'a>() -> &'a [Self] {
        ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name))
    }
}

pub(crate) fn list() -> String {
    let entries =
        ALL.iter().map(|example| format!("{}\n    {}\n", example.name, example.question()));
    let usage = "\n`tsr examples NAME` runs one, and `tsr examples NAME --source` prints it.\n";
    entries.chain([usage.to_owned()]).collect()
}
