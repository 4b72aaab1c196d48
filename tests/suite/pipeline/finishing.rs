//! A write pipeline that nothing needs any more finishes the items that it has admitted.

use std::time::Duration;

use seltzer::{
    AsyncConcurrencyStrategy, Scope, StreamSink,
    pipeline::Retry,
    strategy::{Debounce, IgnoreWhileBusy, KeepLatest, Limit, Parallel, PerGroup, Queue, SwitchLatest},
};

use super::support::*;

const MINUTE: Duration = Duration::from_secs(60);

/// Each way for a pipeline to end without being told to.
#[derive(Clone, Copy, Debug)]
enum Way {
    Dropped,
    BuiltInScope,
    KeptByScope,
}

const WAYS: [Way; 3] = [Way::Dropped, Way::BuiltInScope, Way::KeptByScope];

/// A pipeline that nothing reads.
struct Saves {
    sink: StreamSink<Name>,
    pipeline: Option<Named>,
    scope: Scope,
    way: Way,
}

impl Saves {
    fn new(
        world: &World,
        way: Way,
        strategy: impl AsyncConcurrencyStrategy<Name>,
        options: impl FnOnce(Options) -> Options,
    ) -> Self {
        let ((sink, source), scope) = (world.stream_sink(), world.scope());
        let build = || options(source.map_async_with(strategy)).run(world.operations.scripted());
        let pipeline = if let Way::BuiltInScope = way { scope.build(build) } else { build() };
        if let Way::KeptByScope = way {
            scope.keep(pipeline.clone());
        }
        Saves { sink, pipeline: Some(pipeline), scope, way }
    }

    /// Sends each name, lets the loop work, and ends the pipeline.
    fn send_and_end(&mut self, world: &World, names: &[Name]) {
        names.iter().for_each(|name| self.sink.send(name));
        world.run();
        match self.way {
            Way::Dropped => self.pipeline = None,
            Way::BuiltInScope | Way::KeptByScope => self.scope.close(),
        }
        world.run();
    }
}

#[test]
fn a_queue_writes_what_it_has_admitted_and_reports_what_fails() {
    for way in WAYS {
        let world = World::new();
        let mut saves = Saves::new(&world, way, Queue::new(), |options| options.retry(Retry::exponential(1, ms(5))));
        saves.send_and_end(&world, &["a", "b"]);
        world.finish("a");
        world.fail("b");
        world.advance(5);
        world.fail("b");
        assert_eq!((world.begun(), world.dropped()), (vec!["a", "b", "b"], vec![]), "{way:?}");
        assert_eq!(world.unhandled.take(), ["failed"], "{way:?}");
    }
}

#[test]
fn the_innermost_strategy_decides_unless_an_option_does() {
    type Strategy = Box<dyn AsyncConcurrencyStrategy<Name>>;
    let cases: [(fn() -> Strategy, bool); 7] = [
        (|| Box::new(Parallel::new()), false),
        (|| Box::new(Limit::new(1, PerGroup::new(letter, SwitchLatest::new()))), false),
        (|| Box::new(PerGroup::with(letter, |_| Parallel::new())), false),
        (|| Box::new(Queue::new()), true),
        (|| Box::new(IgnoreWhileBusy::new()), true),
        (|| Box::new(Limit::new(1, PerGroup::new(letter, KeepLatest::new()))), true),
        (|| Box::new(PerGroup::with(letter, |_| Queue::new())), true),
    ];
    for (index, (strategy, is_write)) in cases.into_iter().enumerate() {
        for (way, option) in WAYS.into_iter().flat_map(|way| [None, Some(false), Some(true)].map(|it| (way, it))) {
            let world = World::new();
            let options = |options: Options| match option {
                Some(cancel) => options.cancel_on_dispose(cancel),
                None => options,
            };
            Saves::new(&world, way, strategy(), options).send_and_end(&world, &["a"]);
            let finishes = option.map_or(is_write, |cancel| !cancel);
            assert_eq!(world.dropped().is_empty(), finishes, "case {index}, {way:?}, {option:?}");
            if finishes {
                world.finish("a");
            }
            assert_eq!(world.unhandled.take(), NONE);
        }
    }
}

#[test]
fn a_debounce_does_not_wait_and_dispose_still_cancels_what_is_being_finished() {
    let world = World::new();
    let mut saves = Saves::new(&world, Way::BuiltInScope, Debounce::new(HOUR, Queue::new()), |options| options);
    saves.send_and_end(&world, &["a", "b"]);
    assert_eq!(world.begun(), ["a"]);
    saves.pipeline.unwrap().dispose();
    world.run();
    assert_eq!((world.dropped(), world.begun(), world.unhandled.take()), (vec!["a"], vec![], vec![]));
}

