//! Exclusive work waits until canceled or timed-out work has really stopped.

use std::sync::mpsc;

use seltzer::{
    AsyncConcurrencyStrategy, Graph,
    pipeline::Retry,
    strategy::{IgnoreWhileBusy, KeepLatest, Limit, MapInput, Parallel, PerGroup, Queue, QueuePerGroup, SwitchLatest},
};

use super::support::*;

type Strategy = Box<dyn AsyncConcurrencyStrategy<Name>>;

fn exclusive() -> [Strategy; 8] {
    [
        Box::new(Queue::new()),
        Box::new(KeepLatest::new()),
        Box::new(IgnoreWhileBusy::new()),
        Box::new(QueuePerGroup::new(letter)),
        Box::new(PerGroup::new(letter, KeepLatest::new())),
        Box::new(Limit::new(4, PerGroup::new(letter, Queue::new()))),
        Box::new(PerGroup::new(letter, Limit::new(4, Queue::new()))),
        Box::new(MapInput::new(letter, QueuePerGroup::new(|letter: &char| *letter))),
    ]
}

#[test]
fn the_next_item_begins_only_after_the_canceled_one_has_stopped() {
    for (index, strategy) in exclusive().into_iter().enumerate() {
        let world = World::new();
        let rig = world.rig_with(strategy, |options| options.cancel_grace(ms(50)));
        rig.send(["a1"]);
        rig.cancel("a1");
        rig.send(["a2"]);
        world.advance(49);
        // Strategies 5 and 6 have a limit, which keeps the item in line meanwhile so that it takes no place.
        let state = if let 5 | 6 = index { "a2 Starting" } else { "a2 Running" };
        assert_eq!((world.begun(), &*rig.items()), (vec!["a1"], state), "strategy {index}");
        world.advance(1);
        assert_eq!((world.dropped(), world.begun()), (vec!["a1"], vec!["a2"]), "strategy {index}");
    }
}

#[test]
fn canceling_the_item_that_waits_passes_the_wait_on() {
    for (index, strategy) in exclusive().into_iter().enumerate() {
        let world = World::new();
        let rig = world.rig_with(strategy, |options| options.timeout(ms(10)).cancel_grace(ms(50)));
        rig.send(["a1"]);
        world.advance(10);
        rig.send(["a2"]);
        rig.cancel("a2");
        rig.send(["a3"]);
        assert_eq!(world.begun(), ["a1"], "strategy {index}");
        world.finish("a1");
        assert_eq!(world.begun(), ["a3"], "strategy {index}");
        assert_eq!(rig.ends(), ["a1 TimedOut", "a2 Requested"]);
    }
}

#[test]
fn other_groups_do_not_wait() {
    let strategies: [Strategy; 3] = [
        Box::new(QueuePerGroup::new(letter)),
        Box::new(Limit::new(2, PerGroup::new(letter, KeepLatest::new()))),
        Box::new(PerGroup::new(|_: &Name| (), QueuePerGroup::new(letter))),
    ];
    for strategy in strategies {
        let world = World::new();
        let rig = world.rig_with(strategy, |options| options.cancel_grace(HOUR));
        rig.send(["a1"]);
        rig.cancel("a1");
        rig.send(["b1"]);
        assert_eq!(world.begun(), ["a1", "b1"]);
    }
}

#[test]
fn parallel_and_switch_latest_do_not_wait() {
    for strategy in [Box::new(Parallel::new()) as Strategy, Box::new(SwitchLatest::new())] {
        let world = World::new();
        let rig = world.rig_with(strategy, |options| options.cancel_grace(HOUR));
        rig.send(["a"]);
        rig.cancel("a");
        rig.send(["b"]);
        assert_eq!((world.begun(), world.dropped()), (vec!["a", "b"], vec![]));
    }
}

#[test]
fn a_limit_counts_work_that_has_not_stopped() {
    let world = World::new();
    let rig = world.rig_with(Limit::new(1, SwitchLatest::new()), |options| options.cancel_grace(ms(50)));
    rig.send(["a", "b", "c"]);
    world.advance(49);
    assert_eq!(world.begun(), ["a"]);
    world.advance(1);
    assert_eq!(world.begun(), ["c"]);
}

