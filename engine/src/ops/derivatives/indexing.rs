//! Of the ops that read or write where indices say. Each kind is the transpose of the other.

use crate::autograd::Backward;
use crate::op::term::Term;
use crate::{Dims, Entry, Tensor, args, op};

/// The ops that share a way of naming elements by `dim` and `index`.
pub(in crate::ops) struct Indexing {
    read: Entry,
    add: Entry,
    fill: Entry,
    /// The parameter that has the values to be written.
    values: &'static str,
}

pub(in crate::ops) const ELEMENTS: Indexing =
    Indexing { read: op!(gather), add: op!(scatter_add), fill: op!(scatter), values: "src" };
pub(in crate::ops) const SLICES: Indexing = Indexing {
    read: op!(index_select),
    add: op!(index_add),
    fill: op!(index_fill),
    values: "source",
};

impl Indexing {
    fn named(&self, d: &Backward, tensor: &Term) -> Term {
        tensor.with_all(self.read, [d.arg("dim"), d.arg("index")])
    }

    fn added(&self, d: &Backward, tensor: &Term, values: Term) -> Term {
        tensor.with_all(self.add, [d.arg("dim"), d.arg("index"), values])
    }

    fn filled(&self, d: &Backward, tensor: &Term, value: f64) -> Term {
        tensor.with_all(self.fill, [d.arg("dim"), d.arg("index"), value.into()])
    }

    pub(in crate::ops) fn reading(&self, d: &Backward) -> Term {
        if d.call().optional("sparse_grad") == Some(true) {
            return d.unsupported("sparse gradients");
        }
        self.added(d, &d.zero(), d.grad())
    }

    pub(in crate::ops) fn replacing(&self, d: &Backward) -> Term {
        match d.wrt {
            "input" => self.filled(d, &d.grad(), 0.0),
            "value" => self
                .filled(d, &d.grad().then(op!(zeros_like)), 1.0)
                .and(op!(ne), 0)
                .select(d.grad(), 0.0),
            _ => self.named(d, &d.grad()),
        }
    }

    pub(in crate::ops) fn adding(&self, d: &Backward) -> Term {
        match d.wrt {
            "input" => d.grad(),
            _ => self.named(d, &d.grad()).times(d.factor("alpha")),
        }
    }

    pub(in crate::ops) fn reducing(&self, d: &Backward) -> Term {
        let grad = match d.call().get("reduce") {
            "sum" => self.adding(d),
            "prod" => self.multiplying(d),
            _ => self.comparing(d),
        };
        let is_replaced = d.wrt == "input" && !d.call().get::<bool>("include_self");
        if is_replaced { self.filled(d, &grad, 0.0) } else { grad }
    }

    /// A zero has the slope that a 1 would have, unless it meets another.
    fn multiplying(&self, d: &Backward) -> Term {
        let factors = d.arg(d.wrt);
        let is_zero = factors.and(op!(eq), 0);
        let divisors = is_zero.select(1.0, &factors);
        if d.wrt == "input" {
            return d.grad() * d.again([("input", divisors.clone())]) / divisors;
        }
        let zeros = self.added(d, &d.grad().then(op!(zeros_like)), is_zero.to(d.dtype()));
        let is_alone = is_zero * self.named(d, &zeros).and(op!(eq), 1);
        let without_it = d.again([(self.values, is_alone.select(1.0, factors))]);
        is_alone.select(
            self.named(d, &(d.grad() * without_it)),
            self.named(d, &(d.grad() * d.result())) / divisors,
        )
    }

    /// All that equal the result share its gradient.
    fn comparing(&self, d: &Backward) -> Term {
        let own = d.input().and(op!(eq), d.result()).to(d.dtype());
        let sent = d.arg(self.values).and(op!(eq), self.named(d, &d.result())).to(d.dtype());
        let shares = d.grad() / self.added(d, &own, sent.clone());
        if d.wrt == "input" { own * shares } else { sent * self.named(d, &shares) }
    }
}

pub(in crate::ops) fn gather_indexed(d: &Backward) -> Term {
    d.zero().with_all(op!(put_indexed), [d.arg("dims"), d.arg("indices"), d.grad(), Term::of(true)])
}

pub(in crate::ops) fn put_indexed(d: &Backward) -> Term {
    let [dims, indices] = ["dims", "indices"].map(|name| d.arg(name));
    match d.wrt {
        "input" if d.call().get("accumulate") => d.grad(),
        "input" => {
            let zero = d.grad().with(op!(new_zeros), args![Dims::new()]);
            d.grad().with_all(op!(put_indexed), [dims, indices, zero])
        }
        _ => d.grad().with_all(op!(gather_indexed), [dims, indices]),
    }
}

/// `indices` names that parameter, and `padding` is the row that learns nothing.
pub(in crate::ops) fn embedding(d: &Backward, indices: &'static str, padding: Option<i64>) -> Term {
    if d.call().get("sparse") {
        return d.unsupported("sparse gradients");
    }
    let (count, rows) =
        (d.call().get::<&Tensor>(indices).numel(), d.arg(indices).then(op!(flatten)));
    let total =
        |zeros: Term, values| zeros.with_all(op!(index_add), [Term::of(0), rows.clone(), values]);
    let mut grad = d.grad().reshape(&[count, d.layout.shape[1]]);
    if d.call().get("scale_grad_by_freq") {
        let uses =
            total(rows.with(op!(new_zeros), args![d.layout.shape[0]]), rows.then(op!(ones_like)));
        grad = grad / uses.and(op!(take), rows.then(op!(long))).reshape(&[count, 1]);
    }
    if let Some(padding) = padding {
        grad = rows.and(op!(eq), padding).reshape(&[count, 1]).select(0.0, grad);
    }
    total(d.zero(), grad)
}
