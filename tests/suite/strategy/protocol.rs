//! What a strategy hears, and what its plans do.

use seltzer::Instant;

use seltzer::{
    AsyncConcurrencyStrategy,
    pipeline::{Item, ItemId, Items},
    strategy::{Completion, Limit, Parallel, PerGroup, Plan, Publish, Queue, SwitchLatest},
};

use crate::pipeline::{spy::*, support::*};

#[test]
fn a_strategy_hears_of_each_item_on_its_way_in_and_on_its_way_out() {
    let world = World::new();
    let (strategy, calls) = spy(Queue::new());
    let rig = world.rig_with(strategy, |options| options.timeout(ms(10)).cancel_grace(ms(5)));
    rig.send(["a", "b", "c", "d"]);
    rig.cancel("d");
    world.finish("a");
    world.fail("b");
    world.advance(15);
    assert_eq!(
        calls.take(),
        [
            "admit a []",
            "admit b [a Running]",
            "admit c [a Running, b Queued]",
            "admit d [a Running, b Queued, c Queued]",
            "canceled d [a Running, b Queued, c Queued]",
            "completed a returned [b Queued, c Queued]",
            "completed b failed [c Queued]",
            "completed c TimedOut []",
            "stopped c []",
        ]
    );
}

#[test]
fn a_strategy_hears_of_what_its_own_plan_cancels() {
    let world = World::new();
    let (strategy, calls) = spy(SwitchLatest::new());
    let rig = world.rig(strategy);
    rig.send(["a", "b"]);
    assert_eq!(calls.take(), ["admit a []", "admit b [a Running]", "canceled a [b Starting]", "stopped a [b Running]"]);
}

#[test]
fn within_an_instant_the_order_is_completion_cancellation_admission() {
    let world = World::new();
    let (strategy, calls) = spy(Parallel::new());
    let (sink, sent) = world.stream_sink::<Name>();
    let pipeline = world.transaction(|| {
        let (feedback, results) = world.forward_stream::<Name>();
        let options = sent.or_else(&results.map_to("c")).map_async_with(strategy).cancel_all(&results);
        let pipeline = options.run(world.operations.scripted());
        feedback.close(&pipeline.results());
        pipeline
    });
    let rig = world.observe(sink, pipeline);
    rig.send(["a", "b"]);
    calls.take();
    world.finish("a");
    assert_eq!(
        calls.take(),
        ["completed a returned [b Running]", "canceled b []", "admit c []", "stopped b [c Running]"]
    );
}

#[test]
fn a_refused_item_is_canceled_and_never_begins() {
    let world = World::new();
    let (strategy, calls) = spy(Parallel::new());
    let rig = world.rig(strategy);
    let running = hear(&rig.pipeline.is_running().updates());
    rig.send(["refused"]);
    assert_eq!(calls.take(), ["admit refused []", "canceled refused []"]);
    assert_eq!((rig.ends(), world.begun()), (vec!["refused ByStrategy".into()], vec![]));
    assert!(running.nothing());
}

#[test]
fn an_end_that_is_not_published_counts_as_canceled() {
    let world = World::new();
    let (strategy, calls) = spy(Queue::new());
    let (results_to, sunk) = world.stream_sink();
    let rig = world.rig_with(strategy, |options| options.results_to(&results_to));
    let (results, errors, sunk) = (hear(&rig.pipeline.results()), hear(&rig.pipeline.errors()), hear(&sunk));
    rig.send(["hidden", "hidden"]);
    calls.take();
    world.finish("hidden");
    world.fail("hidden");
    assert_eq!(rig.ends(), ["hidden ByStrategy", "hidden ByStrategy"]);
    assert_eq!(calls.take(), ["completed hidden returned [hidden Queued]", "completed hidden failed []"]);
    assert!(results.nothing() && errors.nothing() && sunk.nothing());
}

/// Starts every item that it has ever seen, twice, and cancels each one that has ended.
#[derive(Default)]
struct Careless(Vec<ItemId>);

impl AsyncConcurrencyStrategy<Name> for Careless {
    fn admit(&mut self, item: &Item<Name>, _: &Items<Name>, plan: &mut Plan) {
        self.0.push(item.id());
        for &id in &self.0 {
            plan.start(id);
            plan.start_now(id);
        }
    }

    fn on_completed(&mut self, item: &Item<Name>, _: Completion<'_>, _: &Items<Name>, plan: &mut Plan) -> Publish {
        plan.cancel(item.id());
        plan.start(item.id());
        Publish::Yes
    }

    fn on_canceled(&mut self, items: &[Item<Name>], _: &Items<Name>, plan: &mut Plan) {
        items.iter().for_each(|item| plan.cancel(item.id()));
    }
}

