//! Values and closures whose `Clone`, `Drop`, `Hash` and `Eq` panic or call back into the graph.
//!
//! One scenario passes such values through every kind of node and every phase. It runs once for each mischief at each
//! point where the library calls one of those methods. Under a sanitizer this is the test of the unsafe core.

use std::{
    cell::RefCell,
    hash::{Hash, Hasher},
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    thread,
};

use seltzer::{Cell, CellSink, EventLoop, Graph, Listener, Router, Scope, Stream, StreamSink};

use crate::support::{Log, graph, hear, hear_cell, ms, virtual_time, with};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mischief {
    Panic,
    PanicWithValue,
    Sample,
    Send,
    Post,
    Build,
    Loop,
    FailAndCatch,
    BuildInScope,
    Detach,
    UseAnotherGraph,
    Select,
    DropHandles,
    DropListeners,
    CloseScope,
    Count,
    Draw,
}

/// The handles of the scenario, where a value can get at them.
#[derive(Clone)]
struct Handles {
    graph: Graph,
    input: StreamSink<Hostile>,
    setter: CellSink<Hostile>,
    router: Router<Hostile, Hostile>,
    streams: Vec<Stream<Hostile>>,
    cells: Vec<Cell<Hostile>>,
}

#[derive(Default)]
struct Stage {
    mischief: Option<Mischief>,
    /// How many calls pass before the mischief.
    countdown: usize,
    live_values: isize,
    handles: Option<Handles>,
    listeners: Vec<Listener>,
    scope: Option<Scope>,
    scoped_listener: Option<Listener>,
    other: Option<Other>,
}

/// A panic that calls back into the graph wherever it is dropped.
struct Payload;

impl Drop for Payload {
    fn drop(&mut self) {
        with_handles(|handles| call_back(Mischief::Loop, handles));
    }
}

/// A second graph, which answers a send by dropping the scenario's handles. Its own go in the call.
struct Other(StreamSink<()>, Listener);

impl Other {
    fn new(event_loop: &EventLoop) -> Self {
        let (sink, stream) = Graph::on(event_loop).stream_sink();
        Other(sink, stream.listen(|()| drop(stage(|stage| stage.handles.take()))))
    }

    fn call(self) {
        let Other(sink, listener) = self;
        sink.send(());
        sink.stream().graph().post(move || drop(listener));
    }
}

thread_local! {
    static STAGE: RefCell<Stage> = RefCell::default();
}

fn stage<R>(access: impl FnOnce(&mut Stage) -> R) -> R {
    STAGE.with_borrow_mut(access)
}

/// The box lets a sanitizer see a value that is used after it is dropped.
#[derive(Debug)]
struct Hostile(Box<u32>);

impl Hostile {
    fn new(number: u32) -> Self {
        stage(|stage| stage.live_values += 1);
        Hostile(Box::new(number))
    }

    fn plus(&self, other: &Hostile) -> Self {
        Hostile::new((*self.0 + *other.0) % 100)
    }
}

impl Clone for Hostile {
    fn clone(&self) -> Self {
        opportunity();
        Hostile::new(*self.0)
    }
}

impl Drop for Hostile {
    fn drop(&mut self) {
        stage(|stage| stage.live_values -= 1);
        opportunity();
    }
}

impl PartialEq for Hostile {
    fn eq(&self, other: &Self) -> bool {
        opportunity();
        self.0 == other.0
    }
}

impl Eq for Hostile {}

impl Hash for Hostile {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        opportunity();
        self.0.hash(hasher);
    }
}

fn opportunity() {
    // A second panic while unwinding aborts any Rust program.
    if thread::panicking() {
        return;
    }
    let due = stage(|stage| {
        stage.countdown = stage.countdown.wrapping_sub(1);
        stage.mischief.take_if(|_| stage.countdown == usize::MAX)
    });
    match due {
        None => {}
        Some(Mischief::Panic) => resume_unwind(Box::new("mischief")),
        Some(Mischief::PanicWithValue) => resume_unwind(Box::new(Payload)),
        Some(Mischief::Detach) => stage(|stage| stage.scoped_listener.take()).into_iter().for_each(Listener::detach),
        Some(Mischief::UseAnotherGraph) => stage(|stage| stage.other.take()).into_iter().for_each(Other::call),
        Some(Mischief::DropHandles) => drop(stage(|stage| stage.handles.take())),
        Some(Mischief::DropListeners) => drop(stage(|stage| std::mem::take(&mut stage.listeners))),
        Some(Mischief::CloseScope) => stage(|stage| stage.scope.clone()).iter().for_each(Scope::close),
        Some(mischief) => with_handles(|handles| call_back(mischief, handles)),
    }
}