#[test]
fn a_retry_waits_for_the_attempt_that_timed_out() {
    let world = World::new();
    let rig = world.rig_with(Parallel::new(), |options| {
        options.timeout(ms(10)).cancel_grace(ms(50)).retry(Retry::exponential(1, ms(1)))
    });
    rig.send(["a"]);
    world.advance(59);
    assert_eq!(world.begun(), ["a"]);
    world.advance(2);
    assert_eq!((world.dropped(), world.begun()), (vec!["a"], vec!["a"]));
}

/// Where the first operation of a test holds its thread.
struct Gate {
    entered: mpsc::Receiver<()>,
    open: mpsc::Sender<()>,
}

fn gate() -> (Gate, impl Fn() + Clone + Send + Sync) {
    let ((enter, entered), (open, opened)) = (mpsc::channel(), mpsc::channel());
    let opened = std::sync::Arc::new(std::sync::Mutex::new(opened));
    let pass = move || {
        enter.send(()).unwrap();
        opened.lock().unwrap().recv().unwrap();
    };
    (Gate { entered, open }, pass)
}

#[test]
fn the_next_item_waits_for_the_blocking_write_of_a_canceled_one() {
    let world = World::new();
    let ((gate, pass), log) = (gate(), Log::new());
    let rig = world.rig_of(QueuePerGroup::new(letter), |options| {
        options.run(with!(log => move |name, attempt| with!(log, pass => async move {
            log.push(name);
            if name == "a1" {
                attempt.blocking(move || (pass(), log.push("a1 written"))).await;
            }
            Ok(name)
        })))
    });
    rig.sink.send("a1");
    world.main.turn(HOUR);
    gate.entered.recv().unwrap();
    rig.sink.send("a2");
    rig.pipeline.cancel(rig.id("a1"));
    rig.sink.send("b1");
    let mut drained = rig.drain();
    world.main.turn(HOUR);
    assert_eq!(log.take(), ["a1", "b1"]);
    gate.open.send(()).unwrap();
    assert_eq!(world.answer(&mut drained), "drained");
    assert_eq!(log.take(), ["a1 written", "a2"]);
}

#[test]
fn the_next_item_waits_for_a_run_blocking_operation_that_timed_out() {
    let world = World::new();
    // On this executor, virtual time goes on during blocking work.
    let executor = seltzer::Executor::with(std::sync::Arc::new(world.main.handle()));
    let ((gate, pass), log) = (gate(), Log::new());
    let rig = world.rig_of(Queue::new(), |options| {
        options.executor(executor).timeout(ms(10)).run_blocking(with!(log => move |name, attempt| {
            if name == "a" {
                pass();
            }
            log.push((name, attempt.is_canceled()));
            Ok(name)
        }))
    });
    rig.send(["a", "b"]);
    gate.entered.recv().unwrap();
    world.advance(1000);
    assert_eq!((rig.ends(), &*rig.items()), (vec!["a TimedOut".into()], "b Running"));
    gate.open.send(()).unwrap();
    let mut drained = rig.pipeline.drain();
    while futures::FutureExt::now_or_never(&mut drained).is_none() {
        world.run();
        std::thread::yield_now();
    }
    assert_eq!(log.take(), [("a", true), ("b", false)]);
}

#[test]
fn the_next_item_waits_for_a_poll_that_is_under_way_on_another_thread() {
    let graph = Graph::builder().executor(thread_pool()).build();
    let (sink, source) = graph.stream_sink::<Name>();
    let (cancel, canceled) = graph.stream_sink();
    let ((gate, pass), log) = (gate(), Log::new());
    let options = source.map_async_with(QueuePerGroup::new(letter)).cancel_matching(&canceled);
    let pipeline: Named = options.run(with!(log => move |name, _| with!(log, pass => async move {
        if name == "a1" {
            let _dropped = OnDrop::new(with!(log => move || log.push("a1 dropped")));
            pass();
            std::future::pending::<()>().await;
        }
        log.push(name);
        Ok(name)
    })));
    sink.send("a1");
    gate.entered.recv().unwrap();
    let next = pipeline.execute("a2");
    cancel.send("a1");
    // The pool's other thread is free, and would have taken "a2" before this.
    assert_eq!(futures::executor::block_on(pipeline.execute("b1")), Ok("b1"));
    gate.open.send(()).unwrap();
    assert_eq!(futures::executor::block_on(next), Ok("a2"));
    assert_eq!(log.take(), ["b1", "a1 dropped", "a2"]);
}
