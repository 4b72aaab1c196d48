//! `dispose` and `drain`.

use seltzer::{
    pipeline::Retry,
    strategy::{Limit, Parallel, Queue},
};

use super::support::*;

#[test]
fn dispose_cancels_what_is_tracked_and_what_comes_later() {
    let ways: [fn(&Named); 3] = [Named::dispose, |all| all.monitor().dispose(), |all| all.status().dispose()];
    for dispose in ways {
        let world = World::new();
        let rig = world.rig(Queue::new());
        rig.send(["a", "b"]);
        assert!(rig.pipeline.status().is_running().sample() && rig.pipeline.monitor().is_running().sample());
        dispose(&rig.pipeline);
        dispose(&rig.pipeline);
        assert_eq!((&*rig.items(), rig.is_running()), ("", false));
        rig.send(["late"]);
        assert_eq!(rig.ends(), ["a Disposed", "b Disposed", "late Disposed"]);
        assert_eq!((world.begun(), world.dropped()), (vec!["a"], vec!["a"]));
    }
}

#[test]
fn without_cancel_on_dispose_what_was_admitted_runs_to_its_end_after_a_pause() {
    let world = World::new();
    let (pause, paused) = world.cell_sink(true);
    let rig = world.rig_with(Queue::new(), |options| options.cancel_on_dispose(false).paused(&paused));
    rig.send(["a", "b"]);
    rig.pipeline.dispose();
    rig.send(["late"]);
    assert_eq!(world.begun(), NONE);
    pause.send(false);
    world.run();
    world.finish("a");
    world.finish("b");
    assert_eq!(rig.ends(), ["late Disposed", "a ok", "b ok"]);
}

#[test]
fn a_drain_cancels_nothing_and_settles_after_the_last_end() {
    let world = World::new();
    let rig = world.rig_with(Limit::new(1, Parallel::new()), |options| options.retry(Retry::exponential(1, ms(5))));
    rig.send(["a", "b"]);
    let mut drains = [rig.drain(), rig.drain()];
    rig.send(["late"]);
    world.finish("a");
    world.fail("b");
    world.advance(5);
    assert_eq!(world.answer(&mut drains[0]), "pending");
    world.finish("b");
    assert_eq!(drains.map(|mut drain| world.answer(&mut drain)), ["drained", "drained"]);
    assert_eq!(rig.ends(), ["late Disposed", "a ok", "b ok"]);
}

#[test]
fn a_drain_of_an_idle_pipeline_settles_at_once() {
    let world = World::new();
    let rig = world.rig(Queue::new());
    assert_eq!(world.answer(&mut rig.drain()), "drained");
    assert_eq!(world.answer(&mut rig.drain()), "drained");
}

#[test]
fn a_drain_waits_until_canceled_work_has_stopped_also_after_a_dispose() {
    for end in [|rig: &Rig| rig.cancel("a"), |rig: &Rig| rig.pipeline.dispose()] {
        let world = World::new();
        let rig = world.rig_with(Parallel::new(), |options| options.cancel_grace(ms(50)));
        rig.send(["a"]);
        end(&rig);
        let mut drained = rig.drain();
        world.advance(49);
        assert_eq!(world.answer(&mut drained), "pending");
        world.advance(1);
        assert_eq!(world.answer(&mut drained), "drained");
    }
}

#[test]
fn a_dispose_cuts_a_drain_short() {
    let world = World::new();
    let rig = world.rig(Queue::new());
    rig.send(["a"]);
    let mut drained = rig.drain();
    rig.pipeline.dispose();
    assert_eq!(world.answer(&mut drained), "Disposed");
    assert_eq!(rig.ends(), ["a Disposed"]);
}

#[test]
fn a_dispose_that_cancels_nothing_leaves_a_drain_waiting() {
    let world = World::new();
    let rig = world.rig_with(Queue::new(), |options| options.cancel_on_dispose(false));
    rig.send(["a"]);
    let mut drained = rig.drain();
    rig.pipeline.dispose();
    world.finish("a");
    assert_eq!(world.answer(&mut drained), "drained");
}

