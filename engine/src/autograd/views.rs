//! Views in the graph. A write through one changes the history of its base, and so of every other.

use std::rc::Rc;

use super::graph::{Body, Edge, Grad, Input, Node};
use crate::error::error;
use crate::op::term::Term;
use crate::{Error, Layout, Result, Summary, Tensor, args, op};

/// The restriction of a view that was taken while gradients were off.
pub(crate) const UNDER_NO_GRAD: &str = "a view that was taken under no_grad";

pub(crate) fn restricted(what: &str) -> Error {
    error!(Runtime, "autograd cannot follow an in-place op on {what}, nor one on its base")
        .with_hint("clone() the view, or use the op that is not in place")
}

impl Tensor {
    /// Whether it is a view whose base requires grad, and has been written since it got its node.
    pub(crate) fn is_stale_view(&self) -> bool {
        let state = self.state();
        state.autograd.stamp != state.version.stamp()
            && state.base.as_ref().is_some_and(Self::requires_grad)
    }

    /// Where its gradient goes, if it requires one.
    pub(crate) fn edge(&self) -> Result<Option<Edge>> {
        if self.is_stale_view() {
            self.follow_base()?;
        }
        Ok(match self.stored_grad() {
            Grad::Off => None,
            Grad::Leaf => Some(Edge::Leaf(self.clone(), self.state().autograd.resets)),
            Grad::Node(node, output) => Some(Edge::Node(node, output)),
        })
    }

    pub(crate) fn as_input(&self, slot: (&'static str, usize)) -> Result<Option<Input>> {
        let summary = Summary { layout: self.storage_layout(), ..self.summary() };
        Ok(self.edge()?.map(|edge| {
            let _accumulator = matches!(edge, Edge::Leaf(..)).then(|| self.accumulator());
            Input { edge, slot, summary, _accumulator }
        }))
    }

    /// Its base, if it is a view of one that requires grad.
    pub(crate) fn base_as_input(&self) -> Result<Option<Input>> {
        let base = self.state().base.clone();
        base.map_or(Ok(None), |base| base.as_input(("base", 0)))
    }

    /// The gradient of a write through a view goes straight to the base, past the view's hooks.
    pub(crate) fn bypass_hooks(&self) -> Result<()> {
        let has_hooks =
            matches!(self.stored_grad(), Grad::Node(node, _) if !node.hooks.borrow().is_empty());
        if has_hooks { self.follow_base() } else { Ok(()) }
    }

    /// Notes that its strides have been changed in place.
    pub(super) fn note_restrided(&self) {
        let base = self.state().base.clone();
        if let Some(base) = base.filter(|base| !base.storage().reads_same(&self.storage())) {
            base.update(|state| state.autograd.has_restrided_part = true);
        }
    }

    fn follow_base(&self) -> Result<()> {
        let (base, restriction) = (self.state().base.clone(), self.state().autograd.restriction);
        if let Some(what) = restriction {
            return Err(restricted(what).telling("changed by", self.changed_by()));
        }
        let Some(base) = base else { return Ok(()) };
        let inputs = Vec::from_iter(base.as_input(("input", 0))?);
        let body = Body::Strided { base: Window::of(&base), view: Window::of(self) };
        let body = strided_within(self, &base, body);
        let node = Node::new("AsStridedBackward0", inputs, vec![self.summary()], body);
        self.set_grad(Grad::Node(Rc::new(node.with_edges(0..1)), 0));
        Ok(())
    }

    /// Makes `node`'s output the history of this tensor, which has been written. `old_base` is
    /// what its base was before that.
    pub(crate) fn rewrite_history(
        &self,
        node: Rc<Node>,
        output: usize,
        old_base: Option<Input>,
    ) -> Result<()> {
        let Some(base) = self.state().base.clone() else {
            self.set_grad(Grad::Node(node, output));
            return Ok(());
        };
        let (op, location) = (node.op, node.location.clone());
        let written = Input {
            edge: Edge::Node(node, output),
            slot: ("view", 0),
            summary: self.summary(),
            _accumulator: None,
        };
        let body = Body::Overwritten { base: Window::of(&base), view: Window::of(self) };
        let body = if base.storage_layout().is_spaced() && self.storage_layout().is_spaced() {
            body
        } else {
            Body::Unsupported("gradients through a write to elements that share memory".to_owned())
        };
        let inputs = old_base.into_iter().chain([written]).collect();
        let mut node = Node::new(
            "CopySlices",
            inputs,
            vec![base.summary()],
            strided_within(self, &base, body),
        );
        (node.op, node.location) = (op, location);
        base.set_grad(Grad::Node(Rc::new(node), 0));
        self.follow_base()
    }
}

/// `body`, if strides say which elements of `base` the view sees.
fn strided_within(view: &Tensor, base: &Tensor, body: Body) -> Body {
    // PyTorch takes such a view again by the ops that first made it, and so gets wrong gradients.
    if base.state().autograd.has_restrided_part && !view.storage().reads_same(&base.storage()) {
        let what = "gradients through a write to a real, imaginary or conjugate view whose strides \
            were changed in place";
        return Body::Unsupported(what.to_owned());
    }
    if view.storage().is(&base.storage()) && view.dtype().to_real() == base.dtype().to_real() {
        return body;
    }
    Body::Unsupported("gradients through a write to a view that strides do not describe".to_owned())
}

/// The cells of a storage that a tensor sees, and how it reads them.
#[derive(Clone)]
pub(crate) struct Window {
    layout: Layout,
    is_complex: bool,
    /// Whether it is a conjugate or negated view.
    is_flipped: bool,
}

impl Window {
    fn of(tensor: &Tensor) -> Self {
        let (is_complex, is_flipped) = (tensor.dtype().is_complex(), tensor.storage().is_flipped());
        Self { layout: tensor.storage_layout(), is_complex, is_flipped }
    }

