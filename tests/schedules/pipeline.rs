//! An operation's completion against cancellation, disposal and draining.

use std::{convert::Infallible, future::pending, sync::Arc, time::Duration};

use futures::{StreamExt, channel::oneshot, stream};
use seltzer::{
    AsyncConcurrencyStrategy, Attempt, Clock, Error, EventLoop, Executor, Graph, Instant, Listener, Pipeline,
    StreamSink, TimeSource,
    event_loop::LoopHandle,
    executor::BoxFuture,
    fiber::yield_now,
    strategy::{Batch, Parallel, Queue, SwitchLatest},
};
use shuttle::{
    future::block_on,
    rand::{Rng, thread_rng},
    thread,
};

use super::support::*;

/// Where operations run. Each schedule picks a kind: tasks that race each other, or one thread for them all.
enum Workers {
    Threads(Arc<Threads>),
    /// The loop runs on a thread of its own until the sender is dropped.
    Loop {
        handle: LoopHandle,
        _stop: oneshot::Sender<()>,
    },
}

impl Workers {
    fn start() -> (Self, Executor) {
        if thread_rng().gen_bool(0.5) {
            return Self::threads();
        }
        let ((ready, is_ready), (_stop, stopped)) = (oneshot::channel(), oneshot::channel());
        thread::spawn(move || {
            let main = EventLoop::new();
            ready.send((main.handle(), main.executor())).unwrap();
            main.block_on(stopped).unwrap_err();
        });
        let (handle, executor) = block_on(is_ready).unwrap();
        (Workers::Loop { handle, _stop }, executor)
    }

    fn threads() -> (Self, Executor) {
        let (threads, executor) = Threads::start();
        (Workers::Threads(threads), executor)
    }

    /// Waits until no task can go on.
    fn join(&self) {
        match self {
            Workers::Threads(threads) => threads.join(),
            Workers::Loop { handle, .. } => block_on(handle.idle()).unwrap(),
        }
    }
}

/// A clock that stands still. The system's timers have a thread of their own, which the explorer cannot see.
struct Frozen(Instant);

impl TimeSource for Frozen {
    fn now(&self) -> Instant {
        self.0
    }

    fn sleep_until(&self, _: Instant) -> BoxFuture<'static, ()> {
        Box::pin(pending())
    }
}

/// A pipeline whose inputs, futures and results are probes. It notes "result a" and "canceled a" for the input "a".
struct Rig {
    trace: Trace,
    /// The inputs that the operation has been called with.
    called: Trace,
    workers: Workers,
    graph: Graph,
    inputs: StreamSink<Probe>,
    cancel: StreamSink<()>,
    pipeline: Pipeline<Probe, Probe, Infallible>,
    listeners: [Listener; 2],
}

async fn yield_once(input: Probe, _: Attempt, _: Trace) -> Probe {
    yield_now().await;
    input
}

impl Rig {
    fn new(strategy: impl AsyncConcurrencyStrategy<Probe>) -> Self {
        Self::with(strategy, yield_once)
    }

