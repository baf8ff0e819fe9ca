//! The backward pass: the nodes from the latest to the earliest, and each leaf after its last node.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use super::node::{fitted, join_gradients};
use super::nonfinite::Watch;
use super::reach::{last_senders, useful_nodes};
use crate::autograd::graph::{Body, Callback, Edge, Hook, Input, Node, Target};
use crate::error::{bail, ensure, error};
use crate::op::term::Term;
use crate::place::Location;
use crate::{Context, Error, Result, Tensor, Tuple, args, op};

/// Whoever runs a backward pass, and owns its hooks and custom functions.
pub trait Host: AsMut<Context> {
    /// What a callback may fail with.
    type Error: From<Error>;

    /// Calls a hook with one gradient, or a custom function with one for each of its outputs.
    /// It gives the hook's replacement if there is one, or a gradient for each input.
    fn call_back(
        &mut self,
        callback: &Callback,
        grads: Vec<Option<Tensor>>,
    ) -> Result<Vec<Option<Tensor>>, Self::Error>;
}

impl Host for Context {
    type Error = Error;

    fn call_back(&mut self, _: &Callback, _: Vec<Option<Tensor>>) -> Result<Vec<Option<Tensor>>> {
        bail!(Runtime, "this graph has a callback, so its own host must run it")
    }
}

/// A backward pass that is yet to run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Pass {
    /// Each with its gradient, which for one element may be left out.
    pub roots: Vec<(Tensor, Option<Tensor>)>,
    /// If given, only their gradients are computed. They are the result, and no `.grad` changes.
    pub inputs: Option<Vec<Tensor>>,
    /// Whether the gradients of the `inputs` are added to `.grad` instead.
    pub accumulates: bool,
    /// Whether the nodes keep their saved tensors for another pass.
    pub retain_graph: bool,
    /// Whether the pass is tracked itself, so that its gradients can be differentiated.
    pub create_graph: bool,
}

struct Runner<'a, H> {
    host: &'a mut H,
    pass: &'a Pass,
    /// The gradients that have arrived at each node's outputs, and at each leaf.
    waiting: BTreeMap<u64, (Rc<Node>, Vec<Option<Tensor>>)>,
    leaves: BTreeMap<Target, (Tensor, Tensor)>,
    wanted: HashMap<Target, Option<Tensor>>,
    /// The nodes that lead to the wanted inputs, if only those count.
    useful: Option<HashSet<u64>>,
    watch: Watch,
}

impl Pass {
    fn is_accumulating(&self) -> bool {
        self.accumulates || self.inputs.is_none()
    }

    /// Gives the gradient of each of [`Self::inputs`], or `None` for one that it did not reach.
    pub fn run<H: Host>(&self, host: &mut H) -> Result<Vec<Option<Tensor>>, H::Error> {
        Context::in_backward(host, self.create_graph, |host| {
            let mut runner = Runner {
                host,
                pass: self,
                waiting: BTreeMap::new(),
                leaves: BTreeMap::new(),
                wanted: HashMap::new(),
                useful: None,
                watch: Watch::new(&self.roots)?,
            };
            runner.run()
        })
    }
}

