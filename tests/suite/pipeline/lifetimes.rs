//! What keeps a pipeline alive, and what frees it.

use std::{any::Any, sync::Arc};

use seltzer::{
    Stream,
    pipeline::Retry,
    strategy::{Limit, Parallel, Queue},
};

use super::support::*;

/// A queue that cancels its items when its pipeline ends, which makes that moment easy to see.
fn reads_in_turn() -> Limit<Parallel> {
    Limit::new(1, Parallel::new())
}

#[test]
fn a_listener_alone_keeps_the_pipeline_and_dropping_it_cancels_the_work() {
    let world = World::new();
    let (sink, source) = world.stream_sink();
    let results = hear(&source.map_async(reads_in_turn(), world.operations.scripted()).results());
    ["a", "b", "c"].into_iter().for_each(|name| sink.send(name));
    world.run();
    world.finish("a");
    assert_eq!(results.take(), ["a"]);
    drop(results);
    world.run();
    assert!(world.operations.attempt("b").is_canceled());
    assert_eq!((world.begun(), world.dropped()), (vec!["a", "b"], vec!["b"]));
}

#[test]
fn each_stream_cell_and_narrower_handle_keeps_the_pipeline() {
    type Part = fn(&Named) -> Box<dyn Any>;
    let keepers: [Part; 9] = [
        |pipeline| Box::new(pipeline.results()),
        |pipeline| Box::new(pipeline.errors()),
        |pipeline| Box::new(pipeline.outcomes()),
        |pipeline| Box::new(pipeline.canceled()),
        |pipeline| Box::new(pipeline.transitions()),
        |pipeline| Box::new(pipeline.items()),
        |pipeline| Box::new(pipeline.is_running()),
        |pipeline| Box::new(pipeline.monitor()),
        |pipeline| Box::new(pipeline.status()),
    ];
    for (index, keep) in keepers.into_iter().enumerate() {
        let world = World::new();
        let (sink, source) = world.stream_sink();
        let keeper = keep(&source.map_async(reads_in_turn(), world.operations.scripted()));
        sink.send("a");
        sink.send("b");
        world.run();
        world.finish("a");
        assert_eq!((world.begun(), world.dropped()), (vec!["a", "b"], vec![]), "keeper {index}");
        drop(keeper);
        world.run();
        assert_eq!(world.dropped(), ["b"], "keeper {index}");
    }
}

#[test]
fn an_unsettled_execute_keeps_the_pipeline_and_no_longer() {
    let world = World::new();
    let mut answer = world.never().map_async(Queue::new(), world.operations.scripted()).execute("a");
    world.run();
    world.finish("a");
    assert_eq!(world.node_count(), 0);
    assert_eq!(world.answer(&mut answer), "a");
}

#[test]
fn a_result_sink_does_not_keep_the_pipeline() {
    let world = World::new();
    let ((sink, source), (results_to, _results)) = (world.stream_sink(), world.stream_sink());
    let pipeline = source.map_async_with(reads_in_turn()).results_to(&results_to).run(world.operations.scripted());
    sink.send("a");
    world.run();
    drop(pipeline);
    world.run();
    assert_eq!(world.dropped(), ["a"]);
}

#[test]
fn without_cancel_on_dispose_a_dropped_pipeline_finishes_its_queue_into_its_sink() {
    let world = World::new();
    let ((sink, source), (results_to, results)) = (world.stream_sink(), world.stream_sink());
    let results = hear(&results);
    let options = source.map_async_with(Queue::new()).cancel_on_dispose(false);
    let options = options.results_to(&results_to).retry(Retry::exponential(1, ms(5)));
    let pipeline = options.run(world.operations.scripted());
    sink.send("a");
    sink.send("b");
    drop(pipeline);
    sink.send("late");
    world.run();
    world.fail("a");
    world.advance(5);
    world.finish("a");
    world.finish("b");
    assert_eq!((world.begun(), results.take()), (vec!["a", "a", "b"], vec!["a", "b"]));
}

#[test]
fn a_freed_pipeline_lets_go_of_its_operation_its_inputs_and_its_timers() {
    let world = World::new();
    let (sink, source) = world.stream_sink::<Arc<()>>();
    let token = Arc::new(());
    let options = source.map_async_with(Parallel::new()).timeout(HOUR).retry(Retry::exponential(1, HOUR));
    let pipeline = options.run(with!(token => move |input, attempt| {
        let fails = Arc::ptr_eq(&input, &token) && attempt.number() == 1;
        async move { if fails { Err::<(), _>(input) } else { std::future::pending().await } }
    }));
    sink.send(token.clone());
    sink.send(Arc::new(()));
    world.run();
    drop(pipeline);
    world.run();
    assert_eq!((Arc::strong_count(&token), world.main.turn(HOUR)), (1, None));
}

#[test]
fn a_pipeline_in_a_loop_is_freed_promptly_whichever_input_closes_the_loop() {
    type Close = fn(&Stream<Name>, &Stream<Name>) -> Options;
    let loops: [Close; 3] = [
        |sent, back| sent.or_else(back).map_async_with(reads_in_turn()),
        |sent, back| sent.map_async_with(reads_in_turn()).cancel_matching(back),
        |sent, back| sent.map_async_with(reads_in_turn()).paused(&back.map_to(false).hold(false)),
    ];
    for (index, close) in loops.into_iter().enumerate() {
        let world = World::new();
        let (sink, sent) = world.stream_sink();
        let results = hear(&world.loop_stream(|back| close(&sent, back).run(world.operations.scripted()).results()));
        sink.send("a");
        sink.send("b");
        world.run();
        world.finish("a");
        assert_eq!(results.take(), ["a"]);
        drop(results);
        world.run();
        assert_eq!(world.dropped(), ["b"], "loop {index}");
    }
}

