//! Performs the steps of a program.

use std::{
    cell::RefCell,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
};

use super::{
    api::{CellSink, Graph, Listener, Scope, StreamSink, Watch},
    define::{Loops, Pool, index},
};
use crate::engine::generated::{
    program::{Action, Held, Kind, Pick, Step},
    trace::{Event, Function, Injected, inject, log, trace},
};

/// How many listener calls in one step may act. Without a limit they could set each other off for ever.
const REACTIONS: usize = 6;
/// A program stops after the step that takes it past this many calls.
const CALLS: usize = 3_000;

#[derive(Clone)]
enum Sink {
    Stream(StreamSink<u8>),
    Cell(CellSink<u8>),
}

/// Every handle that the program holds. Listeners and posts find it here, and so capture none.
#[derive(Default)]
struct Variables {
    sinks: Vec<Sink>,
    listeners: Vec<Listener>,
    watches: Vec<Watch<u8>>,
    scopes: Vec<Scope>,
    registered: usize,
    reactions: usize,
}

thread_local! {
    static VARIABLES: RefCell<Variables> = RefCell::default();
    static POOL: RefCell<Option<Pool>> = const { RefCell::new(None) };
}

fn variables<R>(access: impl FnOnce(&mut Variables) -> R) -> R {
    VARIABLES.with_borrow_mut(access)
}

fn pool<R>(access: impl FnOnce(&mut Pool) -> R) -> R {
    POOL.with_borrow_mut(|pool| access(pool.as_mut().expect("a program is running")))
}

fn function(label: &'static str, salt: u8) -> Function {
    pool(|pool| pool.function(label, salt))
}

fn copy<T: Clone>(handles: &[T], pick: Pick) -> Option<T> {
    index(handles, pick).map(|index| handles[index].clone())
}

fn take<T>(handles: &mut Vec<T>, pick: Pick) -> Option<T> {
    index(handles, pick).map(|index| handles.remove(index))
}

fn sample_all() -> Vec<u8> {
    pool(|pool| pool.cells.iter().map(|(cell, _)| cell.sample()).collect())
}

fn count(graph: &Graph) {
    let nodes = super::node_count(graph);
    log(Event::Live { nodes, functions: trace(|trace| trace.functions.clone()) });
}

/// Runs the program, drops every handle, and returns how many steps it took.
pub fn run(graph: &Graph, program: &[Step]) -> usize {
    // What a failed run left behind belongs to a graph that may be broken, so it is best not touched.
    std::mem::forget((VARIABLES.take(), POOL.replace(Some(Pool::new(graph.clone())))));
    perform_all(&[Action::Sink(Kind::Cell), Action::Sink(Kind::Stream), Action::Sink(Kind::Stream)], false);
    let mut steps = 0;
    for step in program.iter().take_while(|_| !super::LEADS || trace(|trace| trace.calls.len()) < CALLS) {
        log(Event::Step(steps));
        steps += 1;
        trace(|trace| (trace.step, trace.fuse) = (steps, step.fuse.filter(|_| super::LEADS)));
        variables(|variables| variables.reactions = 0);
        let panicked = match catch_unwind(AssertUnwindSafe(|| perform(&step.action, false))) {
            Err(payload) if !payload.is::<Injected>() => resume_unwind(payload),
            outcome => outcome.is_err(),
        };
        trace(|trace| trace.fuse = None);
        count(graph);
        let watches = variables(|variables| variables.watches.iter().map(|watch| *watch.load()).collect());
        log(Event::Ended { panicked, cells: sample_all(), watches });
    }
    drop((VARIABLES.take(), POOL.take()));
    count(graph);
    steps
}

fn perform_all(actions: &[Action], scoped: bool) {
    actions.iter().for_each(|action| perform(action, scoped));
}

