//! What the graph is shown of a pipeline after instants that fail, one after another.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use seltzer::{CellSink, EventLoop, Graph, Pipeline, Stream, StreamSink, strategy::Queue};

use crate::support::{Checked, Log, hear, panic_of, with};

/// A queue of numbers, whose operations end as soon as the loop runs them.
struct Rig {
    /// Each number goes in a child instant of its own.
    input: StreamSink<Vec<i32>>,
    cancel: StreamSink<i32>,
    pause: CellSink<bool>,
    pipeline: Pipeline<i32, i32, &'static str>,
    begun: Log<i32>,
    /// What `on_panic` has heard.
    panics: Log<String>,
    graph: Checked,
    main: EventLoop,
}

impl Rig {
    fn new(is_paused: bool) -> Self {
        let (main, begun, panics) = (EventLoop::with_virtual_time(), Log::new(), Log::new());
        let report = with!(panics => move |panic: &seltzer::Panic| panics.push(panic.message().to_owned()));
        let graph = Checked(Graph::builder().executor(main.executor()).clock(main.clock()).on_panic(report).build());
        let ((input, lists), (cancel, canceled)) = (graph.stream_sink::<Vec<i32>>(), graph.stream_sink::<i32>());
        let (pause, paused) = graph.cell_sink(is_paused);
        let options = lists.split().map_async_with(Queue::new()).paused(&paused).cancel_matching(&canceled);
        let pipeline = options.run(with!(begun => move |number: i32, _| {
            begun.push(number);
            async move { Ok::<_, &'static str>(number) }
        }));
        Rig { input, cancel, pause, pipeline, begun, panics, graph, main }
    }

    /// Fails the next `times` instants in which the items step.
    fn trap(&self, times: usize) -> Stream<()> {
        let left = Arc::new(AtomicUsize::new(times));
        self.pipeline.items().updates().map(move |_| {
            assert!(left.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)).is_err(), "trap");
        })
    }

    /// The operations that begin once the loop has run.
    fn begun(&self) -> Vec<i32> {
        self.main.run_until_stalled();
        self.pipeline.check_invariants();
        self.graph.check_invariants();
        self.begun.take()
    }
}

#[test]
fn inputs_of_two_children_that_both_fail_are_both_shown_as_canceled() {
    let rig = Rig::new(false);
    let (canceled, _trap) = (hear(&rig.pipeline.canceled()), rig.trap(2));
    assert_eq!(panic_of(|| rig.input.send(vec![1, 2])), "trap");
    let inputs: Vec<_> = canceled.take().iter().flat_map(|items| items.iter()).map(|(item, _)| *item.input()).collect();
    assert_eq!(inputs, [1, 2]);
    assert!(rig.begun().is_empty());
}

#[test]
fn a_pause_holds_though_the_graph_cannot_be_told_of_a_change() {
    let rig = Rig::new(true);
    rig.input.send(vec![1, 2]);
    let _trap = rig.trap(2);
    assert_eq!(panic_of(|| rig.cancel.send(2)), "trap");
    assert!(rig.begun().is_empty());
    rig.pause.send(false);
    assert_eq!(rig.begun(), [1]);
}

#[test]
fn a_queue_goes_on_though_the_graph_cannot_be_told_of_any_change() {
    let rig = Rig::new(false);
    rig.input.send(vec![1, 2, 3]);
    let _trap = rig.trap(usize::MAX);
    assert_eq!(rig.begun(), [1, 2, 3]);
}

#[test]
fn a_failed_instant_that_changed_no_item_is_not_followed_by_another() {
    let rig = Rig::new(true);
    rig.input.send(vec![1]);
    let _trap = rig.trap(4);
    assert_eq!(panic_of(|| rig.cancel.send(1)), "trap");
    assert_eq!(rig.panics.take(), ["trap"]);
    assert_eq!(panic_of(|| rig.cancel.send(7)), "trap");
    assert!(rig.panics.take().is_empty());
}

#[test]
fn a_failed_instant_that_changed_no_item_leaves_nothing_to_catch_up_on() {
    let rig = Rig::new(false);
    let steps = hear(&rig.pipeline.items().updates());
    let (trip, trips) = rig.graph.stream_sink::<()>();
    // A deep join, so that the pipeline has run by the time that it fails.
    let _trap = (0..9).fold(trips.clone(), |deep, _| deep.or_else(&trips)).map::<()>(|()| panic!("trap"));
    assert_eq!(panic_of(|| rig.graph.transaction(|| (rig.cancel.send(7), trip.send(())))), "trap");
    rig.cancel.send(7);
    assert!(steps.nothing());
}

#[test]
fn a_resumption_that_is_rolled_back_is_no_transition() {
    let rig = Rig::new(true);
    rig.input.send(vec![1]);
    let (transitions, _trap) = (hear(&rig.pipeline.transitions()), rig.trap(1));
    assert_eq!(panic_of(|| rig.pause.send(false)), "trap");
    assert!(transitions.nothing() && rig.begun().is_empty());
    rig.pipeline.dispose();
}