#[test]
fn a_plan_that_names_ended_items_or_starts_one_twice_is_harmless() {
    let strategies: [Box<dyn AsyncConcurrencyStrategy<Name>>; 3] = [
        Box::new(Careless::default()),
        Box::new(Limit::new(2, Careless::default())),
        Box::new(PerGroup::with(|_: &Name| (), |()| Careless::default())),
    ];
    for strategy in strategies {
        let world = World::new();
        let rig = world.rig(strategy);
        rig.send(["a", "b"]);
        world.finish("a");
        rig.cancel("b");
        rig.send(["c", "d"]);
        assert_eq!(world.begun(), ["a", "b", "c", "d"]);
        assert_eq!(rig.ends(), ["a ok", "b Requested"]);
    }
}

/// Starts each item as many tens of milliseconds after its admission as its name has letters.
#[derive(Clone, Default)]
struct Later(Vec<(Instant, ItemId)>);

impl AsyncConcurrencyStrategy<Name> for Later {
    fn admit(&mut self, item: &Item<Name>, _: &Items<Name>, plan: &mut Plan) {
        let due = plan.now() + ms(10) * item.input().len() as u32;
        self.0.push((due, item.id()));
        plan.wake_at(due);
    }

    fn on_completed(&mut self, _: &Item<Name>, _: Completion<'_>, _: &Items<Name>, _: &mut Plan) -> Publish {
        Publish::Yes
    }

    fn on_canceled(&mut self, _: &[Item<Name>], _: &Items<Name>, _: &mut Plan) {}

    fn on_wake(&mut self, _: &Items<Name>, plan: &mut Plan) {
        let now = plan.now();
        self.0.extract_if(.., |(due, _)| *due <= now).for_each(|(_, id)| plan.start(id));
    }
}

#[test]
fn a_strategy_is_woken_at_each_time_that_it_asked_for_however_it_is_wrapped() {
    let strategies: [Box<dyn AsyncConcurrencyStrategy<Name>>; 3] = [
        Box::new(Later::default()),
        Box::new(Limit::new(5, Later::default())),
        Box::new(PerGroup::new(letter, Later::default())),
    ];
    for strategy in strategies {
        let world = World::new();
        let rig = world.rig(strategy);
        rig.send(["aaa", "a", "bb"]);
        for name in ["a", "bb", "aaa"] {
            world.advance(9);
            assert_eq!(world.begun(), NONE);
            world.advance(1);
            assert_eq!(world.begun(), [name]);
        }
    }
}

#[test]
fn a_drain_waits_for_items_that_start_on_a_wake() {
    let world = World::new();
    let rig = world.rig(Later::default());
    rig.send(["a"]);
    let mut drained = rig.drain();
    world.advance(10);
    world.finish("a");
    assert_eq!(world.answer(&mut drained), "drained");
}

#[test]
fn a_strategy_that_panics_in_admit_is_reported_and_disposes_its_pipeline() {
    let world = World::new();
    let rig = world.rig_with(panicking("admit b", Queue::new()), |options| options.cancel_on_dispose(true));
    let sent = hear(&rig.sink.stream());
    rig.send(["a", "b", "c"]);
    assert_eq!(world.panics.take(), ["bad strategy"]);
    assert_eq!(sent.take(), ["a", "b", "c"]);
    assert_eq!(rig.ends(), ["a Disposed", "b Disposed", "c Disposed"]);
    assert_eq!((world.dropped(), rig.is_running()), (vec!["a"], false));
}

#[test]
fn a_result_in_hand_is_published_though_the_strategy_panics() {
    let world = World::new();
    let rig = world.rig(panicking("completed", Queue::new()));
    rig.send(["a"]);
    let mut waiting = rig.pipeline.execute("b");
    world.finish("a");
    assert_eq!(world.panics.take(), ["bad strategy"]);
    assert_eq!(rig.ends(), ["a ok", "b Disposed"]);
    assert_eq!(world.answer(&mut waiting), "Disposed");
}

#[test]
fn a_strategy_may_panic_on_a_cancellation_or_a_stop() {
    for call in ["canceled", "stopped"] {
        let world = World::new();
        let rig = world.rig_with(panicking(call, Parallel::new()), |options| options.cancel_on_dispose(true));
        rig.send(["a", "b"]);
        rig.cancel("a");
        assert_eq!(world.panics.take(), ["bad strategy"]);
        assert_eq!(rig.ends(), ["a Requested", "b Disposed"]);
    }
}

#[test]
fn without_cancel_on_dispose_only_what_has_begun_outlives_a_panicking_strategy() {
    let world = World::new();
    let rig = world.rig_with(panicking("admit c", Queue::new()), |options| options.cancel_on_dispose(false));
    rig.send(["a", "b", "c"]);
    assert_eq!(world.panics.take(), ["bad strategy"]);
    let mut drained = rig.drain();
    world.finish("a");
    assert_eq!(rig.ends(), ["b Disposed", "c Disposed", "a ok"]);
    assert_eq!(world.answer(&mut drained), "drained");
}