#[test]
fn errors_and_outcomes_can_close_a_loop() {
    let feeds: [fn(&Named) -> Stream<Name>; 2] =
        [|pipeline| pipeline.errors().map_to("again"), |pipeline| pipeline.outcomes().map_to("again")];
    for feed in feeds {
        let world = World::new();
        let (sink, sent) = world.stream_sink();
        let _again =
            world.loop_stream(|back| feed(&sent.or_else(back).map_async(Queue::new(), world.operations.scripted())));
        sink.send("a");
        world.run();
        world.fail("a");
        assert_eq!(world.begun(), ["a", "again"]);
    }
}

#[test]
fn a_source_may_be_gated_by_its_own_pipeline() {
    let world = World::new();
    let (sink, sent) = world.stream_sink();
    let _idle = world.loop_cell(|idle| {
        sent.gate(idle).map_async(Queue::new(), world.operations.scripted()).is_running().map(|running| !running)
    });
    sink.send("a");
    sink.send("b");
    world.run();
    world.finish("a");
    sink.send("c");
    world.run();
    assert_eq!(world.begun(), ["a", "c"]);
}

#[test]
fn switching_away_from_a_pipeline_cancels_its_work() {
    let world = World::new();
    let ((sink, source), (renew, renewed)) = (world.stream_sink(), world.stream_sink::<()>());
    let scripted = world.operations.scripted();
    let newest = renewed.map(move |()| source.map_async(reads_in_turn(), scripted.clone()).results());
    let results = hear(&newest.hold(world.never()).switch());
    for name in ["a", "b"] {
        renew.send(());
        sink.send(name);
        world.run();
    }
    world.finish("b");
    assert_eq!((world.dropped(), results.take()), (vec!["a"], vec!["b"]));
}

#[test]
fn closing_a_scope_disposes_its_pipeline_and_then_silences_it() {
    let world = World::new();
    let scope = world.scope();
    let (sink, source) = world.stream_sink();
    let rig = world.observe(sink, scope.build(|| source.map_async(reads_in_turn(), world.operations.scripted())));
    let items = rig.pipeline.items();
    rig.send(["a", "b"]);
    scope.close();
    rig.send(["late"]);
    assert_eq!(rig.ends(), ["a Disposed", "b Disposed"]);
    assert_eq!((items.sample().len(), &*rig.items(), rig.is_running()), (0, "", false));
    assert_eq!(world.dropped(), ["a"]);
    assert_eq!(world.answer(&mut rig.drain()), "drained");
}

#[test]
fn a_closed_scope_lets_a_pipeline_without_cancel_on_dispose_finish() {
    let world = World::new();
    let scope = world.scope();
    let rig = scope.build(|| world.rig_with(Queue::new(), |options| options.cancel_on_dispose(false)));
    rig.send(["a"]);
    let mut answer = rig.pipeline.execute("b");
    scope.close();
    let mut drained = rig.drain();
    world.finish("a");
    assert_eq!(world.answer(&mut drained), "pending");
    world.finish("b");
    assert_eq!([world.answer(&mut answer), world.answer(&mut drained)], ["b", "drained"]);
}

#[test]
fn a_scope_disposes_a_pipeline_that_it_keeps() {
    let world = World::new();
    let (scope, rig) = (world.scope(), world.rig(reads_in_turn()));
    scope.keep(rig.pipeline.clone());
    rig.send(["a"]);
    drop(scope);
    assert_eq!(rig.ends(), ["a Disposed"]);
}

#[test]
fn accessors_belong_to_the_scope_of_the_pipeline_not_of_the_caller() {
    let world = World::new();
    let (scope, rig) = (world.scope(), world.rig(Queue::new()));
    let (results, items) = scope.build(|| (rig.pipeline.results(), rig.pipeline.items()));
    scope.close();
    let results = hear(&results);
    rig.send(["a", "b"]);
    world.finish("a");
    assert_eq!((results.take(), &*listing(&items.sample())), (vec!["a"], "b Running"));
}

#[test]
fn a_scope_frees_a_pipeline_whose_operation_holds_it() {
    let world = World::new();
    let (scope, own) = (world.scope(), Log::<Named>::new());
    let pipeline = scope.build(|| {
        world.never().map_async(
            Queue::new(),
            with!(own => move |name, _| {
                let _held = &own;
                async move { Ok(name) }
            }),
        )
    });
    own.push(pipeline);
    drop(own);
    assert!(world.node_count() > 0);
    scope.close();
    world.run();
    assert_eq!(world.node_count(), 0);
}

#[test]
fn a_pipeline_built_by_a_transaction_that_fails_is_disposed() {
    let world = World::new();
    let (sink, source) = world.stream_sink();
    let mut built = None;
    panic_of(|| {
        world.transaction(|| {
            built = Some(source.map_async(Queue::new(), world.operations.scripted()));
            panic!("bad body");
        })
    });
    sink.send("a");
    assert_eq!(world.answer(&mut built.unwrap().execute("b")), "Disposed");
    assert_eq!(world.begun(), NONE);
}
