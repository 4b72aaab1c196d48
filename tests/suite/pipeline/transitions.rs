//! Following one item through its stages.

use seltzer::{
    Stream,
    pipeline::{Retry, Transition},
    strategy::{KeepLatest, Parallel, Queue},
};

use super::{spy::spy, support::*};

fn spelled(transitions: &Stream<Transition<Name>>) -> Stream<String> {
    transitions.map(|change| format!("{} {:?} {}", change.input(), change.stage(), change.attempt()))
}

#[test]
fn an_item_waits_runs_retries_and_ends() {
    let world = World::new();
    let rig = world.rig_with(Queue::new(), |options| options.retry(Retry::exponential(1, ms(5))));
    let changes = hear(&spelled(&rig.pipeline.transitions()));
    rig.send(["a", "b"]);
    assert_eq!(changes.take(), ["a Waiting 0", "a Running 1", "b Waiting 0"]);
    world.fail("a");
    assert_eq!(changes.take(), ["a Retrying 1"]);
    world.advance(5);
    world.finish("a");
    assert_eq!(changes.take(), ["a Running 2", "a Succeeded 2", "b Running 1"]);
    world.crash("b");
    assert_eq!(changes.take(), ["b Failed 1"]);
}

#[test]
fn every_way_of_not_publishing_shows_its_reason() {
    let world = World::new();
    let rig = world.rig_with(spy(Queue::new()).0, |options| options.max_queued(1));
    let changes = hear(&spelled(&rig.pipeline.monitor().transitions()));
    rig.send(["refused"]);
    assert_eq!(changes.take(), ["refused Waiting 0", "refused Canceled(ByStrategy) 0"]);
    rig.send(["hidden", "b"]);
    changes.take();
    rig.send(["c"]);
    assert_eq!(changes.take(), ["c Waiting 0", "c Failed 0"]);
    rig.cancel("b");
    world.finish("hidden");
    assert_eq!(changes.take(), ["b Canceled(Requested) 0", "hidden Canceled(ByStrategy) 1"]);
}

#[test]
fn each_row_follows_its_own_items_through_a_route() {
    let world = World::new();
    let (cancel, canceled) = world.stream_sink::<()>();
    let rig = world.rig_with(Parallel::new(), |options| options.cancel_all(&canceled));
    let rows = rig.pipeline.transitions().route(|change| letter(change.input()));
    let [a, b] = ['a', 'b'].map(|row| hear(&spelled(&rows.select(row))));
    rig.send(["a1", "b1", "c1"]);
    cancel.send(());
    assert_eq!(a.take(), ["a1 Waiting 0", "a1 Running 1", "a1 Canceled(Requested) 1"]);
    assert_eq!(b.take(), ["b1 Waiting 0", "b1 Running 1", "b1 Canceled(Requested) 1"]);
}

#[test]
fn a_transition_has_the_id_of_its_item_and_comes_after_the_instant_of_its_cause() {
    let world = World::new();
    let rig = world.rig(KeepLatest::new());
    let tracked =
        rig.pipeline.transitions().snapshot(&rig.pipeline.items(), |change, items| items.get(change.id()).is_some());
    let tracked = hear(&tracked);
    rig.send(["a"]);
    world.finish("a");
    assert_eq!(tracked.take(), [true, true, false]);
}

#[test]
fn a_result_that_could_not_be_delivered_shows_as_failed() {
    let world = World::new();
    let rig = world.rig(Queue::new());
    let _trap = rig.pipeline.results().map::<()>(|_| panic!("trap"));
    rig.send(["a", "b"]);
    let changes = hear(&spelled(&rig.pipeline.transitions()));
    world.finish("a");
    assert_eq!(changes.take(), ["a Failed 1", "b Running 1"]);
}

#[test]
fn a_result_that_could_not_be_constructed_shows_as_failed() {
    let world = World::new();
    let rig = world.rig_of(Queue::new(), |options| options.run_construct(|_, _| async { Ok(|| panic!("bad build")) }));
    let changes = hear(&spelled(&rig.pipeline.transitions()));
    rig.send(["a"]);
    assert_eq!(changes.take(), ["a Waiting 0", "a Running 1", "a Failed 1"]);
}

#[test]
fn a_closing_scope_shows_the_end_of_each_item() {
    let world = World::new();
    let scope = world.scope();
    let rig = scope.build(|| world.rig_with(Queue::new(), |options| options.cancel_on_dispose(true)));
    rig.send(["a", "b"]);
    let changes = hear(&spelled(&rig.pipeline.transitions()));
    scope.close();
    assert_eq!(changes.take(), ["a Canceled(Disposed) 1", "b Canceled(Disposed) 0"]);
}

#[test]
fn each_says_when_it_happened_and_when_its_item_was_admitted_also_in_a_table_that_is_made_later() {
    let world = World::new();
    let (rig, start) = (world.rig(Queue::new()), world.clock().now());
    let times = move |change: &seltzer::pipeline::Transition<Name>| {
        let (admitted, at) = ((change.admitted_at() - start).as_millis(), (change.at() - start).as_millis());
        format!("{} {:?} {admitted} {at}", change.input(), change.stage())
    };
    let changes = hear(&rig.pipeline.transitions().map(times));
    for name in ["a", "b", "c"] {
        world.advance(10);
        rig.send([name]);
    }
    world.advance(10);
    let early = rig.pipeline.table();
    world.finish("a");
    world.advance(10);

    let expected = [
        "a Waiting 10 10",
        "a Running 10 10",
        "b Waiting 20 20",
        "c Waiting 30 30",
        "a Succeeded 10 40",
        "b Running 20 40",
    ];
    assert_eq!(changes.take(), expected);
    for table in [early, rig.pipeline.table()] {
        let rows: Vec<_> = table.sample().iter().map(|(_, change)| times(change)).collect();
        assert_eq!(rows, ["b Running 20 40", "c Waiting 30 30"]);
    }
}
