//! Which nodes a backward pass will come to.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use crate::Tensor;
use crate::autograd::graph::{Edge, Node, Target};

/// The nodes behind the roots, by their serials.
fn reachable(roots: &[(Edge, Tensor)]) -> BTreeMap<u64, &Rc<Node>> {
    let mut nodes = BTreeMap::new();
    let mut unseen = Vec::from_iter(roots.iter().map(|(edge, _)| edge));
    while let Some(edge) = unseen.pop() {
        if let Edge::Node(node, _) = edge
            && nodes.insert(node.serial, node).is_none()
        {
            unseen.extend(node.inputs.iter().map(|input| &input.edge));
        }
    }
    nodes
}

/// For each leaf, the serial of the last node of the pass that has an edge to it.
pub(super) fn last_senders(roots: &[(Edge, Tensor)]) -> HashMap<Target, u64> {
    let mut senders = HashMap::new();
    for (serial, node) in reachable(roots) {
        for input in &node.inputs {
            if let Edge::Leaf(..) = input.edge {
                senders.entry(input.edge.target()).or_insert(serial);
            }
        }
    }
    senders
}

/// The nodes from which an edge leads to a wanted target, directly or not. One that has no known
/// inputs may lead anywhere.
pub(super) fn useful_nodes(
    roots: &[(Edge, Tensor)],
    wanted: &HashMap<Target, Option<Tensor>>,
) -> HashSet<u64> {
    let mut useful = HashSet::new();
    for (serial, node) in reachable(roots) {
        let mut targets = node.inputs.iter().map(|input| input.edge.target());
        if node.inputs.is_empty()
            || targets.any(|it| wanted.contains_key(&it) || useful.contains(&it.0))
        {
            useful.insert(serial);
        }
    }
    useful
}
