//! Every way in which `execute`, `execute_cell` and `execute_option` settle.

use std::sync::Arc;

use seltzer::{
    Deferred, Error,
    pipeline::Retry,
    strategy::{Parallel, Queue, SwitchLatest},
};

use super::{spy::spy, support::*};
use crate::support::during_a_transaction;

type Answer = Deferred<Name, Arc<Name>>;
type Call<'a> = &'a dyn Fn(&World, &Rig, Name) -> Answer;

fn or_none(answer: Deferred<Option<Name>, Arc<Name>>) -> Answer {
    answer.map(|result| result.unwrap_or("none"))
}

/// Runs `scenario` with each of the three methods.
fn with_each_method(scenario: impl Fn(Call)) {
    scenario(&|_, rig, name| rig.pipeline.execute(name));
    scenario(&|world, rig, name| rig.pipeline.execute_cell(&world.constant(name)));
    scenario(&|world, rig, name| or_none(rig.pipeline.execute_option(&world.constant(Some(name)))));
}

/// Runs `scenario` with each method, called with no transaction open, in a body, and where sends are queued.
fn with_each_call(scenario: impl Fn(Call)) {
    with_each_method(|call| {
        scenario(call);
        scenario(&|world, rig, name| world.transaction(|| call(world, rig, name)));
        scenario(&|world, rig, name| world.read(|| call(world, rig, name)));
    });
}

#[test]
fn it_answers_with_the_end_of_its_own_input_which_is_published_too() {
    with_each_call(|execute| {
        let world = World::new();
        let rig = world.rig_with(Parallel::new(), |options| options.timeout(ms(10)));
        let mut answers = ["a", "b", "c", "d"].map(|name| execute(&world, &rig, name));
        rig.send(["other"]);
        world.finish("other");
        assert_eq!(world.answer(&mut answers[0]), "pending");
        world.crash("c");
        world.fail("b");
        world.finish("a");
        world.advance(10);
        assert_eq!(answers.map(|mut answer| world.answer(&mut answer)), ["a", "failed", "Panicked(crash)", "TimedOut"]);
        assert_eq!(rig.ends(), ["other ok", "c Panicked(crash)", "b failed", "a ok", "d TimedOut"]);
    });
}

#[test]
fn it_is_canceled_with_the_reason_of_its_item() {
    with_each_call(|execute| {
        let world = World::new();
        let (cancel, canceled) = world.stream_sink::<()>();
        let rig = world.rig_with(spy(SwitchLatest::new()).0, |options| options.cancel_all(&canceled));
        let check = |name, end: &dyn Fn(), reason: &str| {
            let mut answer = execute(&world, &rig, name);
            world.run();
            end();
            assert_eq!(world.answer(&mut answer), reason, "{name}");
        };
        check("refused", &|| (), "ByStrategy");
        check("hidden", &|| world.finish("hidden"), "ByStrategy");
        check("superseded", &|| rig.send(["newer"]), "ByStrategy");
        check("by id", &|| rig.cancel("by id"), "Requested");
        check("by stream", &|| cancel.send(()), "Requested");
        check("disposed", &|| rig.pipeline.dispose(), "Disposed");
        check("late", &|| (), "Disposed");
    });
}

#[test]
fn it_fails_if_the_queue_is_full_or_the_executor_refuses() {
    with_each_call(|execute| {
        let world = World::new();
        let full = world.rig_with(Queue::new(), |options| options.max_queued(0));
        full.send(["a"]);
        assert_eq!(world.answer(&mut execute(&world, &full, "b")), "QueueFull");
        let refused = world.rig_with(Queue::new(), |options| options.executor(refusing()));
        assert_eq!(world.answer(&mut execute(&world, &refused, "c")), "Abandoned");
    });
}

#[test]
fn it_is_canceled_during_a_drain_and_by_the_scope_of_a_read() {
    with_each_call(|execute| {
        let world = World::new();
        let scope = world.scope();
        let rig = scope.build(|| world.rig(seltzer::strategy::Parallel::new()));
        let mut early = execute(&world, &rig, "early");
        let _drained = rig.drain();
        assert_eq!(world.answer(&mut execute(&world, &rig, "late")), "Disposed");
        assert_eq!(world.answer(&mut early), "pending");
        scope.close();
        assert_eq!(world.answer(&mut early), "Disposed");
        assert_eq!(world.answer(&mut execute(&world, &rig, "after the scope")), "Disposed");
    });
}