fn call_back(mischief: Mischief, handles: &Handles) {
    let Handles { graph, input, setter, router, streams, cells } = handles;
    match mischief {
        Mischief::Sample => cells.iter().for_each(|cell| assert!(*cell.sample().0 < 100)),
        Mischief::Send => (setter.send(Hostile::new(8)), input.send(Hostile::new(9))).0,
        Mischief::Post => graph.post(with!(input => move || input.send(Hostile::new(9)))),
        Mischief::Build => {
            let merged = graph.merge_all(streams.clone(), Hostile::plus).hold(Hostile::new(0));
            let switched = graph.constant(graph.lift_all(cells.clone(), |all| all[0].clone())).switch();
            let listener = merged.lift(&switched, Hostile::plus).listen(|value| assert!(*value.0 < 100));
            stage(|stage| stage.listeners.push(listener));
        }
        Mischief::Loop => {
            let followed = graph.constant(streams[3].clone()).switch();
            let total = graph.loop_cell(|total| followed.snapshot(total, Hostile::plus).hold(cells[0].sample()));
            let listener = total.lift(&cells[1], Hostile::plus).listen(|value| assert!(*value.0 < 100));
            stage(|stage| stage.listeners.push(listener));
        }
        Mischief::FailAndCatch => {
            let fail = || {
                let (close, forward) = graph.forward_cell();
                let _switched = graph.constant(forward.lift(&cells[1], Hostile::plus)).switch();
                let _failing = forward.map::<()>(|_| resume_unwind(Box::new(())));
                close.close(&cells[0]);
            };
            assert!(catch_unwind(AssertUnwindSafe(|| graph.transaction(fail))).is_err());
        }
        Mischief::BuildInScope => {
            let scope = graph.scope();
            scope.build(|| call_back(Mischief::Build, handles));
            scope.close();
            scope.build(|| call_back(Mischief::Loop, handles));
        }
        Mischief::Select => drop((0..20).map(|key| router.select(Hostile::new(key))).collect::<Vec<_>>()),
        Mischief::Count => assert!(graph.node_count() > 0),
        _ => assert!(graph.to_dot().starts_with("digraph")),
    }
}

fn with_handles(work: impl FnOnce(&Handles)) {
    if let Some(handles) = stage(|stage| stage.handles.clone()) {
        work(&handles);
    }
}

/// A function whose capture misbehaves when the closure is dropped.
fn hostile_function() -> impl Fn(&Hostile) -> Hostile + Send + use<> {
    let captured = Hostile::new(1);
    move |value| value.plus(&captured)
}

fn build(graph: &Graph) {
    let (input, values) = graph.stream_sink_with(|earlier: Hostile, later| {
        let sum = earlier.plus(&later);
        // Rust leaks a return value if an argument's drop panics after it.
        drop((earlier, later));
        sum
    });
    let (setter, set) = graph.cell_sink(Hostile::new(0));
    let (router, scope) = (values.route(Hostile::clone), graph.scope());
    let total = graph.loop_cell(|total| values.snapshot(total, Hostile::plus).hold(Hostile::new(0)));
    let scoped = scope.build(|| values.map(hostile_function()).dedup().fold(Hostile::new(0), Hostile::plus));
    let scoped_listener = scope.build(|| scoped.listen(|value| assert!(*value.0 < 100)));
    stage(|stage| stage.scoped_listener = Some(scoped_listener));
    let branches = set.map(with!(values => move |set| values.map(hostile_function()).hold(set.clone())));
    let streams = vec![
        router.select(Hostile::new(1)).or_else(&values.once()),
        values.map(|value| vec![value.clone(), value.clone()]).split().defer(),
        values.scan(Hostile::new(0), |state, value| (state.plus(value), state.clone())),
        branches.map(Cell::updates).switch(),
        values.debounce(ms(5)).or_else(&values.delay(ms(7))).or_else(&values.throttle(ms(9))),
    ];
    let cells = vec![graph.lift_all([total, scoped], |all| all[0].plus(&all[1])), branches.switch().dedup(), set];
    let listen = |stream: &Stream<Hostile>| {
        let function = hostile_function();
        stream.listen(move |value| drop(function(value)))
    };
    let mut listeners: Vec<_> = streams.iter().map(listen).collect();
    let watch = cells[0].watch();
    listeners.push(cells[1].listen(move |_| assert!(*watch.load().0 < 100)));
    let handles = Handles { graph: graph.clone(), input, setter, router, streams, cells };
    stage(|stage| (stage.handles, stage.listeners, stage.scope) = (Some(handles), listeners, Some(scope)));
}