    /// Where its real numbers lie. A complex number is two of them, along one more dim.
    fn parts(&self) -> Layout {
        if !self.is_complex {
            return self.layout.clone();
        }
        let dims = self.layout.dims().map(|(size, stride)| (size, stride.saturating_mul(2)));
        Layout::from_dims(dims.chain([(2, 1)]), self.layout.offset.saturating_mul(2))
    }

    /// The gradient of its [`Self::parts`], from its own.
    fn split(&self, grad: &Term) -> Term {
        match (self.is_complex, self.is_flipped) {
            (true, true) => grad.conj().then(op!(resolve_conj)).then(op!(view_as_real)),
            (true, false) => grad.then(op!(resolve_conj)).then(op!(view_as_real)),
            (false, true) => -grad.clone(),
            (false, false) => grad.clone(),
        }
    }

    /// The inverse of [`Self::split`].
    fn join(&self, parts: Term) -> Term {
        let pairs = || parts.then(op!(contiguous)).then(op!(view_as_complex));
        match (self.is_complex, self.is_flipped) {
            (true, true) => pairs().then(op!(conj_physical)),
            (true, false) => pairs(),
            (false, true) => -parts,
            (false, false) => parts,
        }
    }

    /// Its gradient, from that of another window on the storage.
    pub(crate) fn gradient_from(&self, other: &Self, grad: &Term) -> Term {
        self.join(restrided(&other.split(grad), &other.parts(), &self.parts()))
    }

    /// Its gradient, without what goes to an overwritten `view` of it.
    pub(crate) fn outside(&self, view: &Self, grad: &Term) -> Term {
        let (parts, view) = (self.split(grad), view.parts());
        let ones = parts.with(op!(new_ones), args![view.shape.clone()]);
        self.join(restrided(&ones, &view, &self.parts()).and(op!(ne), 0).select(0.0, parts))
    }
}

/// The cells of `layout` from `start` on, as an index on the device of `like`.
fn cells(like: &Term, layout: &Layout, start: usize) -> Term {
    let cells = Vec::from_iter(layout.positions().map(|cell| cell - start));
    like.with(op!(new_tensor), args![cells; dtype = crate::DType::Int64])
}

/// Zeros for the cells that the two span, and the first of those cells.
fn span(like: &Term, a: &Layout, b: &Layout) -> (Term, usize) {
    let start = a.offset.min(b.offset);
    (like.with(op!(new_zeros), args![a.end().max(b.end()).saturating_sub(start)]), start)
}

fn added(zeros: &Term, cells: &Term, values: Term) -> Term {
    zeros.with_all(op!(index_add), [Term::of(0), cells.clone(), values])
}

/// The gradient of the view `to` of a storage, from that of the view `from`. A cell that `to`
/// sees several times shares its gradient out.
pub(crate) fn restrided(grad: &Term, from: &Layout, to: &Layout) -> Term {
    let (grad, from, to) = (grad.clone(), from.clone(), to.clone());
    Term::deferred(move |cx| {
        let (zeros, start) = span(&grad, &from, &to);
        let totals = added(&zeros, &cells(&grad, &from, start), grad.then(op!(flatten)));
        let seen = cells(&grad, &to, start);
        let counts = (!to.is_spaced())
            .then(|| added(&zeros, &seen, grad.with(op!(new_ones), args![to.numel()])));
        let shares = counts.map_or(totals.clone(), |counts| totals / counts.and(op!(clamp_min), 1));
        shares.with_all(op!(index_select), [Term::of(0), seen]).reshape(&to.shape).value(cx)
    })
}
