//! Limits and rates that follow a cell.

use seltzer::{
    Cell,
    strategy::{FairLimit, Harness, Limit, Parallel, PerGroup, RateLimit},
};

use crate::pipeline::support::*;

#[test]
fn raising_a_limit_takes_effect_before_the_send_returns_and_lowering_it_cancels_nothing() {
    for is_fair in [false, true] {
        let world = World::new();
        let (set_most, most) = world.cell_sink(0);
        let rig = match is_fair {
            true => world.rig(FairLimit::following(&most, Parallel::new())),
            false => world.rig(Limit::following(&most, Parallel::new())),
        };
        rig.send(["a", "b", "c"]);
        set_most.send(2);
        assert_eq!(rig.items(), "a Running, b Running, c Starting");
        world.run();
        set_most.send(1);
        world.finish("a");
        assert_eq!(world.begun(), ["a", "b"]);
        world.finish("b");
        assert_eq!((world.begun(), rig.ends()), (vec!["c"], vec!["a ok".into(), "b ok".into()]));
        world.finish("c");
    }
}

#[test]
fn a_rate_counts_the_attempts_of_the_last_period_against_its_new_number() {
    let world = World::new();
    let (set_most, most) = world.cell_sink(1);
    let rig = world.rig(RateLimit::following(&most, ms(100), Parallel::new()));
    rig.send(["a", "b", "c", "d"]);
    world.advance(50);
    set_most.send(2);
    world.run();
    assert_eq!(world.begun(), ["a", "b"]);
    set_most.send(1);
    world.advance(99);
    assert_eq!(world.begun(), NONE);
    world.advance(1);
    assert_eq!(world.begun(), ["c"]);
}

#[test]
fn a_limit_that_is_lowered_during_a_pause_holds_when_that_ends() {
    let world = World::new();
    let ((set_most, most), (pause, paused)) = (world.cell_sink(3), world.cell_sink(false));
    let rig = world.rig_with(Limit::following(&most, Parallel::new()), |options| options.paused(&paused));
    rig.sink.send("a");
    rig.sink.send("b");
    pause.send(true);
    rig.send(["c"]);
    set_most.send(1);
    pause.send(false);
    world.run();
    assert_eq!(world.begun(), ["a"]);
}

#[test]
fn each_group_follows_a_cell_of_its_own_which_goes_with_the_group() {
    let world = World::new();
    let (set_open, open) = world.cell_sink("");
    let limit_of =
        move |&tenant: &char| Limit::following(&open.map(move |open| open.matches(tenant).count()), Parallel::new());
    let rig = world.rig(PerGroup::with(letter, limit_of));
    let nodes = world.node_count();
    rig.send(["a1", "a2", "b1"]);
    set_open.send("b");
    world.run();
    assert_eq!(world.begun(), ["b1"]);
    set_open.send("aa");
    world.run();
    assert_eq!(world.begun(), ["a1", "a2"]);
    for name in ["a1", "a2", "b1"] {
        world.finish(name);
    }
    assert_eq!(world.node_count(), nodes);
}

#[test]
#[cfg(panic = "unwind")]
fn a_step_in_a_transaction_that_fails_changes_nothing() {
    let world = World::new();
    let (set_most, most) = world.cell_sink(0);
    let _trap = most.map(|most| assert!(*most != 13, "unlucky"));
    let rig = world.rig(Limit::following(&most, Parallel::new()));
    // The limit is first used in this transaction, and must go on following its cell afterwards.
    panic_of(|| world.transaction(|| (rig.sink.send("lost"), set_most.send(13))));
    rig.send(["a", "b"]);
    panic_of(|| set_most.send(13));
    world.run();
    assert_eq!(world.begun(), NONE);
    set_most.send(1);
    world.run();
    assert_eq!(world.begun(), ["a"]);
}

#[test]
#[cfg(panic = "unwind")]
fn a_group_whose_cell_was_built_in_a_transaction_that_failed_is_made_again() {
    use seltzer::strategy::Debounce;

    let world = World::new();
    let (set_most, most) = world.cell_sink(0);
    let each = move |_: &char| Debounce::new(ms(10), Limit::following(&most.map(|most| *most), Parallel::new()));
    let rig = world.rig(PerGroup::with(letter, each));
    let trap = rig.pipeline.stats().map(|stats| assert_eq!(stats.waiting, 0));
    panic_of(|| rig.sink.send("a1"));
    drop(trap);
    rig.send(["a2"]);
    set_most.send(1);
    world.advance(10);
    assert_eq!(world.begun(), ["a2"]);
}

#[test]
fn the_cell_may_depend_on_the_counts_of_its_own_pipeline() {
    let world = World::new();
    let (sink, source) = world.stream_sink();
    let pipeline = world.transaction(|| {
        let (most_is, most): (_, Cell<usize>) = world.forward_cell();
        let pipeline = source.map_async(Limit::following(&most, Parallel::new()), world.operations.scripted());
        // One more place for each success.
        most_is.close(&pipeline.stats().map(|stats| 1 + stats.succeeded as usize));
        pipeline
    });
    let rig = world.observe(sink, pipeline);
    rig.send(["a", "b", "c", "d"]);
    world.finish("a");
    assert_eq!(world.begun(), ["a", "b", "c"]);
    rig.pipeline.dispose();
}

#[test]
#[cfg(panic = "unwind")]
fn a_cell_of_another_graph_fails_the_items_and_says_why() {
    use futures::FutureExt;
    use seltzer::Graph;

    let world = World::new();
    let rig = world.rig(Limit::following(&Graph::new().constant(1), Parallel::new()));
    let answer = describe(&rig.pipeline.execute("a").now_or_never().unwrap());
    assert!(answer.starts_with("Panicked") && answer.contains("graph"), "{answer}");
}

#[test]
fn a_harness_follows_the_cell_too() {
    let world = World::new();
    let (set_most, most) = world.cell_sink(0);
    let mut harness = Harness::new(PerGroup::new(letter, Limit::following(&most, Parallel::new())));
    let [a, _, b] = ["a1", "a2", "b"].map(|name| harness.admit(name));
    set_most.send(1);
    harness.advance(ms(0));
    assert_eq!(harness.take_begun(), [a, b]);
}
