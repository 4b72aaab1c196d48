//! Wrappers that a user writes. They say only what differs, and everything else reaches the strategy inside.

use std::time::Duration;

use seltzer::{
    Instant,
    pipeline::{Item, Items, Retry},
    strategy::{
        Batch, Call, Completion, Debounce, Event, FairLimit, KeepLatest, Parallel, Plan, Publish, Queue, RateLimit,
        Starts, Wrapped, Wrapper,
    },
};

use crate::pipeline::{names::*, spy::spy, support::World};

/// Leaves a gap between attempts.
pub struct Spaced {
    gap: Duration,
    closed_until: Option<Instant>,
}

pub fn spaced<S>(gap: u64, inner: S) -> Wrapped<Spaced, S> {
    Wrapped::new(Spaced { gap: ms(gap), closed_until: None }, inner)
}

impl<I> Wrapper<I> for Spaced {
    fn on_call(&mut self, call: &Call<'_, I>, _: &Items<I>, _: &mut Starts, plan: &mut Plan) {
        match call {
            Call::Event(Event::AttemptBegun(_)) => plan.wake_at(*self.closed_until.insert(plan.now() + self.gap)),
            Call::Event(Event::AttemptRecalled(_)) => self.closed_until = None,
            _ => {}
        }
    }

    fn room(&mut self, _: &Starts, plan: &mut Plan) -> usize {
        self.closed_until.is_none_or(|time| time <= plan.now()).into()
    }
}

/// Refuses the input "refused", and hides the end of "hidden".
struct Censor;

impl Wrapper<Name> for Censor {
    fn admit(&mut self, item: &Item<Name>, _: &Items<Name>, _: &mut Starts, _: &mut Plan) -> bool {
        *item.input() != "refused"
    }

    fn publish(&mut self, item: &Item<Name>, _: &Completion<'_>) -> Publish {
        if *item.input() == "hidden" { Publish::No } else { Publish::Yes }
    }
}

fn retried(options: Options, _: &Checked) -> Options {
    options.retry(Retry::exponential(1, ms(5)))
}

#[test]
fn a_batch_gathers_while_a_wrapper_holds_its_start_and_goes_on_without_its_first() {
    let rig = Rig::new(spaced(50, Batch::new(10)));
    rig.send(["a"]).advance(20).send(["b", "c", "d"]).cancel("b").advance(100);
    assert_eq!(rig.calls(), "a at 0, c+d at 50");
}

#[test]
fn a_wrapper_governs_retries_and_the_strategies_inside_it_hear_of_them() {
    let rig = Rig::with(spaced(50, Queue::new()), retried);
    assert_eq!(rig.send(["a!"]).advance(200).calls(), "a! at 0, a! at 50");
    let rig = Rig::with(spaced(1, FairLimit::new(1, Parallel::new())), retried);
    assert_eq!(rig.send(["a!", "b"]).advance(200).calls(), "a! at 0, b at 10, a! at 20");
    let rig = Rig::with(spaced(1, RateLimit::new(1, ms(100), Parallel::new())), retried);
    assert_eq!(rig.send(["a!", "b"]).advance(500).calls(), "a! at 0, b at 100, a! at 200");
    let rig = Rig::with(spaced(1, KeepLatest::new().supersede_retries()), retried);
    assert_eq!(rig.send(["a!", "b"]).advance(200).calls(), "a! at 0, b at 15");
}

#[test]
fn a_retry_inside_a_wrapper_counts_for_the_rate_around_it() {
    let rig = Rig::with(RateLimit::new(1, ms(100), spaced(1, Queue::new())), retried);
    assert_eq!(rig.send(["a!"]).advance(200).calls(), "a! at 0, a! at 100");
}

#[test]
fn a_retry_inside_a_strategy_that_forwards_only_some_calls_starts_at_once_and_counts_for_the_rate_around_it() {
    let rig = Rig::with(RateLimit::new(1, ms(100), spy(Queue::new()).0), retried);
    assert_eq!(rig.send(["a!"]).advance(200).calls(), "a! at 0, a! at 100");
    let rig = Rig::with(spy(Queue::new()).0, retried);
    assert_eq!(rig.send(["a!", "b"]).advance(200).calls(), "a! at 0, a! at 15, b at 25");
}

#[test]
fn a_drain_ends_the_wait_of_a_debounce_inside_a_wrapper() {
    let rig = Rig::new(spaced(1, Debounce::new(ms(100), Queue::new())));
    let mut drained = rig.send(["a"]).pipeline.drain();
    assert_eq!((&*rig.advance(10).calls(), rig.answer(&mut drained)), ("a at 0", Some(Ok(()))));
}

#[test]
fn a_pause_does_not_bunch_what_a_wrapper_has_spaced() {
    let (rig, pause) = paused(spaced(50, Parallel::new()), |options| options);
    rig.send(["a", "b", "c"]).advance(500);
    pause.send(false);
    assert_eq!(rig.advance(500).calls(), "a at 500, b at 550, c at 600");
}

#[test]
fn an_input_that_a_wrapper_refuses_replaces_nothing_inside_it() {
    let rig = Rig::new(Wrapped::new(Censor, KeepLatest::new()));
    rig.send(["hidden", "b", "refused"]).advance(100);
    assert_eq!(rig.ends(), "refused ByStrategy, hidden ByStrategy, b ok");
}

#[test]
fn a_strategy_that_forwards_only_some_calls_by_hand_is_reported_once_and_loses_nothing() {
    let world = World::new();
    let rig = world.rig(spy(RateLimit::new(1, ms(100), Parallel::new())).0);
    rig.send(["a", "b"]);
    world.finish("a");
    world.finish("b");
    assert!(matches!(&world.panics.take()[..], [message] if message.contains("`strategy::Wrapper`")));
    assert_eq!(rig.ends(), ["a ok", "b ok"]);
}