    /// Notes "overlap" if an operation begins while the future of another is alive.
    fn with<Fut: Future<Output = Probe> + Send + 'static>(
        strategy: impl AsyncConcurrencyStrategy<Probe>,
        operation: impl Fn(Probe, Attempt, Trace) -> Fut + Send + Sync + 'static,
    ) -> Self {
        Self::on(Workers::start(), strategy, operation)
    }

    fn on<Fut: Future<Output = Probe> + Send + 'static>(
        (workers, executor): (Workers, Executor),
        strategy: impl AsyncConcurrencyStrategy<Probe>,
        operation: impl Fn(Probe, Attempt, Trace) -> Fut + Send + Sync + 'static,
    ) -> Self {
        let trace = Trace::default();
        let graph = Graph::builder().executor(executor).clock(Clock::from_source(Frozen(Instant::now()))).build();
        let ((inputs, source), (cancel, cancels)) = (graph.stream_sink(), graph.stream_sink());
        let (running, results, canceled) = (trace.clone(), trace.clone(), trace.clone());
        let called = Trace::default();
        let calls = called.clone();
        let options = source.map_async_with(strategy).cancel_all(&cancels).max_queued(2).merge(|first, _| first);
        let pipeline = options.run(move |input, attempt| {
            if running.alive("future") + running.alive("blocking work") > 0 {
                running.note("overlap");
            }
            calls.note(input.name);
            let work = operation(input, attempt, running.clone());
            running.watch("future", async { Ok(work.await) })
        });
        let listeners = [
            pipeline.outcomes().listen(move |outcome| results.note(format!("result {}", outcome.input().name))),
            pipeline.canceled().listen(move |items| {
                items.iter().for_each(|(item, _)| canceled.note(format!("canceled {}", item.input().name)));
            }),
        ];
        Self { trace, called, workers, graph, inputs, cancel, pipeline, listeners }
    }

    fn send(&self, name: &'static str) {
        self.inputs.send(self.trace.probe(name));
    }

    /// Lets all work end, checks that nothing is left, and gives the events.
    fn finish(self) -> String {
        let Self { trace, workers, graph, inputs, cancel, pipeline, listeners, .. } = self;
        workers.join();
        assert!(!pipeline.is_running().sample() && pipeline.items().sample().is_empty(), "{:?}", trace.events());
        drop((inputs, cancel, pipeline, listeners));
        workers.join();
        assert_eq!(graph.node_count(), 0);
        trace.assert_all_dropped_once();
        trace.events().join(", ")
    }
}

/// Explores `race`, whose events must be exactly one of `ends`, each of them in some schedule.
fn explore_events(ends: &'static [&'static str], race: impl Fn() -> String + Send + Sync + 'static) {
    explore(ends, move || {
        let events = race();
        ends.iter().find(|end| **end == events).unwrap_or_else(|| panic!("unexpected events: {events}"))
    });
}

#[test]
fn completion_against_cancel() {
    const ENDS: &[&str] =
        &["canceled a, canceled b, result c", "result a, canceled b, result c", "result a, result b, result c"];
    explore_events(ENDS, || {
        let rig = Rig::new(Queue::new());
        rig.send("a");
        rig.send("b");
        rig.cancel.send(());
        rig.send("c");
        rig.finish()
    });
}

#[test]
fn completion_against_being_superseded() {
    explore_events(&["canceled a, result b", "result a, result b"], || {
        let rig = Rig::new(SwitchLatest::new());
        rig.send("a");
        rig.send("b");
        rig.finish().replace("overlap, ", "")
    });
}

#[test]
fn a_burst_from_two_threads_against_the_start_of_its_first_task() {
    explore(&["all published"], || {
        let rig = Rig::new(Parallel::new());
        let (inputs, other) = (rig.inputs.clone(), rig.trace.probe("c"));
        let sender = thread::spawn(move || inputs.send(other));
        rig.send("a");
        rig.send("b");
        sender.join().unwrap();
        let trace = rig.trace.clone();
        rig.finish();
        assert_eq!(["result a", "result b", "result c"].map(|result| trace.count(result)), [1; 3]);
        "all published"
    });
}

#[test]
fn ends_that_find_the_lock_taken_against_its_release() {
    explore(&["in the order of their drops"], || {
        let rig = Rig::with(Parallel::new(), |input, _, trace| async move {
            if trace.alive("future") == 1 {
                trace.note(format!("alone {}", input.name));
            }
            input
        });
        ["a", "b", "c"].into_iter().for_each(|name| rig.send(name));
        (0..2).for_each(|_| rig.graph.transaction(thread::yield_now));
        let trace = rig.trace.clone();
        rig.finish();
        let events = trace.events();
        let results: Vec<_> = events.iter().filter_map(|event| event.strip_prefix("result ")).collect();
        let alone: Vec<_> = events.iter().filter_map(|event| event.strip_prefix("alone ")).collect();
        // An operation that returned with no other future alive comes after all that had begun before it.
        assert!(results.len() == 3 && results.iter().filter(|name| alone.contains(name)).eq(&alone), "{events:?}");
        "in the order of their drops"
    });
}