#[test]
fn it_answers_after_the_last_retry() {
    let world = World::new();
    let rig = world.rig_with(Queue::new(), |options| options.retry(Retry::exponential(1, ms(5))));
    let mut answer = rig.pipeline.execute("a");
    world.run();
    world.fail("a");
    world.advance(5);
    assert_eq!(world.answer(&mut answer), "pending");
    world.finish("a");
    assert_eq!(world.answer(&mut answer), "a");
}

#[test]
fn it_acts_when_called_and_is_posted_inside_a_transaction() {
    with_each_method(|execute| {
        let world = World::new();
        let rig = world.rig(Queue::new());
        drop(execute(&world, &rig, "a"));
        assert_eq!(rig.items(), "a Running");
        world.transaction(|| {
            drop((execute(&world, &rig, "c"), execute(&world, &rig, "d")));
            rig.sink.send("b");
        });
        assert_eq!(rig.items(), "a Running, b Queued, c Queued, d Queued");
        rig.pipeline.dispose();
    });
}

#[test]
fn it_still_runs_after_a_panic_in_the_body() {
    with_each_method(|execute| {
        let world = World::new();
        let rig = world.rig(Queue::new());
        let mut answer = None;
        panic_of(|| {
            world.transaction(|| {
                rig.sink.send("lost");
                answer = Some(execute(&world, &rig, "a"));
                panic!("bad body");
            })
        });
        world.run();
        world.finish("a");
        assert_eq!((world.answer(&mut answer.unwrap()), rig.ends()), ("a".into(), vec!["a ok".into()]));
    });
}

#[test]
fn it_is_discarded_after_a_panic_in_propagation() {
    with_each_method(|execute| {
        let world = World::new();
        let rig = world.rig(Queue::new());
        let (trip, tripped) = world.stream_sink::<()>();
        let _trap = tripped.map::<()>(|()| panic!("bad map"));
        let mut answer = None;
        panic_of(|| {
            world.transaction(|| {
                answer = Some(execute(&world, &rig, "a"));
                trip.send(());
            })
        });
        assert_eq!(world.answer(&mut answer.unwrap()), "Discarded");
        assert_eq!(world.begun(), NONE);
    });
}

#[test]
fn it_is_discarded_if_its_own_transaction_fails() {
    with_each_call(|execute| {
        let world = World::new();
        let rig = world.rig(Queue::new());
        let _trap = rig.pipeline.is_running().map(|running| assert!(!running, "bad map"));
        assert_eq!(world.answer(&mut execute(&world, &rig, "a")), "Discarded");
        assert_eq!(world.panics.take(), ["bad map"]);
        assert_eq!((rig.ends(), world.begun()), (vec!["a Discarded".into()], vec![]));
    });
}

#[test]
fn it_hears_the_result_though_an_operator_panics_at_that() {
    with_each_call(|execute| {
        let world = World::new();
        let rig = world.rig(Queue::new());
        let _trap = rig.pipeline.results().map::<()>(|_| panic!("bad map"));
        let mut answer = execute(&world, &rig, "a");
        world.run();
        world.finish("a");
        assert_eq!(world.answer(&mut answer), "a");
        assert_eq!(rig.ends(), ["a Panicked(bad map)"]);
    });
}

#[test]
fn a_panic_at_a_result_goes_to_on_panic_if_nothing_reads_errors_and_a_shutdown_does_not_list_the_item() {
    let world = World::new();
    let saves = world.pipeline(Queue::new()).run(world.operations.scripted());
    let _trap = saves.results().map::<()>(|_| panic!("bad map"));
    let (mut answer, left) = (saves.execute("a"), saves.shutdown(HOUR));
    world.run();
    world.finish("a");
    assert_eq!(world.answer(&mut answer), "a");
    assert!(world.main.block_on(left).unwrap().is_empty());
    assert_eq!(world.panics.take(), ["bad map"]);
    assert_eq!(world.unhandled.take(), NONE);
}

#[test]
fn it_may_be_called_from_a_listener_and_from_an_operator_function() {
    let world = World::new();
    let rig = world.rig(Queue::new());
    let (sink, source) = world.stream_sink::<()>();
    let pipeline = &rig.pipeline;
    let mapped = source.map(with!(pipeline => move |()| drop(pipeline.execute("function"))));
    let _listener = mapped.listen(with!(pipeline => move |()| drop(pipeline.execute("listener"))));
    sink.send(());
    assert_eq!(rig.items(), "function Running, listener Queued");
    pipeline.dispose();
}

