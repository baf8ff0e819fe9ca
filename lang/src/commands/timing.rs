//! `%time` and `%timeit`.

use std::rc::Rc;
use std::time::{Duration, Instant};

use super::{bad_usage, code, no_arguments};
use crate::error::Result;
use crate::eval::{Frame, Interpreter};
use crate::{Document, Line, Role, show, syntax};

/// Without `-n`, a run has as many loops as take this long.
const MIN_RUN_TIME: Duration = Duration::from_millis(200);
const DEFAULT_RUNS: usize = 7;

pub(super) fn time(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    let run = code(frame)?;
    let start = Instant::now();
    let value = run(this)?;
    let elapsed = start.elapsed();
    let mut document = this.result(value)?;
    document.labelled(Role::Faint, "wall time", format!("{elapsed:.2?}"));
    Ok(document)
}

pub(super) fn time_cell(this: &mut Interpreter, line: &Frame, body: &Frame) -> Result<Document> {
    no_arguments(line, "")?;
    time(this, body)
}

struct Repeats {
    loops: Option<usize>,
    runs: usize,
}

/// The options `-n` and `-r`, and the code after them.
fn split_options(frame: &Frame) -> Result<(Repeats, Frame)> {
    let mut repeats = Repeats { loops: None, runs: DEFAULT_RUNS };
    let mut source = frame.source.clone();
    loop {
        let option = source.code().get(..2).filter(|start| ["-n", "-r"].contains(start));
        let Some(is_loops) = option.map(|option| option == "-n") else { break };
        let (number, rest) = source.split_at(2).1.split_word();
        // Anything else is code, such as `-n * 2`.
        let Ok(number) = number.code().parse::<usize>() else { break };
        match number {
            0 => return Err(bad_usage(frame, "-n and -r must be at least 1")),
            _ if is_loops => repeats.loops = Some(number),
            _ => repeats.runs = number,
        }
        source = rest;
    }
    Ok((repeats, frame.with_source(source)))
}

pub(super) fn timeit(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    let (repeats, body) = split_options(frame)?;
    measure(this, &repeats, None, &body)
}

pub(super) fn timeit_cell(this: &mut Interpreter, line: &Frame, body: &Frame) -> Result<Document> {
    let (repeats, setup) = split_options(line)?;
    measure(this, &repeats, Some(&setup), body)
}

fn measure(
    this: &mut Interpreter,
    repeats: &Repeats,
    setup: Option<&Frame>,
    body: &Frame,
) -> Result<Document> {
    this.transcript.obstacle = Some("because it measures time");
    // As in IPython, what the code assigns does not stay in the session.
    let is_global = Rc::ptr_eq(&body.scope, &this.globals);
    let scope = if is_global { body.scope.over_globals() } else { Rc::clone(&body.scope) };
    let within = |frame: &Frame| Frame { scope: Rc::clone(&scope), source: frame.source.clone() };
    let (setup, body) = (setup.map(within), within(body));
    let run = code(&body)?;
    let mut timed = |loops: usize| -> Result<Duration> {
        if let Some(setup) = &setup {
            this.exec_block(setup, &syntax::parse(&setup.source)?)?;
        }
        let start = Instant::now();
        for _ in 0..loops {
            this.check_interrupt()?;
            run(this)?;
        }
        Ok(start.elapsed())
    };
    let mut loops = repeats.loops.unwrap_or(1);
    if repeats.loops.is_none() {
        // The first call may load a module, and would pass for a slow loop.
        timed(1)?;
        while let Some(short) = Some(timed(loops)?).filter(|time| *time < MIN_RUN_TIME) {
            loops *= if short < MIN_RUN_TIME / 10 { 10 } else { 2 };
        }
    }
    let times = (0..repeats.runs).map(|_| Ok(timed(loops)?.as_secs_f64() / loops as f64));
    let times: Vec<f64> = times.collect::<Result<_>>()?;
    let mean = times.iter().sum::<f64>() / times.len() as f64;
    let variance = times.iter().map(|time| (time - mean).powi(2)).sum::<f64>() / times.len() as f64;
    let [mean, deviation] = [mean, variance.sqrt()].map(Duration::from_secs_f64);
    let (runs, loops) = (show::count(repeats.runs, "run"), show::count(loops, "loop"));
    Ok(Document::of_prose(
        Line::from(format!("{mean:.1?} ± {deviation:.1?} per loop "))
            .with(Role::Faint, format!("(mean ± std. dev. of {runs}, {loops} each)")),
    ))
}
