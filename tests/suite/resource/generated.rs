//! Random histories, each run on the library and on a plain model.

mod cache;
mod cache_model;
mod pages;
mod resource;

use std::{
    collections::BTreeSet,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    time::Duration,
};

use fastrand::Rng;
use seltzer::{EventLoop, Graph};

use crate::resource::server::Reply;

/// The states that the histories have reached, with each value's text left out, and the rare rules that they have met.
type Reached = BTreeSet<String>;

fn note(reached: &mut Reached, shown: &str) {
    let words = shown.split(' ').map(|word| if word.starts_with('v') { "value" } else { word });
    reached.insert(words.collect::<Vec<_>>().join(" "));
}

/// The histories must reach every state of a `Load`, and the given cases too. `SELTZER_PROGRAMS` sets their number.
fn for_each_seed(history: impl Fn(u64, &mut Reached), cases: &[&str]) {
    let mut reached = Reached::new();
    let seeds = std::env::var("SELTZER_PROGRAMS").map_or(100, |count| count.parse().expect("a number of histories"));
    (0..seeds).for_each(|seed| history(seed, &mut reached));
    let states = [
        "",
        "failed",
        "loading",
        "panicked",
        "value",
        "value failed",
        "value loading",
        "value loading previous",
        "value panicked",
    ];
    assert_eq!(reached, states.iter().chain(cases).map(|case| case.to_string()).collect());
}

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// A graph in which a listener's failed assertion is not lost.
fn strict_graph(main: &EventLoop) -> (Graph, crate::support::Log<String>) {
    let reports = crate::support::Log::new();
    let report = reports.clone();
    (
        Graph::builder()
            .executor(main.executor())
            .clock(main.clock())
            .on_panic(move |panic| report.push(panic.to_string()))
            .on_unhandled(|_| {})
            .build(),
        reports,
    )
}

/// How a fetch is to end, and the value or the error that is then to be shown.
fn random_reply(rng: &mut Rng, step: usize) -> (Reply, Result<String, &'static str>) {
    match rng.u8(..7) {
        0 => (Reply::Error, Err("failed")),
        1 => (Reply::Panic, Err("panicked")),
        2 => (Reply::Value("poison".into()), Err("panicked")),
        _ => (Reply::Value(format!("v{step}")), Ok(format!("v{step}"))),
    }
}

/// Runs `body` in a transaction that fails, once all that it reaches has run.
fn rolled_back(graph: &Graph, body: impl FnOnce()) {
    let (trip, tripped) = graph.cell_sink(false);
    let deep = (0..10).fold(tripped.clone(), |cell, _| cell.lift(&tripped, |a, _| *a));
    let _fails = deep.map(|tripped| tripped.then(|| -> () { resume_unwind(Box::new("undone")) }));
    let transaction = || {
        graph.transaction(|| {
            body();
            trip.send(true);
        });
    };
    assert!(catch_unwind(AssertUnwindSafe(transaction)).is_err());
}
