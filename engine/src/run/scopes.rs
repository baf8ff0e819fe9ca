//! Modes that last while some code runs. A guard ends each, so that a panic ends it too.
//!
//! The code gets the `host` back, which is a context or whatever owns one.

use std::mem;
use std::rc::Rc;

use scopeguard::{ScopeGuard, guard};

use crate::{Column, ColumnMode, Context, Outcome, Run, Trace, Value};

impl Context {
    /// Runs code as the code of a layer, such as `blocks.3.out (Linear)`, or with `None` of no layer.
    pub fn in_module<H: AsMut<Self>, T>(
        host: &mut H,
        module: Option<Rc<str>>,
        run: impl FnOnce(&mut H) -> T,
    ) -> T {
        let outer = mem::replace(&mut host.as_mut().location.module, module);
        run(&mut guard(host, |host| host.as_mut().location.module = outer))
    }

    /// Runs code as the body of the user's `function`, which the present place calls.
    pub fn in_function<H: AsMut<Self>, T>(
        host: &mut H,
        function: Rc<str>,
        run: impl FnOnce(&mut H) -> T,
    ) -> T {
        let location = &mut host.as_mut().location;
        let outer = location.clone();
        location.calls = outer.calls.entering(function, outer.place.clone());
        run(&mut guard(host, |host| host.as_mut().location = outer))
    }

    /// Runs code as one column of a comparison, and then puts everything back as it was.
    ///
    /// The settings are the column's. Every older tensor that an op meets is swapped for a private
    /// copy, with the same strides, aliasing and marks. `run` gives the outcome of the column, and
    /// whatever else its caller wants.
    pub fn in_column<H: AsMut<Self>, T>(
        host: &mut H,
        column: &Column,
        mode: ColumnMode,
        run: impl FnOnce(&mut H) -> (Outcome, T),
    ) -> (Run, T) {
        let cx = host.as_mut();
        cx.columns.enter(column, mode, &mut cx.globals, cx.findings.garbage_reads());
        let mut host = guard(host, |host| {
            let cx = host.as_mut();
            cx.columns.abandon(&mut cx.globals);
        });
        let (outcome, result) = run(&mut host);
        let cx = ScopeGuard::into_inner(host).as_mut();
        (cx.columns.leave(&outcome, &mut cx.globals, cx.findings.garbage_reads()), result)
    }

    /// Runs code only to look at what it does. No tensor or setting stays changed.
    pub fn isolated<H: AsMut<Self>, T>(host: &mut H, run: impl FnOnce(&mut H) -> T) -> T {
        let column = host.as_mut().default_device().into();
        let run = |host: &mut H| (Outcome::Value(Value::None), run(host));
        Self::in_column(host, &column, ColumnMode::InPlace, run).1
    }

    /// Also gives the ops of the code that made or wrote a tensor.
    pub fn traced<H: AsMut<Self>, T>(host: &mut H, run: impl FnOnce(&mut H) -> T) -> (T, Trace) {
        host.as_mut().history.start_trace();
        let mut host = guard(host, |host| drop(host.as_mut().history.finish_trace()));
        let result = run(&mut host);
        (result, ScopeGuard::into_inner(host).as_mut().history.finish_trace())
    }

    /// Runs a backward pass, which moves the location to each node in turn.
    pub(crate) fn in_backward<H: AsMut<Self>, T>(
        host: &mut H,
        create_graph: bool,
        run: impl FnOnce(&mut H) -> T,
    ) -> T {
        let cx = host.as_mut();
        let location = cx.location.clone();
        cx.location.module = None;
        let grad_enabled = mem::replace(&mut cx.globals.grad_enabled, create_graph);
        let is_in_backward = mem::replace(&mut cx.autograd.is_in_backward, true);
        run(&mut guard(host, |host| {
            let cx = host.as_mut();
            cx.location = location;
            cx.globals.grad_enabled = grad_enabled;
            cx.autograd.is_in_backward = is_in_backward;
        }))
    }
}
