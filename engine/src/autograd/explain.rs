//! Why a tensor has no gradient.

use std::rc::Rc;

use super::{Autograd, Grad};
use crate::{Event, Place, Tensor};

/// How many of the ops behind a tensor are searched for a cut.
const MAX_SEARCHED: usize = 2000;

/// The latest backward pass, by the history of its roots.
pub(crate) struct LastPass {
    place: Option<Place>,
    roots: Vec<Rc<Event>>,
}

impl LastPass {
    pub(crate) fn of(place: Option<Place>, roots: &[(Tensor, Option<Tensor>)]) -> Self {
        Self { place, roots: roots.iter().flat_map(|(root, _)| root.chain(1).events).collect() }
    }
}

fn cut(event: &Event) -> Option<String> {
    event.cut.map(|how| format!("the graph was cut by {event}, {how}"))
}

impl Tensor {
    /// The latest op that wrote to its storage, and where.
    pub fn changed_by(&self) -> Option<String> {
        self.storage().write_log().latest().map(|write| write.to_string())
    }

    /// Where the ops behind this tensor left the graph, if they were ever in it.
    pub(crate) fn cut_from_graph(&self) -> Option<String> {
        self.chain(MAX_SEARCHED).events.iter().rev().find_map(|event| cut(event))
    }
}

impl Autograd {
    /// Why `.grad` of `tensor` is None.
    pub(crate) fn missing_gradient(&self, tensor: &Tensor) -> String {
        let autograd = tensor.state().autograd.clone();
        match (&autograd.grad, &self.last_pass) {
            (Grad::Off, _) if !tensor.requires_grad() => match tensor.cut_from_graph() {
                Some(cut) => format!("it does not require grad: {cut}"),
                None => "it does not require grad, and neither did anything that it was made of"
                    .to_owned(),
            },
            (Grad::Node(node, _), _) if !tensor.retains_grad() => format!(
                "it is no leaf, as {} made it; only a leaf keeps its gradient, unless retain_grad() \
                 is called before backward()",
                node.forward()
            ),
            _ if let Some(place) = &autograd.cleared => {
                format!("it was set to None at {place}, and no backward() has reached it since")
            }
            (_, None) => "no backward() has run yet".to_owned(),
            (_, Some(LastPass { place, roots })) => {
                let own = tensor.made_so_by(|_, _| true);
                let is_from_it = |event: &&Rc<Event>| {
                    let before = Event::behind(vec![Rc::clone(event)], MAX_SEARCHED).events;
                    before.iter().any(|earlier| own.iter().any(|own| own.is_same_call(earlier)))
                };
                let events = Event::behind(roots.clone(), MAX_SEARCHED).events;
                let found = events.iter().filter(|event| event.cut.is_some()).find(is_from_it);
                let reason = found.and_then(|event| cut(event)).unwrap_or(
                    "its result does not depend on this tensor, or only through a Python number"
                        .to_owned(),
                );
                let place = place.as_ref().map(|place| format!(" at {place}")).unwrap_or_default();
                format!("backward(){place} did not reach it: {reason}")
            }
        }
    }
}
