//! The builtins that need a session: its debugger, its help and its history.

use std::rc::Rc;

use super::debugger;
use crate::commands;
use crate::value::{Module, Native, Value};

pub(super) static NAMES: Module = Module {
    functions: &[
        Native::new("breakpoint", "", debugger::breakpoint)
            .help("Stops the code, and opens a prompt in the frame that calls it."),
        Native::new("help", "topic=...", |this, args| {
            let document = commands::on_topic(this, args.given("topic"))?;
            this.output.show(&document).map(Value::from)
        })
        .help("Describes a value, or the command or the device that a str names."),
    ],
    values: |this| {
        // An empty input comes first, so that `In[1]` is the first that was typed.
        let inputs = [""].into_iter().chain(this.history.iter().map(|input| input.trim_end()));
        vec![
            ("In", Value::list(inputs.map(Value::from).collect())),
            ("Out", Value::Dict(Rc::clone(&this.prompt.results))),
        ]
    },
    ..Module::new("builtins", "")
};