/// Returns whether the scenario got as far as the mischief.
fn run(mischief: Mischief, countdown: usize) -> bool {
    let main = EventLoop::with_virtual_time();
    let graph = crate::support::Checked(Graph::on(&main));
    build(&graph);
    let other = Other::new(&main);
    stage(|stage| stage.other = Some(other));
    stage(|stage| (stage.mischief, stage.countdown) = (Some(mischief), countdown));
    let send_both = |handles: &Handles| {
        handles.input.send(Hostile::new(1));
        handles.input.send(Hostile::new(2));
        handles.setter.update(|value| *value.0 += 1);
    };
    let steps: [&dyn Fn(); 10] = [
        &|| with_handles(|handles| handles.input.send(Hostile::new(1))),
        &|| with_handles(|handles| graph.transaction(|| send_both(handles))),
        &|| with_handles(|handles| graph.read(|| handles.setter.send(handles.cells[0].sample()))),
        &|| main.advance(ms(20)),
        &|| with_handles(|handles| drop(handles.router.select(Hostile::new(2)).hold(Hostile::new(0)).watch())),
        &|| with_handles(|handles| fail_in_propagation(&graph, || send_both(handles))),
        &|| drop(stage(|stage| stage.scope.take())),
        &|| drop(stage(|stage| std::mem::take(&mut stage.listeners))),
        &|| drop(stage(|stage| stage.handles.take())),
        &|| _ = graph.node_count(),
    ];
    for step in steps {
        if let Err(payload) = catch_unwind(AssertUnwindSafe(step)) {
            let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
            let expected = match mischief {
                Mischief::Panic => text == Some("mischief"),
                Mischief::PanicWithValue => payload.is::<Payload>(),
                Mischief::Send => text.is_some_and(|text| text.contains("operator")),
                _ => false,
            };
            assert!(expected, "{mischief:?} after {countdown} calls: {text:?}");
        }
        graph.check_invariants();
    }
    let happened = stage(|stage| stage.mischief.take().is_none());
    drop(stage(|stage| (std::mem::take(&mut stage.listeners), stage.scoped_listener.take(), stage.other.take())));
    main.run_until_stalled();
    drop(graph);
    assert_eq!(stage(|stage| stage.live_values), 0, "{mischief:?} after {countdown} calls");
    happened
}

/// Has values in flight everywhere when the instant is rolled back.
fn fail_in_propagation(graph: &Graph, body: impl FnOnce()) {
    struct Planned;
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        graph.transaction(|| {
            body();
            let late = (0..10).fold(graph.constant(()).values(), |late, _| late.or_else(&late));
            late.map::<()>(|()| resume_unwind(Box::new(Planned)))
        })
    }));
    if let Some(payload) = outcome.err().filter(|payload| !payload.is::<Planned>()) {
        resume_unwind(payload);
    }
}

fn at_every_opportunity(mischief: Mischief) {
    let opportunities = (0..).take_while(|&countdown| run(mischief, countdown)).count();
    assert!(opportunities > 100, "only {opportunities} opportunities");
}

macro_rules! tests {
    ($($name:ident: $mischief:ident,)+) => {
        $(#[test]
        fn $name() {
            at_every_opportunity(Mischief::$mischief);
        })+
    };
}

tests! {
    a_value_panics: Panic,
    a_value_panics_with_a_payload_that_calls_back: PanicWithValue,
    a_value_samples: Sample,
    a_value_sends: Send,
    a_value_posts: Post,
    a_value_builds_nodes: Build,
    a_value_closes_a_loop: Loop,
    a_value_catches_the_panic_of_what_it_builds: FailAndCatch,
    a_value_builds_in_a_scope_and_closes_it: BuildInScope,
    a_value_detaches_a_listener: Detach,
    a_value_sends_into_another_graph: UseAnotherGraph,
    a_value_selects_keys: Select,
    a_value_drops_handles: DropHandles,
    a_value_drops_listeners: DropListeners,
    a_value_closes_a_scope: CloseScope,
    a_value_counts_nodes: Count,
    a_value_draws_the_graph: Draw,
}

/// Runs a closure when it is dropped.
struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

#[test]
fn an_old_value_is_dropped_after_the_listeners_and_under_their_rules() {
    let graph = graph();
    let ((echo, echoes), (setter, number), log) = (graph.stream_sink(), graph.cell_sink(0), Log::new());
    let (doomed, listeners) = (Log::new(), Log::new());
    listeners.push(echoes.listen(doomed.writer()));
    let old = OnDrop(with!(number, log => move || {
        drop(listeners.take());
        log.push(format!("dropped at {}", number.sample()));
        echo.send("echo".to_owned());
    }));
    let (replace, _holder) = graph.cell_sink(Some(std::sync::Arc::new(old)));
    let _listeners = [echoes.listen(log.writer()), number.updates().map_to("listener".to_owned()).listen(log.writer())];
    graph.transaction(|| (replace.send(None), setter.send(1)));
    assert_eq!(log.take(), ["listener", "dropped at 1", "echo"]);
    assert!(doomed.take().is_empty());
}

#[test]
fn a_freed_closure_can_send() {
    let (_main, graph) = virtual_time();
    let (input, numbers) = graph.stream_sink();
    let (heard, on_drop) = (hear(&numbers), OnDrop(move || input.send(1)));
    drop(numbers.map(move |_| _ = &on_drop));
    assert_eq!(heard.take(), [1]);
}

#[test]
fn a_panic_in_dropping_an_old_value_does_not_undo_the_commit() {
    let graph = graph();
    let (input, value) = graph.cell_sink(Some(std::sync::Arc::new(OnDrop(|| panic!("in drop")))));
    let heard = hear_cell(&value.map(Option::is_some));
    assert_eq!(crate::support::panic_of(|| input.send(None)), "in drop");
    assert_eq!(heard.take(), [true, false]);
}
