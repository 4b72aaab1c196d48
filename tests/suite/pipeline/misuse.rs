//! Misuse panics at the caller's line, names the cause, and leaves the graph working.

use seltzer::strategy::{Queue, QueuePerGroup};

use super::support::*;
use crate::engine::misuse::{assert_misuse, blame};

#[test]
fn an_option_from_another_graph_is_refused() {
    let mixes: [fn(Options, &World) -> Options; 6] = [
        |options, other| blame(options).cancel_all(&other.never::<()>()),
        |options, other| blame(options).cancel_matching(&other.never()),
        |options, other| blame(options).cancel_where(&other.never::<()>(), |_, _| true),
        |options, other| blame(options).paused(&other.constant(false)),
        |options, other| blame(options).results_to(&other.stream_sink().0),
        |options, other| blame(options).errors_to(&other.stream_sink().0),
    ];
    for mix in mixes {
        let (world, other) = (World::new(), World::new());
        assert_misuse(&world, &["graphs"], || world.rig_with(Queue::new(), |options| mix(options, &other)));
        let rig = world.rig(Queue::new());
        rig.send(["a"]);
        assert_eq!(world.begun(), ["a"]);
    }
}

#[test]
fn a_cell_of_another_graph_cannot_be_executed() {
    let (world, other) = (World::new(), World::new());
    let rig = world.rig(Queue::new());
    assert_misuse(&world, &["graphs"], || blame(&rig.pipeline).execute_cell(&other.constant("a")));
    assert_misuse(&world, &["graphs"], || blame(&rig.pipeline).execute_option(&other.constant(Some("a"))));
    assert_eq!(rig.items(), "");
}

#[test]
fn an_attempt_cannot_send_into_another_graph() {
    let (world, other) = (World::new(), World::new());
    let rig = world.rig(Queue::new());
    rig.send(["a"]);
    let attempt = world.operations.attempt("a");
    assert_misuse(&world, &["graphs"], || blame(&attempt).send(&other.stream_sink().0, 1));
    world.finish("a");
    assert_eq!(rig.ends(), ["a ok"]);
}

#[test]
fn a_callback_of_another_graph_cannot_build_on_a_pipeline() {
    let (world, other) = (World::new(), World::new());
    let (rig, source) = (world.rig(Queue::new()), world.never());
    let builds: [&dyn Fn(); 4] = [
        &|| drop(blame(&rig.pipeline).items()),
        &|| drop(blame(&rig.pipeline).canceled()),
        &|| drop(blame(&rig.pipeline).transitions()),
        &|| drop(blame(&source).map_async(Queue::new(), world.operations.scripted())),
    ];
    for build in builds {
        assert_misuse(&world, &["Watch"], || other.transaction(build));
    }
}

#[test]
fn feeding_the_state_of_a_pipeline_into_its_source_is_a_cycle() {
    let world = World::new();
    assert_misuse(&world, &["cycle"], || {
        blame(&world).loop_stream(|back| {
            back.map_async(Queue::new(), world.operations.scripted()).is_running().updates().map_to("again")
        })
    });
}

#[test]
fn the_test_of_a_cancel_stream_cannot_send() {
    let world = World::new();
    let ((cancel, canceled), (echo, _)) = (world.stream_sink::<()>(), world.stream_sink::<()>());
    let matches = move |_: &(), _: &Name| {
        blame(&echo).send(());
        true
    };
    let rig = world.rig_with(Queue::new(), |options| options.cancel_where(&canceled, matches));
    rig.send(["a"]);
    assert_misuse(&world, &["operator", "post"], || cancel.send(()));
    world.finish("a");
    assert_eq!(rig.ends(), ["a ok"]);
}

#[test]
fn a_strategy_cannot_send() {
    let world = World::new();
    let (sink, _sent) = world.stream_sink::<()>();
    let rig = world.rig(QueuePerGroup::new(move |_: &Name| sink.send(())));
    rig.send(["a"]);
    assert!(matches!(&rig.ends()[..], [end] if end.starts_with("a Panicked") && end.contains("cannot send")));
}

#[test]
fn a_strategy_cannot_ask_its_own_pipeline_for_the_items() {
    let (world, own) = (World::new(), Log::<Named>::new());
    let rig = world.rig(QueuePerGroup::new(with!(own => move |_: &Name| drop(own.take()[0].items()))));
    own.push(rig.pipeline.clone());
    rig.send(["a"]);
    assert!(matches!(&rig.ends()[..], [end] if end.starts_with("a Panicked") && end.contains("`queue`")));
}