#[test]
fn cancel_streams_still_work_during_a_drain() {
    let world = World::new();
    let (cancel, canceled) = world.stream_sink::<()>();
    let rig = world.rig_with(Queue::new(), |options| options.cancel_all(&canceled));
    rig.send(["a", "b"]);
    let mut drained = rig.drain();
    cancel.send(());
    assert_eq!(world.answer(&mut drained), "drained");
    assert_eq!(rig.ends(), ["a Requested", "b Requested"]);
}

#[test]
fn a_drain_takes_its_turn_after_sends_posts_and_execute_calls() {
    let world = World::new();
    let rig = world.rig(Queue::new());
    let sink = &rig.sink;
    world.transaction(|| {
        world.post(with!(sink => move || sink.send("posted")));
        drop((rig.pipeline.execute("executed"), rig.drain(), rig.pipeline.execute("late")));
        sink.send("sent");
    });
    assert_eq!(rig.items(), "sent Running, posted Queued, executed Queued");
    assert_eq!(rig.ends(), ["late Disposed"]);
    rig.pipeline.dispose();
}

#[test]
fn a_last_save_sent_by_a_listener_is_written_though_the_pipeline_is_paused_and_dropped() {
    let world = World::new();
    let ((save, saves), (quit, quitting)) = (world.stream_sink::<Name>(), world.stream_sink::<()>());
    let (pause, paused) = world.cell_sink(true);
    let options = saves.map_async_with(Queue::new()).paused(&paused);
    let (mut pipeline, drains) = (Some(options.run(world.operations.scripted())), Log::new());
    let _listener = quitting.listen(with!(drains => move |()| {
        save.send("last");
        drains.push(pipeline.take().unwrap().drain().map(|()| "drained"));
    }));
    quit.send(());
    let mut drained = drains.take().remove(0);
    assert_eq!((&*world.answer(&mut drained), world.begun()), ("pending", vec![]));
    pause.send(false);
    world.run();
    world.finish("last");
    assert_eq!(world.answer(&mut drained), "drained");
}

#[test]
fn a_drain_does_not_reach_into_a_debounce_unless_that_is_flushed_first() {
    for flushed in [false, true] {
        let world = World::new();
        let ((sink, typed), (flush, flushes)) = (world.stream_sink(), world.stream_sink::<()>());
        let quiet = typed.debounce_with(ms(100), &flushes, &world.never::<()>());
        let rig = world.observe(sink, quiet.map_async(Queue::new(), |name, _| async move { Ok(name) }));
        rig.send(["a"]);
        let _drained = world.transaction(|| {
            if flushed {
                flush.send(());
            }
            rig.drain()
        });
        world.advance(100);
        assert_eq!(rig.ends(), [if flushed { "a ok" } else { "a Disposed" }]);
    }
}

#[test]
fn a_drain_stands_though_the_transaction_that_called_it_fails() {
    let world = World::new();
    let rig = world.rig(Queue::new());
    let (trip, tripped) = world.stream_sink::<()>();
    let _trap = tripped.map::<()>(|()| panic!("bad map"));
    let mut drained = None;
    panic_of(|| {
        world.transaction(|| {
            drained = Some(rig.drain());
            trip.send(());
        })
    });
    assert_eq!(world.answer(&mut drained.unwrap()), "drained");
    rig.send(["a"]);
    assert_eq!(rig.ends(), ["a Disposed"]);
}

#[test]
fn an_operation_may_dispose_its_own_pipeline() {
    let world = World::new();
    let own = Log::<Named>::new();
    let rig = world.rig_of(Queue::new(), |options| {
        options.run(with!(own => move |name, _| {
            own.take().iter().for_each(Named::dispose);
            async move { Ok(name) }
        }))
    });
    own.push(rig.pipeline.clone());
    rig.send(["a"]);
    assert_eq!(rig.ends(), ["a Disposed"]);
}