#[test]
fn a_batch_against_the_cancellation_of_one_of_its_items() {
    const ENDS: &[&str] =
        &["result a, result b, result c", "result a, canceled b, result c", "canceled b, result a, result c"];
    explore_events(ENDS, || {
        let rig = Rig::new(Batch::new(10));
        let execute = |name| rig.pipeline.execute(rig.trace.probe(name));
        let [a, b, _] = rig.graph.transaction(|| ["a", "b", "c"].map(execute));
        // Few schedules would find the gap between two of the batch's ends by themselves.
        if let Some(a) = thread_rng().gen_bool(0.5).then_some(a) {
            assert!(block_on(a).is_ok());
        }
        b.cancel();
        rig.finish()
    });
}

#[test]
fn submitters_against_the_room_that_ends_make() {
    explore(&["all admitted"], || {
        let rig = Rig::new(Queue::new());
        let submit = |name| {
            let (pipeline, input) = (rig.pipeline.clone(), rig.trace.probe(name));
            thread::spawn(move || assert!(block_on(async { pipeline.submit(input).await.await }).is_ok()))
        };
        [submit("a"), submit("b"), submit("c"), submit("d")].into_iter().for_each(|side| side.join().unwrap());
        assert_eq!(rig.finish().matches("result").count(), 4);
        "all admitted"
    });
}

#[test]
fn completion_against_dispose() {
    explore_events(&["canceled a, canceled b", "result a, canceled b", "result a, result b"], || {
        let rig = Rig::new(Queue::new());
        rig.send("a");
        rig.send("b");
        rig.pipeline.dispose();
        rig.finish()
    });
}

#[test]
fn completion_and_a_last_input_against_drain() {
    explore(&["admitted", "too late"], || {
        let rig = Rig::new(Queue::new());
        rig.send("a");
        let (inputs, last) = (rig.inputs.clone(), rig.trace.probe("b"));
        let sender = thread::spawn(move || inputs.send(last));
        assert_eq!(block_on(rig.pipeline.drain()), Ok(()));
        assert_eq!((rig.trace.alive("future"), rig.trace.count("result a")), (0, 1));
        let admitted = rig.trace.count("result b") == 1;
        sender.join().unwrap();
        match (rig.finish().as_str(), admitted) {
            ("result a, result b", true) => "admitted",
            ("result a, canceled b" | "canceled b, result a", false) => "too late",
            other => panic!("{other:?}"),
        }
    });
}

#[test]
fn completion_against_drain_against_dispose() {
    explore(&["drained", "cut short"], || {
        let rig = Rig::new(Parallel::new());
        rig.send("a");
        let drained = rig.pipeline.drain();
        rig.pipeline.dispose();
        match (block_on(drained), rig.finish().as_str()) {
            (Ok(()), "result a") => "drained",
            (Err(Error::Canceled(_)), "canceled a" | "result a") => "cut short",
            other => panic!("{other:?}"),
        }
    });
}

#[test]
fn completion_against_canceling_an_execute() {
    explore(&["answered", "canceled", "canceled too late for the item"], || {
        let rig = Rig::new(Queue::new());
        let answer = rig.pipeline.execute(rig.trace.probe("a"));
        answer.cancel_handle().cancel();
        match (block_on(answer).map(|result| result.name), rig.finish().as_str()) {
            (Ok("a"), "result a") => "answered",
            (Err(Error::Canceled(_)), "canceled a") => "canceled",
            (Err(Error::Canceled(_)), "result a") => "canceled too late for the item",
            other => panic!("{other:?}"),
        }
    });
}