#[test]
fn it_gives_up_after_five_minutes_in_which_no_item_ends_not_counting_pauses() {
    for way in WAYS {
        let world = World::new();
        let (pause, paused) = world.cell_sink(false);
        let mut saves = Saves::new(&world, way, Queue::new(), |options| options.paused(&paused));
        saves.send_and_end(&world, &["a", "b", "c"]);
        world.main.advance(4 * MINUTE);
        world.finish("a");
        world.main.advance(3 * MINUTE);
        pause.send(true);
        world.main.advance(HOUR);
        pause.send(false);
        world.main.advance(2 * MINUTE - ms(1));
        assert_eq!((world.dropped(), world.unhandled.take()), (vec![], vec![]), "{way:?}");
        world.advance(1);
        assert_eq!((world.begun(), world.dropped()), (vec!["a", "b"], vec!["b"]), "{way:?}");
        assert_eq!(world.unhandled.take(), ["Disposed", "Disposed"], "{way:?}");
    }
}

#[test]
fn with_cancel_on_dispose_off_it_never_gives_up() {
    let world = World::new();
    Saves::new(&world, Way::Dropped, Queue::new(), |options| options.cancel_on_dispose(false))
        .send_and_end(&world, &["a"]);
    world.main.advance(24 * HOUR);
    world.finish("a");
    assert_eq!((world.dropped(), world.unhandled.take()), (vec![], vec![]));
}

#[test]
fn a_pause_holds_and_a_cancel_stream_cancels_after_the_pipeline_has_ended() {
    for way in WAYS {
        let world = World::new();
        let ((pause, offline), (delete, deleted)) = (world.cell_sink(true), world.stream_sink());
        // Only the pipeline needs this cell.
        let paused = offline.map(|offline| *offline);
        let mut saves =
            Saves::new(&world, way, Queue::new(), move |options| options.paused(&paused).cancel_matching(&deleted));
        saves.send_and_end(&world, &["a", "b", "c"]);
        world.main.advance(24 * HOUR);
        assert_eq!(world.begun(), NONE, "{way:?}");

        delete.send("a");
        pause.send(false);
        world.run();
        world.finish("b");
        world.finish("c");
        assert_eq!((world.begun(), world.unhandled.take()), (vec!["b", "c"], vec![]), "{way:?}");
    }
}

#[test]
fn what_a_pause_would_hold_for_ever_is_canceled_and_reported_and_what_runs_is_not() {
    for (way, closes_first) in WAYS.into_iter().flat_map(|way| [(way, true), (way, false)]) {
        let world = World::new();
        let ((pause, offline), session) = (world.cell_sink(false), world.scope());
        let paused = session.build(|| offline.map(|offline| *offline));
        let mut saves = Saves::new(&world, way, Queue::new(), |options| options.paused(&paused));
        saves.sink.send("a");
        world.run();
        pause.send(true);
        if closes_first {
            session.close();
        }
        saves.send_and_end(&world, &["b"]);
        session.close();
        assert_eq!(world.unhandled.take(), ["Disposed"], "{way:?}");
        world.finish("a");
        assert_eq!((world.begun(), world.dropped()), (vec!["a"], vec![]));
    }
}

#[test]
fn a_pause_whose_sink_is_gone_can_never_end_either() {
    let world = World::new();
    let (pause, _) = world.cell_sink(true);
    let paused = pause.cell().map(|paused| *paused);
    Saves::new(&world, Way::Dropped, Queue::new(), move |options| options.paused(&paused)).send_and_end(&world, &["a"]);
    world.main.advance(MINUTE);
    assert_eq!(world.unhandled.take(), NONE);
    drop(pause);
    world.main.advance(2 * MINUTE);
    assert_eq!((world.begun(), world.unhandled.take()), (vec![], vec!["Disposed".into()]));
}

#[test]
fn a_sink_outside_the_scope_hears_the_errors_and_one_inside_does_not() {
    for is_inside in [false, true] {
        let world = World::new();
        let ((sink, source), (errors, heard), scope) = (world.stream_sink(), world.stream_sink(), world.scope());
        let _saves =
            scope.build(|| source.map_async_with(Queue::new()).errors_to(&errors).run(world.operations.scripted()));
        let heard = if is_inside { scope.build(|| hear(&heard)) } else { hear(&heard) };
        sink.send("a");
        scope.close();
        world.run();
        world.fail("a");
        assert_eq!((heard.take().len(), world.unhandled.take().len()), if is_inside { (0, 1) } else { (1, 0) });
    }
}
