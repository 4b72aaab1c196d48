//! Generated programs, compared with a model of the semantics.
//!
//! `SELTZER_PROGRAMS` sets how many programs run, and `SELTZER_SEED` picks other ones.

mod model;
mod on_library;
mod on_model;
mod program;
mod trace;

use std::{cell::RefCell, collections::BTreeSet, env};

use proptest::test_runner::{Config, RngSeed, TestCaseError, TestRunner};

use self::{
    model::Census,
    program::{Step, program},
    trace::{Call, Event, Trace, traced},
};

/// Each must occur in some program. An operator's name means that it fired.
const SITUATIONS: &[&str] = &[
    "stream sink",
    "cell sink",
    "map",
    "map_to",
    "filter",
    "filter_map",
    "merge",
    "or_else",
    "merge_all",
    "snapshot",
    "snapshot2",
    "gate",
    "hold",
    "fold",
    "scan",
    "dedup",
    "once",
    "defer",
    "split",
    "route",
    "select",
    "cell map",
    "lift",
    "lift3",
    "lift_all",
    "compute",
    "cell dedup",
    "updates",
    "values",
    "watch",
    "listen",
    "cell listen",
    "cell switch",
    "stream switch",
    "forward stream",
    "forward cell",
    "simultaneous sends",
    "two sends are combined",
    "a merge joins simultaneous firings",
    "several inputs of a lift step together",
    "a computed cell changes what it reads",
    "a computed cell newly reads a cell that steps",
    "a computed cell keeps its value",
    "a computed cell waits for a loop",
    "a failed instant had changed what a computed cell reads",
    "dedup drops a repeat",
    "values is made as its cell steps",
    "a cell switch moves to a cell that steps",
    "a first value waits for a loop",
    "a node fires in the propagation that built it",
    "two splits fire together",
    "a child has a child",
    "a listener builds nodes",
    "a listener is dropped just before its call",
    "a send is queued",
    "a queued transaction has several sends",
    "a body panics",
    "propagation panics",
    "a child panics",
    "a listener panics before another",
    "a failed instant had built nodes",
    "a post outlives a failed body",
    "a post is discarded",
    "a scope is closed on live nodes",
    "a loop is freed",
];

fn setting(name: &str, default: u32) -> u32 {
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number: {text}")))
}

/// Runs `check` on each program, shrinks a failure, and makes sure that the programs reached every situation.
fn for_all_programs(check: impl Fn(&[Step]) -> Result<Census, String>) {
    let config = Config {
        cases: setting("SELTZER_PROGRAMS", 600),
        rng_seed: RngSeed::Fixed(setting("SELTZER_SEED", 0).into()),
        failure_persistence: None,
        max_shrink_iters: 20_000,
        ..Config::default()
    };
    let reached = RefCell::new(Census::new());
    let outcome = TestRunner::new(config).run(&program(), |program| {
        for (situation, times) in check(&program).map_err(TestCaseError::fail)? {
            *reached.borrow_mut().entry(situation).or_default() += times;
        }
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{}", describe(failure));
    }
    let reached = reached.into_inner();
    println!("{reached:#?}");
    let missed: Vec<_> = SITUATIONS.iter().filter(|situation| !reached.contains_key(*situation)).collect();
    assert!(missed.is_empty(), "no program reached {missed:?}");
}

fn describe(failure: proptest::test_runner::TestError<Vec<Step>>) -> String {
    match failure {
        proptest::test_runner::TestError::Fail(reason, program) => {
            let steps: Vec<_> = program.iter().enumerate().map(|(n, step)| format!("{n}: {step:?}")).collect();
            format!("{reason}\nin the program\n{}", steps.join("\n"))
        }
        other => other.to_string(),
    }
}

/// The library runs first. The model then follows it where the semantics leave a choice: which call panics, and which
/// stream's listeners go next.
fn compare(program: &[Step]) -> Result<Census, String> {
    let mut steps = 0;
    let library = traced(BTreeSet::new(), || steps = on_library::run(&seltzer::Graph::new(), program));
    let graph = model::Graph::new();
    graph.break_ties(library.events.iter().filter_map(|event| match event {
        Event::Heard { listener, .. } => Some(*listener),
        _ => None,
    }));
    let model = traced(library.doomed.clone(), || _ = on_model::run(&graph, &program[..steps]));

    let length = library.events.len().max(model.events.len());
    if let Some(at) = (0..length).find(|&at| library.events.get(at) != model.events.get(at)) {
        let (before, library, model) =
            (&library.events[at.saturating_sub(5)..at], library.events.get(at), model.events.get(at));
        return Err(format!("after {before:?}\nthe library had {library:?}\nand the model had {model:?}"));
    }
    for (who, one, other) in [("library", &library, &model), ("model", &model, &library)] {
        if let Some(call) = extra_call(one, other) {
            return Err(format!("only the {who} made {call:?}"));
        }
    }
    match library.events.last() {
        Some(Event::Live { nodes: 0, functions }) if functions.is_empty() => Ok(graph.reached()),
        last => Err(format!("the run ended with {last:?}")),
    }
}

/// The model asks each node once in an instant, so a function that runs twice shows here.
fn extra_call<'a>(one: &'a Trace, other: &Trace) -> Option<&'a Call> {
    let extra = one.calls.iter().filter(|(name, _)| !other.calls.contains_key(name));
    let is_specified = |call: &&Call| !one.cut_short.contains(&call.period) && !one.overrun.contains(&call.period);
    extra.map(|(_, call)| call).filter(is_specified).min()
}

#[test]
fn the_library_agrees_with_the_model() {
    for_all_programs(compare);
}