impl<H: Host> Runner<'_, H> {
    fn run(&mut self) -> Result<Vec<Option<Tensor>>, H::Error> {
        let cx = self.host.as_mut();
        let caller = cx.location().clone();
        let mut roots = Vec::new();
        for (root, given) in &self.pass.roots {
            let edge = edge_of(cx, root, "the tensor to differentiate")?;
            let grad = first_gradient(cx, root, given.as_ref())?;
            let grad = shaped_as_made(cx, &edge, grad)?;
            roots.push((edge, grad));
        }
        let mut targets = Vec::new();
        for input in self.pass.inputs.iter().flatten() {
            targets.push(edge_of(cx, input, "one of the inputs")?.target());
            if self.pass.accumulates {
                input.retain_grad()?;
            }
        }
        self.wanted.extend(targets.iter().map(|&target| (target, None)));
        self.useful = self.pass.inputs.as_ref().map(|_| useful_nodes(&roots, &self.wanted));
        // PyTorch runs the node of such an input too, and so its hooks.
        if let Some(useful) = self.useful.as_mut().filter(|_| self.pass.accumulates) {
            useful.extend(targets.iter().map(|(serial, _)| serial));
        }
        let last_senders = last_senders(&roots);
        for (edge, grad) in roots {
            if self.is_useful(&edge) {
                self.send(&edge, grad)?;
            }
        }

        while let Some((_, (node, grads))) = self.waiting.pop_last() {
            let module = Some(node.name.get().into());
            let forward = if node.location.place.is_some() { &node.location } else { &caller };
            self.host.as_mut().set_location(Location { module, ..forward.clone() });
            self.step(&node, grads)?;

            self.host.as_mut().set_location(caller.clone());
            for input in &node.inputs {
                let target = input.edge.target();
                if last_senders.get(&target) == Some(&node.serial)
                    && let Some((leaf, grad)) = self.leaves.remove(&target)
                {
                    self.finish_leaf(target, &leaf, grad)?;
                }
            }
        }
        // Those that are roots, or whose last node got no gradient.
        for (target, (leaf, grad)) in std::mem::take(&mut self.leaves) {
            self.finish_leaf(target, &leaf, grad)?;
        }
        let cx = self.host.as_mut();
        if self.pass.is_accumulating() {
            cx.note_backward_pass(&self.pass.roots);
        }
        Ok(targets.iter().map(|target| self.wanted[target].clone()).collect())
    }

    fn is_useful(&self, edge: &Edge) -> bool {
        let Some(useful) = &self.useful else { return true };
        self.wanted.contains_key(&edge.target())
            || matches!(edge, Edge::Node(node, _) if useful.contains(&node.serial))
    }

    /// The gradients that have arrived at `node`, which is hereby due to run.
    fn arrivals(&mut self, node: &Rc<Node>) -> &mut [Option<Tensor>] {
        let fresh = || (Rc::clone(node), vec![None; node.outputs.len()]);
        &mut self.waiting.entry(node.serial).or_insert_with(fresh).1
    }

    fn send(&mut self, edge: &Edge, grad: Tensor) -> Result<()> {
        let known = match edge {
            Edge::Leaf(..) => self.leaves.remove(&edge.target()).map(|(_, known)| known),
            Edge::Node(node, output) => self.arrivals(node)[*output].take(),
        };
        let cx = self.host.as_mut();
        let total = known
            .map_or(Ok(grad.clone()), |known| cx.invoke_tensor(op!(add), args![known, grad]))?;
        match edge {
            Edge::Leaf(leaf, _) => _ = self.leaves.insert(edge.target(), (leaf.clone(), total)),
            Edge::Node(node, output) => self.arrivals(node)[*output] = Some(total),
        }
        Ok(())
    }

    fn hooked(&mut self, hook: &Callback, grad: Tensor) -> Result<Tensor, H::Error> {
        let Some(new) = self.host.call_back(hook, vec![Some(grad.clone())])?.pop().flatten() else {
            return Ok(grad);
        };
        if (new.shape(), new.dtype()) != (grad.shape(), grad.dtype()) {
            return Err(error!(Runtime, "a hook must keep the gradient's shape and dtype").into());
        }
        Ok(new)
    }

    fn deliver(&mut self, target: Target, grad: &Tensor) {
        if let Some(found) = self.wanted.get_mut(&target).filter(|_| !self.pass.accumulates) {
            *found = Some(grad.clone());
        }
    }

    fn finish_leaf(
        &mut self,
        target: Target,
        leaf: &Tensor,
        mut grad: Tensor,
    ) -> Result<(), H::Error> {
        let hooks = leaf.state().autograd.hooks.clone();
        for hook in &hooks {
            grad = self.hooked(hook, grad)?;
        }
        if !self.pass.is_accumulating() || !leaf.requires_grad() {
            self.deliver(target, &grad);
            return Ok(self.watch.arrive(self.host.as_mut(), &grad)?);
        }
        let accumulator = leaf.accumulator();
        let grads = accumulator.run_before(self.host, vec![Some(grad)])?;
        if let Some(grad) = &grads[0] {
            let cx = self.host.as_mut();
            let total = accumulate(cx, leaf, grad, grad.has_one_handle())?;
            self.watch.arrive(cx, &total)?;
            let hooks = Hook::present(&leaf.state().autograd.accumulation_hooks);
            for hook in &hooks {
                self.host.call_back(hook, vec![Some(leaf.clone())])?;
            }
        }
        accumulator.run_after(self.host, Vec::new(), &grads).map(drop)
    }

    fn step(&mut self, node: &Rc<Node>, mut grads: Vec<Option<Tensor>>) -> Result<(), H::Error> {
        let hooks = node.hooks.borrow().clone();
        for (output, hook) in &hooks {
            match grads[*output].take() {
                Some(grad) => grads[*output] = Some(self.hooked(hook, grad)?),
                // Only other outputs of the node got a gradient. PyTorch calls the hook all the same.
                None => drop(self.host.call_back(hook, vec![None])?),
            }
        }
        let retained = node.retained.borrow().clone();
        for (output, grad) in grads.iter().enumerate() {
            let Some(grad) = grad else { continue };
            self.deliver((node.serial, output), grad);
            let keepers = retained.iter().filter(|(own, _)| *own == output);
            for keeper in keepers.filter_map(|(_, keeper)| keeper.upgrade()) {
                accumulate(self.host.as_mut(), &keeper, grad, false)?;
            }
        }
        if self.useful.as_ref().is_some_and(|useful| !useful.contains(&node.serial)) {
            return Ok(());
        }
        let grads = node.own_hooks.run_before(self.host, grads)?;
        node.check()?;
        let settings = self.host.as_mut().settings();
        if settings.deterministic && !settings.warn_only {
            grads.iter().flatten().try_for_each(|grad| node.check_deterministic(grad))?;
        }

        let body = node.body.borrow().clone();
        let mut given = match body {
            Body::Custom(callback, count) => {
                Some(self.call_custom(node, (&callback, count), grads.clone())?)
            }
            Body::Measured(measured) if grads.iter().any(Option::is_some) => {
                let given =
                    self.host.as_mut().measured_gradients((node.name.get(), &measured), &grads);
                Some(given.map_err(|error| error.telling("forward", Some(node.forward())))?)
            }
            Body::Pieces(join, dim) => {
                Some(vec![join_gradients(self.host.as_mut(), node, (join, dim), &grads)?])
            }
            _ => None,
        };
        // Unless a hook wants to see them all, each gradient is passed on at once, to save memory.
        let places = (!node.own_hooks.after.borrow().is_empty()).then(|| node.places_of_edges());
        let mut held = places.flatten().map(|places| (places, vec![None; node.inputs.len()]));
        for (nth, input) in node.inputs.iter().enumerate() {
            let is_useful = self.is_useful(&input.edge);
            let cx = self.host.as_mut();
            let grad = match &mut given {
                Some(given) => given[input.slot.1].take(),
                None if is_useful && let Some(term) = node.term(input, &grads) => {
                    let grad = if node.is_autocast() {
                        evaluate(cx, node, &term)
                    } else {
                        cx.without_autocast(|cx| evaluate(cx, node, &term))
                    };
                    grad.map_err(|error| error.telling("forward", Some(node.forward())))?
                }
                None => None,
            };
            if let Some(grad) = grad.filter(|_| is_useful) {
                let grad = fitted(cx, grad, node, &input.summary)?;
                self.watch.check(cx, (node, input), &grads, &grad)?;
                match &mut held {
                    Some((_, held)) => held[nth] = Some(grad),
                    None => self.pass_on(input, grad)?,
                }
            } else if let (Edge::Node(next, _), true) = (&input.edge, is_useful) {
                // It runs all the same, and a custom function then gets zeros.
                self.arrivals(next);
            }
        }
        if let Some((places, mut held)) = held {
            let of_edges = places.iter().map(|&place| held[place?].take()).collect();
            let of_edges = node.own_hooks.run_after(self.host, of_edges, &grads)?;
            for (place, grad) in places.into_iter().zip(of_edges).filter_map(|(a, b)| a.zip(b)) {
                self.pass_on(&node.inputs[place], grad)?;
            }
        }
        if !self.pass.retain_graph && !self.host.as_mut().columns().is_borrowed(node.serial) {
            node.free();
        }
        Ok(())
    }

    fn pass_on(&mut self, input: &Input, grad: Tensor) -> Result<()> {
        let grad = shaped_as_made(self.host.as_mut(), &input.edge, grad)?;
        self.send(&input.edge, grad)
    }

    fn call_custom(
        &mut self,
        node: &Node,
        (callback, count): (&Callback, usize),
        grads: Vec<Option<Tensor>>,
    ) -> Result<Vec<Option<Tensor>>, H::Error> {
        let given = self.host.call_back(callback, grads)?;
        if given.len() < count || given[count..].iter().any(Option::is_some) {
            return Err(error!(
                Runtime,
                "{node:?} must give {count} gradients, not {}",
                given.len()
            )
            .into());
        }
        Ok(given)
    }
}