#[test]
fn the_cell_is_read_in_the_transaction_that_admits() {
    let world = World::new();
    let rig = world.rig(Queue::new());
    let (edit, text) = world.cell_sink("old");
    let draft = text.map(|text| Some(*text));
    world.transaction(|| {
        world.post(with!(edit => move || edit.send("posted")));
        drop(rig.pipeline.execute_cell(&text));
        world.post(with!(edit => move || edit.send("later")));
        drop(rig.pipeline.execute_option(&draft));
        edit.send("sent");
    });
    assert_eq!(rig.items(), "posted Running, later Queued");
    rig.pipeline.dispose();
}

#[test]
fn none_admits_nothing_and_answers_none() {
    let world = World::new();
    let (strategy, calls) = spy(Queue::new());
    let rig = world.rig(strategy);
    let (edit, draft) = world.cell_sink(Some("a"));
    let posted = world.transaction(|| {
        edit.send(None);
        rig.pipeline.execute_option(&draft)
    });
    assert_eq!(world.answer(&mut or_none(posted)), "none");
    assert_eq!(world.answer(&mut or_none(rig.pipeline.execute_option(&draft))), "none");
    assert_eq!((calls.take(), rig.ends()), (vec![], vec![]));
}

#[test]
fn dropping_the_answer_leaves_the_item_alone() {
    let world = World::new();
    let rig = world.rig(Queue::new());
    drop(rig.pipeline.execute("a"));
    world.run();
    world.finish("a");
    assert_eq!(rig.ends(), ["a ok"]);
}

#[test]
fn canceling_the_answer_settles_it_at_once_and_cancels_the_item() {
    with_each_call(|execute| {
        let world = World::new();
        let (rig, ends) = (world.rig(Queue::new()), Log::new());
        let answer = execute(&world, &rig, "a").inspect(with!(ends => move |end| ends.push(describe(end))));
        let guarded = execute(&world, &rig, "b").cancel_on_drop();
        world.run();
        drop(guarded);
        world.transaction(|| {
            answer.cancel();
            assert_eq!(ends.take(), ["Requested"]);
        });
        world.run();
        assert_eq!(rig.ends(), ["b Requested", "a Requested"]);
        assert_eq!((world.begun(), world.dropped()), (vec!["a"], vec!["a"]));
    });
}

#[test]
fn an_answer_canceled_while_its_call_is_still_posted_begins_nothing() {
    with_each_method(|execute| {
        let world = World::new();
        let rig = world.rig(Queue::new());
        world.transaction(|| execute(&world, &rig, "a").cancel());
        world.run();
        assert_eq!((world.begun(), &*rig.items()), (vec![], ""));
    });
}

#[test]
fn a_canceled_outer_operation_leaves_the_inner_item_alone_unless_it_asks() {
    let world = World::new();
    let inner = world.rig(Parallel::new());
    let (sink, source) = world.stream_sink::<Name>();
    let saver = inner.pipeline.clone();
    let outer = source.map_async(SwitchLatest::new(), move |name, _| {
        let answer = saver.execute(name);
        if name == "tied" { answer.cancel_on_drop() } else { answer }
    });
    let (results, errors) = (hear(&outer.results()), hear(&outer.errors()));
    for name in ["loose", "tied", "last"] {
        sink.send(name);
        world.run();
    }
    assert_eq!(inner.items(), "loose Running, last Running");
    world.finish("loose");
    world.fail("last");
    assert!(results.nothing());
    assert_eq!(errors.take(), [Error::Failed(Arc::new(Error::Failed(Arc::new("failed"))))]);
}

#[test]
fn a_call_from_a_transaction_of_another_graph_waits_until_that_has_ended() {
    let (world, other) = (World::new(), World::new());
    let rig = world.rig(Queue::new());
    let mut answer = other.transaction(|| rig.pipeline.execute("a"));
    world.run();
    world.finish("a");
    assert_eq!(world.answer(&mut answer), "a");
}

#[test]
fn an_answer_canceled_inside_another_graph_cancels_the_item_that_is_yet_to_be_admitted() {
    let (world, other) = (World::new(), World::new());
    let rig = world.rig(Queue::new());
    other.transaction(|| rig.pipeline.execute("a").cancel());
    world.run();
    assert_eq!((world.begun(), rig.ends()), (vec![], vec!["a Requested".into()]));
}

#[test]
fn an_answer_that_cancels_on_drop_does_not_wait_for_a_transaction() {
    let world = World::new();
    let rig = world.rig(Queue::new());
    let answer = rig.pipeline.execute("a").cancel_on_drop();
    during_a_transaction(&world, || (), || drop(answer));
    assert_eq!(rig.ends(), ["a Requested"]);
}
