//! `items` and `is_running` step together with their cause.

use seltzer::{
    AsyncConcurrencyStrategy,
    strategy::{IgnoreWhileBusy, KeepLatest, Limit, Parallel, Queue, QueuePerGroup, SwitchLatest},
};

use super::support::*;

#[test]
fn the_state_steps_in_the_transaction_of_the_input_the_cancellation_and_the_result() {
    let world = World::new();
    let (cancel, canceled) = world.stream_sink::<Name>();
    let rig = world.rig_with(Queue::new(), |options| options.cancel_matching(&canceled));
    let cause = rig.sink.stream().map_to("input").or_else(&canceled.map_to("cancel"));
    let cause = cause.or_else(&rig.pipeline.results().map_to("result")).hold("start");
    let view = cause.lift3(&rig.pipeline.items(), &rig.pipeline.is_running(), |cause, items, running| {
        format!("{cause}: [{}] {running}", listing(items))
    });
    let view = hear_cell(&view);
    rig.send(["a", "b"]);
    cancel.send("a");
    world.run();
    world.finish("b");
    assert_eq!(
        view.take(),
        [
            "start: [] false",
            "input: [a Running] true",
            "input: [a Running, b Queued] true",
            "cancel: [b Running] true",
            "result: [] false"
        ]
    );
}

#[test]
fn result_and_error_sinks_fire_in_the_publishing_transaction() {
    let world = World::new();
    let ((results_to, results), (errors_to, errors)) = (world.stream_sink(), world.stream_sink());
    let rig = world.rig_with(Queue::new(), |options| options.results_to(&results_to).errors_to(&errors_to));
    rig.send(["a", "b"]);
    let end = results.map(|name| name.to_string()).or_else(&errors.map(|error| error.to_string()));
    let both = hear(&end.merge(&rig.pipeline.items().updates().map(listing), |end, items| format!("{end} [{items}]")));
    world.finish("a");
    world.fail("b");
    assert_eq!(both.take(), ["a [b Running]", "failed []"]);
}

#[test]
fn two_pipelines_can_share_a_result_sink() {
    let world = World::new();
    let (sink, results) = world.stream_sink();
    let results = hear(&results);
    let rigs = [(); 2].map(|()| world.rig_with(Parallel::new(), |options| options.results_to(&sink)));
    rigs[0].send(["a"]);
    rigs[1].send(["b"]);
    world.operations.end("b", End::Return);
    world.finish("a");
    assert_eq!(results.take(), ["b", "a"]);
}

#[test]
fn one_transaction_publishes_one_end() {
    let world = World::new();
    let rig = world.rig(Parallel::new());
    rig.send(["a", "b", "c"]);
    let counts = hear(&rig.pipeline.items().updates().map(|items| items.len()));
    world.operations.end("a", End::Return);
    world.operations.end("b", End::Fail);
    world.finish("c");
    assert_eq!(counts.take(), [2, 1, 0]);
}

#[test]
fn is_running_rises_once_and_falls_once_under_each_strategy() {
    let strategies: [Box<dyn AsyncConcurrencyStrategy<Name>>; 7] = [
        Box::new(Parallel::new()),
        Box::new(Queue::new()),
        Box::new(QueuePerGroup::new(letter)),
        Box::new(SwitchLatest::new()),
        Box::new(KeepLatest::new()),
        Box::new(IgnoreWhileBusy::new()),
        Box::new(Limit::new(1, Parallel::new())),
    ];
    for (index, strategy) in strategies.into_iter().enumerate() {
        let world = World::new();
        let clock = world.clock();
        let rig = world.rig_of(strategy, |options| {
            options.run(move |name, _| futures::FutureExt::map(clock.sleep(ms(10)), move |()| Ok(name)))
        });
        let running = hear(&rig.pipeline.is_running().updates());
        rig.send(["a1", "a2"]);
        world.advance(100);
        assert_eq!(running.take(), [true, false], "strategy {index}");
    }
}