#[test]
fn dropping_an_execute_call_against_a_transaction() {
    // The second graph makes the admission wait, so that its cancellation could overtake it.
    for from_another_graph in [false, true] {
        explore_events(&["canceled a"], move || {
            let rig = Rig::with(Queue::new(), |_, _, _| pending());
            let graph = rig.graph.clone();
            let side = thread::spawn(move || graph.transaction(thread::yield_now));
            let call = || drop(rig.pipeline.execute(rig.trace.probe("a")).cancel_on_drop());
            if from_another_graph {
                Graph::new().transaction(call)
            } else {
                call()
            }
            side.join().unwrap();
            rig.finish()
        });
    }
}

#[test]
fn the_next_item_against_the_blocking_work_of_a_canceled_one() {
    explore(&["published", "canceled", "canceled while its work went on"], || {
        let rig = Rig::with(Queue::new(), |input, attempt, trace| async move {
            let work = trace.probe("blocking work");
            let write = move || {
                thread::yield_now();
                drop(work);
            };
            attempt.blocking(write).await;
            input
        });
        rig.send("a");
        // The operation has far to go, and needs a start to get there first in some schedules.
        (0..3).for_each(|_| thread::yield_now());
        rig.cancel.send(());
        let went_on = rig.trace.alive("blocking work") > 0;
        rig.send("b");
        assert_eq!(block_on(rig.pipeline.drain()), Ok(()));
        match (rig.finish().as_str(), went_on) {
            ("result a, result b", false) => "published",
            ("canceled a, result b", false) => "canceled",
            ("canceled a, result b", true) => "canceled while its work went on",
            other => panic!("{other:?}"),
        }
    });
}

#[test]
fn progress_against_cancel() {
    explore_events(&["canceled a", "progress, canceled a", "progress, result a"], || {
        let sink = Arc::new(std::sync::Mutex::new(None::<StreamSink<()>>));
        let shared = sink.clone();
        let rig = Rig::with(Queue::new(), move |input, attempt, _| {
            let progress = shared.lock().unwrap().take().unwrap();
            async move {
                attempt.send(&progress, ());
                input
            }
        });
        let ((progress, reports), trace) = (rig.graph.stream_sink(), rig.trace.clone());
        *sink.lock().unwrap() = Some(progress);
        let listener = reports.listen(move |()| trace.note("progress"));
        rig.send("a");
        rig.cancel.send(());
        rig.workers.join();
        let unused = sink.lock().unwrap().take();
        drop((unused, reports, listener));
        rig.finish()
    });
}

#[test]
fn completion_against_dropping_the_last_handle() {
    explore(&["published", "not published"], || {
        let rig = Rig::new(Queue::new());
        rig.send("a");
        rig.send("b");
        let Rig { trace, called, workers, graph, inputs, cancel, pipeline, listeners } = rig;
        drop((inputs, cancel, pipeline, listeners));
        workers.join();
        trace.assert_all_dropped_once();
        assert_eq!((graph.node_count(), trace.count("overlap")), (0, 0));
        assert_eq!(called.events(), ["a", "b"]);
        if trace.count("result a") == 1 { "published" } else { "not published" }
    });
}

#[test]
fn a_feed_against_a_shutdown() {
    explore(&["nothing was taken", "all that was taken is accounted for"], || {
        // Not on a loop. A feed is woken under a lock that the explorer does not see, and waking a loop's task would have
        // the explorer switch threads while that is held.
        let (rig, taken) = (Rig::on(Workers::threads(), Queue::new(), yield_once), Trace::default());
        let (trace, taking) = (rig.trace.clone(), taken.clone());
        let source = stream::iter(["a", "b"]).map(move |name| {
            taking.note(name);
            trace.probe(name)
        });
        let feeding = rig.pipeline.feed(source, 1);
        let left = block_on(rig.pipeline.shutdown(Duration::ZERO)).unwrap();
        block_on(feeding).unwrap();
        let listed = left.never_begun.len() + left.interrupted.len();
        drop(left);
        let written = rig.finish().matches("result").count();
        assert_eq!(written + listed, taken.events().len());
        if written + listed == 0 { "nothing was taken" } else { "all that was taken is accounted for" }
    });
}
