//! When a pipeline lets go of inputs, of its strategy and of spare room, and when it is let go of itself.

use std::sync::Arc;

use allocation_counter::measure;
use seltzer::strategy::{Harness, MapInput, Parallel, Queue, QueuePerGroup, SwitchLatest};

use super::{spy::spy, support::*};

#[test]
fn a_canceled_input_is_dropped_once_its_work_has_stopped() {
    let (world, input) = (World::new(), Arc::new(()));
    let pipeline = world.never().map_async(Queue::new(), |_: Arc<()>, _| std::future::pending::<Result<(), Name>>());
    let answer = pipeline.execute(input.clone());
    world.run();
    answer.cancel();
    world.run();
    assert_eq!(Arc::strong_count(&input), 1);
}

#[test]
fn a_disposed_pipeline_drops_its_strategy_though_handles_remain() {
    let (world, alive) = (World::new(), Arc::new(()));
    let rig = world.rig(MapInput::new(with!(alive => move |_: &Name| alive.clone()), Queue::new()));
    assert!(format!("{:?}", rig.pipeline).contains("admitting: true"));
    rig.pipeline.dispose();
    assert!(format!("{:?}", rig.pipeline).contains("admitting: false"));
    assert_eq!(Arc::strong_count(&alive), 1);
}

#[test]
fn a_dropped_pipeline_admits_what_was_already_on_its_way() {
    for is_posted in [false, true] {
        let world = World::new();
        let ((strategy, calls), (sink, source)) = (spy(Queue::new()), world.stream_sink());
        let source = if is_posted { source } else { source.defer() };
        let pipeline = source.map_async(strategy, world.operations.scripted());
        world.transaction(|| {
            if is_posted {
                world.post(move || sink.send("a"))
            } else {
                sink.send("a")
            }
            drop(pipeline);
        });
        world.run();
        assert_eq!((calls.take(), world.begun()), (vec!["admit a []".into()], vec!["a"]));
    }
}

#[test]
fn a_scope_keeps_its_live_pipelines_and_forgets_the_disposed() {
    let world = World::new();
    let (scope, live) = (world.scope(), world.rig(seltzer::strategy::Parallel::new()));
    scope.keep(live.pipeline.clone());
    for _ in 0..200 {
        let pipeline = world.never().map_async(Queue::new(), world.operations.scripted());
        scope.keep(pipeline.clone());
        pipeline.dispose();
    }
    assert!(world.node_count() < 100);
    live.send(["a"]);
    scope.close();
    assert_eq!(live.ends(), ["a Disposed"]);
}

#[test]
fn inputs_that_replace_each_other_in_a_pause_take_no_more_memory_over_time() {
    let world = World::new();
    let ((sink, source), paused) = (world.stream_sink(), world.constant(true));
    let _pipeline = source.map_async_with(SwitchLatest::new()).paused(&paused).run(world.operations.scripted());
    (0..100).for_each(|_| sink.send("a"));
    assert!(measure(|| (0..2_000).for_each(|_| sink.send("a"))).bytes_current < 1000);
}

#[test]
fn items_that_overlap_take_no_more_memory_over_time_even_behind_one_that_never_ends() {
    let mut harness = Harness::new(Parallel::new());
    let [_endless, mut last] = [(); 2].map(|()| harness.admit(()));
    let mut overlap = |_| {
        let next = harness.admit(());
        assert_eq!(harness.take_begun().last(), Some(&next));
        let _ = harness.complete(std::mem::replace(&mut last, next));
    };
    (0..100).for_each(&mut overlap);
    let allocated = measure(|| (0..2_000).for_each(overlap));
    assert!(allocated.bytes_max < 4000, "{allocated:?}");
}

#[test]
fn a_burst_of_many_groups_leaves_little_behind() {
    let world = World::new();
    let (sink, source) = world.stream_sink::<u32>();
    let options = source.map_async_with(QueuePerGroup::new(|key: &u32| *key)).paused(&world.constant(true));
    let pipeline = options.run(|number, _| async move { Ok::<_, Name>(number) });
    let allocated = measure(|| {
        (0..2_000).for_each(|key| sink.send(key));
        let items = pipeline.items().sample();
        items.iter().for_each(|item| pipeline.cancel(item.id()));
    });
    assert!(allocated.bytes_current < allocated.bytes_max as i64 / 20, "{allocated:?}");
}

#[test]
fn a_group_lets_go_of_its_key_once_its_canceled_work_has_stopped() {
    let key = Arc::new(());
    let mut harness = Harness::new(QueuePerGroup::new(Arc::<()>::clone));
    let id = harness.admit(key.clone());
    harness.cancel([id]);
    harness.stop(id);
    assert_eq!(Arc::strong_count(&key), 1);
}

#[test]
fn a_long_queue_that_is_canceled_at_once_leaves_little_behind() {
    let world = World::new();
    let (sink, source) = world.stream_sink();
    let options = source.map_async_with(Queue::new()).paused(&world.constant(true));
    let (cancel, canceled) = world.stream_sink::<()>();
    let _pipeline = options.cancel_all(&canceled).run(world.operations.scripted());
    let allocated = measure(|| {
        (0..2_000).for_each(|_| sink.send("a"));
        cancel.send(());
    });
    assert!(allocated.bytes_current < allocated.bytes_max as i64 / 20, "{allocated:?}");
}

#[test]
fn a_snapshot_drops_all_its_inputs_though_the_drop_of_one_panics() {
    let (mut harness, alive) = (Harness::new(Queue::new()), Arc::new(()));
    let input = |number| (alive.clone(), OnDrop::new(move || assert!(number != 3, "bad drop")));
    let ids: Vec<_> = (0..200).map(|number| harness.admit(input(number))).collect();
    let snapshot = harness.items().clone();
    harness.cancel(ids);
    drop(harness);
    assert_eq!((panic_of(|| drop(snapshot)), Arc::strong_count(&alive)), ("bad drop".into(), 1));
}

#[test]
fn inputs_that_replace_each_other_behind_stuck_work_take_no_more_memory_over_time() {
    use seltzer::strategy::{KeepLatest, PerGroup};

    for mut harness in [Harness::new(KeepLatest::new()), Harness::new(PerGroup::new(|(): &()| (), KeepLatest::new()))] {
        let stuck = harness.admit(());
        let _ = harness.fail(stuck, seltzer::Error::TimedOut);
        let mut replace = |_| drop((harness.admit(()), harness.take_canceled()));
        (0..100).for_each(&mut replace);
        assert!(measure(|| (0..5_000).for_each(replace)).bytes_current < 1000);
    }
}

#[test]
fn the_tasks_of_superseded_inputs_do_not_pile_up_behind_a_busy_executor() {
    let world = World::new();
    let rig = world.rig(SwitchLatest::new());
    let supersede = |_| drop((rig.sink.send("old"), rig.ends()));
    (0..1_000).for_each(supersede);
    assert!(measure(|| (0..5_000).for_each(supersede)).bytes_current < 10_000);
    rig.send(["new"]);
    assert_eq!(world.begun(), ["new"]);
}