fn edge_of(cx: &mut Context, tensor: &Tensor, role: &str) -> Result<Edge> {
    cx.touch(tensor)?;
    let refusal = || {
        error!(Runtime, "{role} does not require grad").telling("cause", tensor.cut_from_graph())
    };
    tensor.edge()?.ok_or_else(refusal)
}

/// Under no_grad, an op such as `unsqueeze_` may have changed a tensor's shape since its node made it.
fn shaped_as_made(cx: &mut Context, edge: &Edge, grad: Tensor) -> Result<Tensor> {
    match edge {
        Edge::Node(node, output) if grad.shape() != node.outputs[*output].layout.shape => {
            fitted(cx, grad, node, &node.outputs[*output])
        }
        _ => Ok(grad),
    }
}

fn first_gradient(cx: &mut Context, root: &Tensor, given: Option<&Tensor>) -> Result<Tensor> {
    let Some(given) = given else {
        ensure!(
            root.numel() == 1,
            Runtime,
            "a tensor of {} elements needs a gradient to start from",
            root.numel()
        );
        ensure!(
            !root.dtype().is_complex(),
            Runtime,
            "a complex tensor needs a gradient to start from"
        );
        return cx.invoke_tensor(op!(ones_like), args![root]);
    };
    let (own, theirs) = (root.shape(), given.shape());
    ensure!(
        own == theirs,
        Runtime,
        "the gradient has the shape {}, not {}",
        Tuple(&theirs),
        Tuple(&own)
    );
    ensure!(
        given.dtype().is_complex() == root.dtype().is_complex(),
        Runtime,
        "a tensor of {} cannot start from a gradient of {}",
        root.dtype(),
        given.dtype()
    );
    cx.invoke_tensor(op!(to), args![given, root.dtype()])
}