#[test]
fn is_running_ends_false_when_the_replacement_returns_at_once() {
    let world = World::new();
    let rig = world.rig_of(SwitchLatest::new(), |options| {
        options.run(|name, _| async move { if name == "slow" { std::future::pending().await } else { Ok(name) } })
    });
    let running = hear(&rig.pipeline.is_running().updates());
    rig.send(["slow", "quick"]);
    assert_eq!(running.take(), [true, false]);
    assert_eq!(rig.ends(), ["slow ByStrategy", "quick ok"]);
}

#[test]
fn items_asked_for_late_shows_what_is_there_and_follows_it() {
    let world = World::new();
    let rig = world.rig(Queue::new());
    rig.send(["a", "b", "c"]);
    world.finish("a");
    let items = hear_cell(&rig.pipeline.items().map(listing));
    world.finish("b");
    assert_eq!(items.take(), ["b Running, c Queued", "c Running"]);
}

#[test]
fn items_built_in_the_middle_of_a_transaction_is_as_if_built_at_its_start() {
    let world = World::new();
    let rig = world.rig(Queue::new());
    rig.send(["a"]);
    let monitor = rig.pipeline.monitor();
    // Downstream of the pipeline, so that it has already handled this instant.
    let built = rig.pipeline.results().map(move |_| {
        let items = monitor.items();
        (listing(&items.sample()), items)
    });
    let built = hear(&built);
    rig.send(["b"]);
    world.finish("a");
    let (before, items) = built.take().remove(0);
    assert_eq!((&*before, &*listing(&items.sample())), ("a Running, b Queued", "b Running"));
}

#[test]
fn a_snapshot_of_items_never_changes() {
    let world = World::new();
    let rig = world.rig(Limit::new(1, QueuePerGroup::new(letter)));
    rig.send(["a1", "a2", "b1"]);
    let (items, a2) = (rig.pipeline.items().sample(), rig.id("a2"));
    world.finish("a1");
    rig.pipeline.dispose();
    assert_eq!(listing(&items), "a1 Running, a2 Queued, b1 Starting");
    assert_eq!((items.len(), items.running(), items.is_empty()), (3, 2, false));
    assert_eq!(items.first_queued().map(|item| item.id()), Some(a2));
    assert_eq!(items.get(a2).map(|item| *item.input()), Some("a2"));
    assert_eq!(items.iter().rev().map(|item| *item.input()).collect::<Vec<_>>(), ["b1", "a2", "a1"]);
}

#[test]
fn items_does_not_step_when_nothing_changed() {
    let world = World::new();
    let (cancel, canceled) = world.stream_sink::<Name>();
    let rig = world.rig_with(Queue::new(), |options| options.cancel_matching(&canceled));
    rig.send(["a"]);
    let (steps, canceled) = (hear(&rig.pipeline.items().updates()), hear(&rig.pipeline.canceled()));
    cancel.send("nobody");
    world.run();
    assert!(steps.nothing() && canceled.nothing());
}

#[test]
fn a_pipeline_built_while_its_source_fires_admits_that_firing() {
    let world = World::new();
    let (sink, source) = world.stream_sink::<Name>();
    let scripted = world.operations.scripted();
    let built = source.once().map(with!(source => move |_| source.map_async(Queue::new(), scripted.clone())));
    let built = hear(&built);
    sink.send("a");
    let rig = world.observe(sink, built.take().remove(0));
    assert!(rig.is_running());
    rig.send(["b"]);
    assert_eq!((world.begun(), &*rig.items()), (vec!["a"], "a Running, b Queued"));
}

#[test]
fn the_items_count_those_that_are_running() {
    let world = World::new();
    let rig = world.rig(Queue::new());
    let counts = hear_cell(&rig.pipeline.items().map(|items| (items.running(), items.len())));
    rig.send(["a", "b"]);
    ["a", "b"].into_iter().for_each(|name| world.finish(name));
    assert_eq!(counts.take(), [(0, 0), (1, 1), (1, 2), (1, 1), (0, 0)]);
}

#[test]
fn a_long_snapshot_can_be_read_from_either_end() {
    let world = World::new();
    let (sink, source) = world.stream_sink::<u32>();
    let pipeline = source.map_async(Queue::new(), |_, _| std::future::pending::<Result<(), Name>>());
    (0..10_000).for_each(|number| sink.send(number));
    assert!(pipeline.items().sample().iter().rev().map(|item| *item.input()).eq((0..10_000).rev()));
}
