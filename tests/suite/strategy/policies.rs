//! The built-in strategies at work in a pipeline.

use seltzer::strategy::{
    IgnoreWhileBusy, KeepLatest, Limit, MapInput, Parallel, PerGroup, Queue, QueuePerGroup, SwitchLatest,
};

use crate::pipeline::support::*;

#[test]
fn parallel_runs_everything_at_once() {
    let world = World::new();
    let rig = world.rig(Parallel::new());
    rig.send(["a", "b", "c"]);
    assert_eq!(world.begun(), ["a", "b", "c"]);
}

#[test]
fn a_queue_goes_on_after_an_error_a_panic_and_a_timeout() {
    let world = World::new();
    let rig = world.rig_with(Queue::new(), |options| options.timeout(ms(10)));
    rig.send(["a", "b", "c", "d"]);
    assert_eq!(world.begun(), ["a"]);
    world.fail("a");
    assert_eq!(world.begun(), ["b"]);
    world.crash("b");
    assert_eq!(world.begun(), ["c"]);
    world.advance(10);
    world.finish("d");
    assert_eq!(rig.ends(), ["a failed", "b Panicked(crash)", "c TimedOut", "d ok"]);
}

#[test]
fn a_queue_starts_an_input_that_its_own_result_fires() {
    let world = World::new();
    let (sink, sent) = world.stream_sink::<Name>();
    let pipeline = world.transaction(|| {
        let (feedback, next) = world.forward_stream();
        let pipeline = sent.or_else(&next).map_async(Queue::new(), world.operations.scripted());
        feedback.close(&pipeline.results().filter(|name| *name == "a").map_to("b"));
        pipeline
    });
    let rig = world.observe(sink, pipeline);
    let (running, items) =
        (hear(&rig.pipeline.is_running().updates()), hear(&rig.pipeline.items().updates().map(listing)));
    rig.send(["a"]);
    world.finish("a");
    world.finish("b");
    assert_eq!(running.take(), [true, false]);
    assert_eq!(items.take(), ["a Running", "b Running", ""]);
}

#[test]
fn groups_queue_side_by_side() {
    let world = World::new();
    let rig = world.rig(QueuePerGroup::new(letter));
    rig.send(["a1", "a2", "b1", "b2"]);
    assert_eq!(world.begun(), ["a1", "b1"]);
    world.finish("b1");
    assert_eq!(world.begun(), ["b2"]);
    assert_eq!(rig.items(), "a1 Running, a2 Queued, b2 Running");
}

#[test]
fn a_superseded_result_never_appears_even_if_it_comes_last() {
    let world = World::new();
    let rig = world.rig_with(SwitchLatest::new(), |options| options.cancel_grace(HOUR));
    let results = hear(&rig.pipeline.results());
    rig.send(["a", "b"]);
    world.finish("b");
    world.finish("a");
    assert_eq!(results.take(), ["b"]);
    assert_eq!(rig.ends(), ["a ByStrategy", "b ok"]);
}

#[test]
fn an_input_sent_by_the_drop_of_a_superseded_future_wins() {
    let world = World::new();
    let (sink, source) = world.stream_sink::<Name>();
    let scripted = world.operations.scripted();
    let operation = with!(sink => move |name, attempt| {
        let sends = (name == "1").then(|| OnDrop::new(with!(sink => move || sink.send("3"))));
        let work = scripted(name, attempt);
        async move {
            let _sends = sends;
            work.await
        }
    });
    let scope = world.scope();
    let rig = world.observe(sink, scope.build(|| source.map_async(SwitchLatest::new(), operation)));
    rig.send(["1", "2"]);
    assert_eq!(rig.items(), "3 Running");
    assert_eq!(world.begun().len() - world.dropped().len(), 1);
    world.finish("3");
    assert_eq!(rig.ends(), ["1 ByStrategy", "2 ByStrategy", "3 ok"]);
}

#[test]
fn keep_latest_finishes_what_has_begun_and_then_the_newest() {
    let world = World::new();
    let rig = world.rig(KeepLatest::new());
    rig.send(["a", "b", "c", "d"]);
    world.finish("a");
    world.finish("d");
    assert_eq!(world.begun(), ["a", "d"]);
    assert_eq!(rig.ends(), ["b ByStrategy", "c ByStrategy", "a ok", "d ok"]);
}

#[test]
fn keep_latest_replaces_an_item_that_a_pause_holds_back() {
    let world = World::new();
    let (pause, paused) = world.cell_sink(true);
    let rig = world.rig_with(KeepLatest::new(), |options| options.paused(&paused));
    rig.send(["a", "b", "c"]);
    assert_eq!(rig.items(), "c Starting");
    pause.send(false);
    world.run();
    assert_eq!(world.begun(), ["c"]);
}

#[test]
fn ignore_while_busy_refuses_until_the_item_ends() {
    let world = World::new();
    let rig = world.rig(IgnoreWhileBusy::new());
    rig.send(["a", "b"]);
    world.finish("a");
    rig.send(["c"]);
    assert_eq!(world.begun(), ["a", "c"]);
    assert_eq!(rig.ends(), ["b ByStrategy", "a ok"]);
}

#[test]
fn a_limited_save_queue_writes_the_newest_text_of_each_document() {
    let world = World::new();
    let rig = world.rig(Limit::new(2, PerGroup::new(letter, KeepLatest::new())));
    rig.send(["a1", "b1", "c1", "a2", "c2", "a3"]);
    assert_eq!(rig.items(), "a1 Running, b1 Running, c2 Starting, a3 Queued");
    for name in ["a1", "b1", "c2", "a3"] {
        world.finish(name);
    }
    assert_eq!(world.begun(), ["a1", "b1", "c2", "a3"]);
}

#[test]
fn a_strategy_for_another_type_governs_through_map_input() {
    let world = World::new();
    let rig = world.rig(MapInput::new(|name: &Name| name.len(), QueuePerGroup::new(|length: &usize| *length)));
    rig.send(["a", "bb", "c"]);
    assert_eq!(world.begun(), ["a", "bb"]);
    world.finish("a");
    assert_eq!(world.begun(), ["c"]);
}
