//! Details of rules. A plan cites one when the value of the rule itself has led it there.

use super::{Citation, Evidence, Release, RuleId};

pub(crate) static TF32_ROUNDING: Citation = Citation {
    id: RuleId::Tf32Rounding,
    says: "TF32 rounds every factor to 10 bits of mantissa; a real GPU may skip it for some \
           shapes (tf32=False turns it off)",
    evidence: Evidence::Assumed,
};

pub(crate) static SINGLE_ROW_SCAN: Citation = Citation {
    id: RuleId::SingleRowScan,
    says: "the scan of a single row uses the tree of several rows; really CUB computes it, in an \
           order of its own",
    evidence: Evidence::Assumed,
};

pub(crate) static RESIZE_OF_GROWN: Citation = Citation {
    id: RuleId::ResizeOfGrown,
    says: "arange and eye grow an empty tensor, so any resize_ of their result counts as growing",
    evidence: Evidence::Ran(Release::TORCH_XLA_2_9),
};

pub(crate) static RESIZE_DROPS_DIM: Citation = Citation {
    id: RuleId::ResizeDropsDim,
    says: "a resize_ that looks like the removal of one dim takes index 0 of that dim, whatever \
           the shape that was asked for",
    evidence: Evidence::Ran(Release::TORCH_XLA_2_9),
};