/// Adds to `.grad`. A new one has the strides that the tensor is promised. It is a copy, unless
/// nobody else holds `grad`, which `is_spare` says.
fn accumulate(cx: &mut Context, tensor: &Tensor, grad: &Tensor, is_spare: bool) -> Result<Tensor> {
    cx.touch(tensor)?;
    let known = tensor.state().autograd.gradient.clone();
    let total = match known {
        None => cx.invoke_tensor(op!(accumulate_grad), args![grad, tensor, is_spare])?,
        Some(known) => {
            let add = if cx.is_grad_enabled() { op!(add) } else { op!(add_) };
            cx.invoke_tensor(add, args![known, grad])?
        }
    };
    tensor.update(|state| state.autograd.gradient = Some(total.clone()));
    cx.columns_mut().note_gradient(tensor);
    Ok(total)
}

/// Runs the ops of a derivative, which PyTorch may have in one kernel. Some give no gradient.
fn evaluate(cx: &mut Context, node: &Node, derivative: &Term) -> Result<Option<Tensor>> {
    if let Some(uncertainties) = cx.columns_mut().uncertainties() {
        uncertainties.start_derivative(node.is_atomic.get());
    }
    let grad = derivative.value(cx).map(|grad| grad.as_tensor().cloned());
    if let Some(uncertainties) = cx.columns_mut().uncertainties() {
        uncertainties.finish_derivative();
    }
    grad
}
