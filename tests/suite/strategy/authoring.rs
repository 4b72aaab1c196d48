//! What the author of a strategy relies on: the harness, and the waits of a start.

use std::sync::Arc;

use seltzer::{
    AsyncConcurrencyStrategy,
    pipeline::{Item, Items},
    strategy::{Completion, Harness, MapInput, Parallel, PerGroup, Plan, Publish},
};

use crate::pipeline::support::*;

/// Decides in `admit` alone.
#[derive(Clone)]
pub struct OnAdmit(pub fn(&Item<Name>, &Items<Name>, &mut Plan));

impl AsyncConcurrencyStrategy<Name> for OnAdmit {
    fn admit(&mut self, item: &Item<Name>, queue: &Items<Name>, plan: &mut Plan) {
        self.0(item, queue, plan);
    }

    fn on_completed(&mut self, _: &Item<Name>, _: Completion<'_>, _: &Items<Name>, _: &mut Plan) -> Publish {
        Publish::Yes
    }

    fn on_canceled(&mut self, _: &[Item<Name>], _: &Items<Name>, _: &mut Plan) {}
}

/// Asks to be woken 10 ms after each admission, and then starts the oldest item.
#[derive(Clone, Default)]
struct Delayed {
    alive: Arc<()>,
}

impl AsyncConcurrencyStrategy<Name> for Delayed {
    fn admit(&mut self, _: &Item<Name>, _: &Items<Name>, plan: &mut Plan) {
        plan.wake_at(plan.now() + ms(10));
    }

    fn on_completed(&mut self, _: &Item<Name>, _: Completion<'_>, _: &Items<Name>, _: &mut Plan) -> Publish {
        Publish::Yes
    }

    fn on_canceled(&mut self, _: &[Item<Name>], _: &Items<Name>, _: &mut Plan) {}

    fn on_wake(&mut self, queue: &Items<Name>, plan: &mut Plan) {
        queue.first_queued().inspect(|oldest| plan.start(oldest.id()));
    }
}

#[test]
fn a_harness_stops_at_each_wake_as_it_moves_time_on() {
    let mut harness = Harness::new(MapInput::new(|name: &Name| *name, Delayed::default()));
    let [a, b, c] = ["a", "b", "c"].map(|name| (harness.admit(name), harness.advance(ms(3))).0);
    assert_eq!(harness.take_begun(), []);
    harness.advance(ms(1));
    assert_eq!(harness.take_begun(), [a]);
    harness.advance(HOUR);
    assert_eq!(harness.take_begun(), [b, c]);
}

#[test]
fn an_empty_group_lives_until_its_last_wake() {
    let each = Delayed::default();
    let alive = Arc::downgrade(&each.alive);
    let groups = || alive.strong_count() - 1;
    let mut harness = Harness::new(PerGroup::new(letter, each));
    let a = harness.admit("a");
    harness.cancel([a]);
    assert_eq!(groups(), 1);
    harness.advance(ms(10));
    assert_eq!(groups(), 0);
}

#[test]
fn a_start_waits_for_all_that_was_stopping_then_and_for_nothing_later() {
    let start = OnAdmit(|item, _, plan| plan.start(item.id()));
    for mut harness in [Harness::new(start.clone()), Harness::new(PerGroup::new(|_: &Name| (), start))] {
        let [a, b, c] = ["a", "b", "c"].map(|name| harness.admit(name));
        harness.take_begun();
        harness.cancel([a, b]);
        let d = harness.admit("d");
        harness.cancel([c]);
        let e = harness.admit("e");
        let begun = [b, a, c].map(|id| (harness.stop(id), harness.take_begun()).1);
        assert_eq!(begun, [vec![], vec![d], vec![e]]);
    }
}

#[test]
fn in_a_group_a_start_waits_for_what_the_same_plan_cancels() {
    let replace = OnAdmit(|item, queue, plan| {
        plan.start(item.id());
        queue.iter().for_each(|older| plan.cancel(older.id()));
    });
    let mut harness = Harness::new(PerGroup::new(letter, replace));
    let [a1, a2, b1] = ["a1", "a2", "b1"].map(|name| harness.admit(name));
    assert_eq!(harness.take_begun(), [a1, b1]);
    harness.stop(a1);
    assert_eq!(harness.take_begun(), [a2]);
}

#[test]
fn a_harness_names_the_item_that_is_ended_twice() {
    let mut harness = Harness::new(Parallel::new());
    let a = harness.admit("a");
    assert_eq!(harness.complete(a), Publish::Yes);
    assert_eq!(panic_of(|| harness.complete(a)), "item 1 has already ended");
}