fn perform(action: &Action, scoped: bool) {
    let graph = pool(|pool| {
        pool.scoped = scoped;
        pool.graph.clone()
    });
    match action {
        Action::Define(definition) => drop(pool(|pool| pool.define(definition))),
        Action::Observe(definition) => listen(pool(|pool| pool.define(definition)), 0, Vec::new()),
        Action::Sink(Kind::Stream) => {
            let f = function("combine", 0);
            let (sink, stream) = graph.stream_sink_with(move |earlier, later| f.call(&[earlier, later]));
            variables(|variables| variables.sinks.push(Sink::Stream(sink)));
            pool(|pool| pool.streams.push((stream, Loops::default())));
        }
        Action::Sink(Kind::Cell) => {
            let (sink, cell) = graph.cell_sink(0);
            variables(|variables| variables.sinks.push(Sink::Cell(sink)));
            pool(|pool| pool.cells.push((cell, Loops::default())));
        }
        Action::Send(pick, value) | Action::Update(pick, value) => {
            match variables(|variables| copy(&variables.sinks, *pick)) {
                Some(Sink::Cell(sink)) if matches!(action, Action::Update(..)) => {
                    let f = function("update", *value);
                    sink.update(move |old| *old = f.call(&[*old]));
                }
                Some(Sink::Cell(sink)) => sink.send(*value),
                Some(Sink::Stream(sink)) => sink.send(*value),
                None => {}
            }
        }
        Action::Sample(pick) => log(Event::Sampled(pool(|pool| pool.cell(*pick).0.sample()))),
        Action::Watch(pick) => {
            let watch = pool(|pool| pool.cell(*pick).0.watch());
            variables(|variables| variables.watches.push(watch));
        }
        Action::Listen(kind, pick, actions) => listen(*kind, *pick, actions.clone()),
        Action::Drop(held, pick) => match held {
            Held::Stream => drop(pool(|pool| take(&mut pool.streams, *pick))),
            Held::Cell => drop(pool(|pool| take(&mut pool.cells, *pick))),
            Held::Router => drop(pool(|pool| take(&mut pool.routers, *pick))),
            Held::Sink => drop(variables(|variables| take(&mut variables.sinks, *pick))),
            Held::Listener => drop(variables(|variables| take(&mut variables.listeners, *pick))),
            Held::Watch => drop(variables(|variables| take(&mut variables.watches, *pick))),
            Held::Scope => drop(variables(|variables| take(&mut variables.scopes, *pick))),
        },
        Action::Transaction(actions) => graph.transaction(|| perform_all(actions, scoped)),
        Action::Read(actions) => graph.read(|| perform_all(actions, scoped)),
        Action::Post(actions) => {
            let (f, actions) = (function("post", 0), actions.clone());
            graph.post(move || {
                log(Event::Posted);
                f.enter(&[]);
                perform_all(&actions, false);
            });
        }
        Action::Scoped(pick, actions) => {
            let scope = pick.and_then(|pick| variables(|variables| copy(&variables.scopes, pick)));
            let scope = scope.unwrap_or_else(|| {
                let scope = graph.scope();
                variables(|variables| variables.scopes.push(scope.clone()));
                scope
            });
            scope.build(|| perform_all(actions, true));
        }
        Action::Keep(scope, listener) => {
            if let Some(scope) = variables(|variables| copy(&variables.scopes, *scope))
                && let Some(listener) = variables(|variables| take(&mut variables.listeners, *listener))
            {
                scope.keep(listener);
            }
        }
        Action::Close(pick) => {
            if let Some(scope) = variables(|variables| take(&mut variables.scopes, *pick)) {
                scope.close();
            }
        }
        Action::Panic => inject(),
    }
}

fn listen(kind: Kind, pick: Pick, actions: Vec<Action>) {
    let f = function("listener", 0);
    let listener = variables(|variables| {
        variables.registered += 1;
        variables.registered - 1
    });
    let react = move |value: &u8| {
        log(Event::Heard { listener, value: *value, cells: sample_all() });
        f.enter(&[*value]);
        if !actions.is_empty() && variables(|variables| variables.reactions < REACTIONS) {
            variables(|variables| variables.reactions += 1);
            perform_all(&actions, false);
        }
    };
    let listener = match kind {
        Kind::Stream => pool(|pool| pool.stream(pick)).0.listen(react),
        Kind::Cell => pool(|pool| pool.cell(pick)).0.listen(react),
    };
    variables(|variables| variables.listeners.push(listener));
}
