//! Which input element each output element of nearest resampling copies.
//!
//! The formulas agree on paper. They part in what they round, and in their shortcuts.

use tsr_kernels::Kernel;

use super::{Axis, libraries, round_to};
use crate::device::rules::Nearest;
use crate::op::Call;
use crate::ops::derivatives::windows;
use crate::{DType, MemoryFormat, Result};

/// Longer lists of source indices are cut when they are shown.
const SHOWN: usize = 24;

pub(super) fn kernel(call: &Call, axes: &[Axis], exact: bool) -> Result<Kernel> {
    let rule = rule(call, exact)?;
    let dtype = call.input().dtype();
    let formula = match rule {
        Nearest::Gpu => Formula::Gpu { copies: axes.len() == 2 },
        Nearest::SizesIn2d if axes.len() == 2 => {
            Formula::Sizes(if dtype.is_half() { dtype } else { DType::Float32 })
        }
        Nearest::SizesUnlessScaled => Formula::Whole,
        Nearest::Host | Nearest::SizesIn2d if takes_direct_loop(call, axes) => Formula::Direct,
        Nearest::Host | Nearest::SizesIn2d => {
            Formula::Generic(if dtype == DType::Float64 { dtype } else { DType::Float32 })
        }
    };
    let lists: Vec<Vec<usize>> = axes.iter().map(|&axis| formula.sources(axis, exact)).collect();
    let parts_from_scale = |(&axis, list): (&Axis, &Vec<usize>)| {
        axis.scale.is_some() && Formula::Generic(DType::Float64).sources(axis, exact) != *list
    };
    if rule == Nearest::SizesUnlessScaled && axes.iter().zip(&lists).any(parts_from_scale) {
        return Err(call.device.unknown(
            "whether nearest resampling follows scale_factor or the sizes, which differ here",
        ));
    }
    call.remark("reads", describe(&lists));
    explain(call, formula, axes, &lists, exact);
    Ok(Kernel::Pick([None, None].into_iter().chain(lists.into_iter().map(Some)).collect()))
}

/// The CPU's backward pass always takes the shortcuts, even where its forward pass does not.
pub(super) fn backward_kernel(call: &Call, axes: &[Axis], exact: bool) -> Result<Kernel> {
    if rule(call, exact)? != Nearest::Host {
        return windows::kernel_of(call);
    }
    Ok(Kernel::Pick(axes.iter().map(|&axis| Some(Formula::Direct.sources(axis, exact))).collect()))
}

fn rule(call: &Call, exact: bool) -> Result<Nearest> {
    call.rule(if exact { |rules| &rules.nearest_exact } else { |rules| &rules.nearest })
}

/// The rule of each dim that differs from the next, and what other libraries read in the last.
fn explain(call: &Call, formula: Formula, axes: &[Axis], lists: &[Vec<usize>], exact: bool) {
    let names = &["D", "H", "W"][3 - axes.len()..];
    let Some((&last, own)) = axes.last().zip(lists.last()) else { return };
    for (nth, (name, list)) in names.iter().zip(lists).enumerate() {
        if nth + 1 == axes.len() || (list != own && list != &[0]) {
            call.because(
                "reads",
                format!("{name}: {}, by {}", listed(list), formula.in_words(axes[nth], exact)),
            );
        }
    }
    for (library, rule, list) in libraries::sources(last, SHOWN + 1) {
        let is_same = list.iter().eq(own.iter().take(SHOWN + 1));
        let shown = if is_same { "the same".to_owned() } else { listed(&list) };
        call.because(library, format!("W: {shown}, by {rule}"));
    }
}

fn listed(list: &[usize]) -> String {
    let shown: Vec<String> = list.iter().take(SHOWN).map(usize::to_string).collect();
    format!("{}{}", shown.join(" "), if list.len() > SHOWN { " …" } else { "" })
}

/// Whether the CPU uses its channels-last loop, whatever the input's format.
fn takes_direct_loop(call: &Call, axes: &[Axis]) -> bool {
    let layout = call.input().layout();
    let is_small = axes.len() == 2 && axes[0].to + axes[1].to <= 128;
    let is_channels_last =
        MemoryFormat::channels_last_for(layout.rank()).is_some_and(|format| format.holds(&layout));
    is_small || (is_channels_last && layout.shape[1] > 3)
}

#[derive(Clone, Copy)]
enum Formula {
    Direct,
    Generic(DType),
    Gpu {
        copies: bool,
    },
    Sizes(DType),
    /// In whole numbers, from the sizes.
    Whole,
}

impl Formula {
    fn sources(self, axis: Axis, exact: bool) -> Vec<usize> {
        (0..axis.to).map(|at| self.source(axis, exact, at).min(axis.from - 1)).collect()
    }

    fn in_words(self, axis: Axis, exact: bool) -> String {
        let Axis { from, to, scale } = axis;
        let centre = if exact { "(i + 0.5)" } else { "i" };
        let ignored =
            scale.map(|scale| format!(", which ignores the scale {scale}")).unwrap_or_default();
        match (self, scale) {
            (Self::Direct, _) if !exact && to == from => {
                format!("a shortcut for equal sizes{ignored}")
            }
            (Self::Gpu { copies: true }, _) if to == from => {
                format!("a shortcut for equal sizes{ignored}")
            }
            (Self::Direct, _) if !exact && to == 2 * from => {
                format!("i // 2, a shortcut for twice the size{ignored}")
            }
            (Self::Sizes(_) | Self::Whole, _) | (_, None) => {
                format!("floor({centre} × {from} / {to}){ignored}")
            }
            (_, Some(scale)) => format!("floor({centre} / {scale})"),
        }
    }

    fn source(self, axis: Axis, exact: bool, at: usize) -> usize {
        let single = |value: f64| round_to(DType::Float32, value);
        let centre = at as f64 + if exact { 0.5 } else { 0.0 };
        let position = match self {
            Self::Direct if !exact && axis.to == axis.from => return at,
            Self::Direct if !exact && axis.to == 2 * axis.from => return at / 2,
            Self::Gpu { copies: true } if axis.to == axis.from => return at,
            Self::Whole => return (at as u128 * axis.from as u128 / axis.to as u128) as usize,
            Self::Direct | Self::Gpu { .. } => single(centre * axis.ratio(DType::Float32)),
            Self::Generic(precision) if exact => single(
                round_to(precision, axis.ratio(precision).mul_add(centre, -0.5)).max(0.0) + 0.5,
            ),
            Self::Generic(precision) => single(centre * axis.ratio(precision)),
            Self::Sizes(precision) => {
                let ratio = Axis { scale: None, ..axis }.ratio(precision);
                round_to(precision, round_to(precision, centre) * ratio)
            }
        };
        position as usize
    }
}

/// One line for each dim. Those before the last are left out if they have a single element.
fn describe(lists: &[Vec<usize>]) -> String {
    let names = &["D", "H", "W"][3 - lists.len()..];
    let is_shown = |(name, list): &(&&str, &Vec<usize>)| **name == "W" || **list != [0];
    let line = |(name, list): (&&str, &Vec<usize>)| format!("{name}: {}", listed(list));
    let lines: Vec<String> = names.iter().zip(lists).filter(is_shown).map(line).collect();
    lines.join("\n")
}
