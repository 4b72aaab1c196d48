//! `FairLimit` and `RateLimit`, and what `Limit` does with a retry.

use std::panic::{RefUnwindSafe, UnwindSafe};

use seltzer::{
    AsyncConcurrencyStrategy,
    pipeline::Retry,
    strategy::{
        Batch, FairLimit, KeepLatest, Limit, Parallel, PerGroup, Queue, QueuePerGroup, RateLimit, SwitchLatest,
    },
};

use crate::pipeline::names::*;

fn retried(options: Options, _: &Checked) -> Options {
    options.retry(Retry::exponential(3, ms(30)))
}

fn capitals_first(name: &Name) -> i32 {
    name.ends_with(char::is_uppercase).into()
}

#[test]
fn groups_take_turns() {
    let rig = Rig::new(FairLimit::new(1, QueuePerGroup::new(letter)));
    assert_eq!(
        rig.send(["a1", "a2", "a3", "b1", "b2"]).advance(100).calls(),
        "a1 at 0, b1 at 10, a2 at 20, b2 at 30, a3 at 40"
    );
}

#[test]
fn an_item_that_waits_for_a_retry_gives_up_its_place_in_a_fair_limit_and_keeps_it_in_a_limit() {
    let rig = Rig::with(FairLimit::new(1, QueuePerGroup::new(letter)), retried);
    assert_eq!(rig.send(["a!", "a2", "b"]).advance(100).calls(), "a! at 0, b at 10, a! at 40, a2 at 50");
    let rig = Rig::with(Limit::new(1, Parallel::new()), retried);
    assert_eq!(rig.send(["a!", "b"]).advance(100).calls(), "a! at 0, a! at 40, b at 50");
}

#[test]
fn an_attempt_that_has_timed_out_keeps_its_place_until_it_has_stopped() {
    let rig = Rig::with(FairLimit::new(1, Parallel::new()), |options, graph| {
        retried(options, graph).timeout(ms(2)).cancel_grace(ms(100))
    });
    assert_eq!(rig.send(["a", "b"]).advance(15).calls(), "a at 0, b at 10");
    rig.pipeline.dispose();
    rig.advance(100);
}

#[test]
fn a_retry_that_the_inner_strategy_holds_back_queues_again() {
    let rig = Rig::with(Limit::new(1, PerGroup::new(letter, RateLimit::new(1, ms(100), Queue::new()))), retried);
    assert_eq!(rig.send(["a!", "b"]).advance(200).calls(), "a! at 0, b at 40, a! at 100");
}

#[test]
fn higher_priorities_go_first_and_a_batch_has_the_highest_of_its_items() {
    let rig = Rig::new(FairLimit::new(1, PerGroup::new(letter, Batch::new(10))).priority(capitals_first));
    rig.send(["a", "b", "c", "d", "dX", "cX", "e", "eX", "e2"]).cancel("cX").cancel("e").advance(100);
    assert_eq!(rig.calls(), "a at 0, d+dX at 10, eX+e2 at 20, b at 30, c at 40");
}

#[test]
fn an_input_that_replaces_a_waiting_one_keeps_its_turn_and_its_priority() {
    let rig = Rig::new(FairLimit::new(1, PerGroup::new(letter, KeepLatest::new())).priority(capitals_first));
    rig.send(["a", "b1", "c", "dX", "b2", "d2"]).advance(100);
    assert_eq!(rig.calls(), "a at 0, d2 at 10, b2 at 20, c at 30");
}

#[test]
fn a_rate_counts_retries_and_a_drain_does_not_end_its_wait() {
    let rig = Rig::with(RateLimit::new(2, ms(100), Parallel::new()), retried);
    drop(rig.send(["a!", "b", "c", "d"]).pipeline.drain());
    assert_eq!(rig.advance(500).calls(), "a! at 0, b at 0, c at 100, d at 100, a! at 200");
}

#[test]
fn a_start_holds_its_share_until_a_period_after_it_begins() {
    let (rig, pause) = paused(RateLimit::new(2, ms(100), Parallel::new()), |options| options);
    rig.send(["a", "b", "c"]).advance(500);
    pause.send(false);
    assert_eq!(rig.advance(500).calls(), "a at 500, b at 500, c at 600");
}

#[test]
fn a_start_that_is_canceled_before_it_begins_gives_back_its_share() {
    let (rig, pause) = paused(RateLimit::new(1, ms(100), Parallel::new()), |options| options);
    rig.send(["a", "b"]).cancel("a");
    pause.send(false);
    assert_eq!(rig.advance(0).calls(), "b at 0");
}

#[test]
fn an_idle_group_remembers_its_rate() {
    let rig = Rig::new(PerGroup::new(letter, RateLimit::new(2, ms(100), Parallel::new())));
    rig.send(["a1"]).advance(60).send(["a2"]).advance(60).send(["a3", "a4"]).advance(100);
    assert_eq!(rig.calls(), "a1 at 0, a2 at 60, a3 at 120, a4 at 160");
}

#[test]
fn an_item_that_waits_for_earlier_work_to_stop_takes_no_place_and_no_share() {
    let stops_slowly = |options: Options, _: &Checked| options.cancel_grace(ms(100));
    let each = || QueuePerGroup::new(letter);
    let strategies: [Box<dyn AsyncConcurrencyStrategy<Name>>; 4] = [
        Box::new(FairLimit::new(2, each())),
        Box::new(Limit::new(2, each())),
        Box::new(RateLimit::new(2, ms(50), each())),
        Box::new(Limit::new(2, PerGroup::new(letter, Limit::new(2, Queue::new())))),
    ];
    for strategy in strategies {
        let rig = Rig::with(strategy, stops_slowly);
        rig.send(["a1", "a2"]).cancel("a1").send(["b"]).advance(9);
        assert_eq!(rig.calls(), "a1 at 0, b at 0");
        assert!(rig.advance(100).calls().starts_with("a2 at "));
    }
}

#[test]
fn a_write_that_has_timed_out_holds_up_only_its_own_document() {
    let rig = Rig::with(FairLimit::new(2, QueuePerGroup::new(letter)), |options, _| {
        options.timeout(ms(2)).cancel_grace(ms(100))
    });
    rig.send(["a1", "a2"]).advance(3).send(["b"]).advance(100);
    assert_eq!(rig.calls(), "a1 at 0, b at 3, a2 at 10");
}

#[test]
fn an_input_that_replaces_another_is_not_refused_by_a_full_queue() {
    let each = PerGroup::new(letter, KeepLatest::new().supersede_retries());
    let (rig, pause) = paused(each, |options| options.retry(Retry::exponential(3, ms(30))).max_queued(1));
    pause.send(false);
    rig.send(["a1!"]).advance(20);
    pause.send(true);
    rig.send(["b"]).advance(100).send(["a2", "c"]);
    pause.send(false);
    assert_eq!(rig.advance(100).ends(), "a1! ByStrategy, c QueueFull, b ok, a2 ok");

    let rig = Rig::with(Limit::new(1, PerGroup::new(letter, SwitchLatest::new())), |options, _| options.max_queued(1));
    assert_eq!(rig.send(["a1", "b", "a2"]).advance(100).ends(), "a1 ByStrategy, b ok, a2 ok");
}

#[test]
fn an_input_that_replaces_a_retry_just_after_it_found_the_queue_full_is_kept() {
    let each = KeepLatest::new().supersede_retries();
    let (rig, pause) = paused(each, |options| options.retry(Retry::exponential(3, ms(1_000))).max_queued(0));
    pause.send(false);
    rig.send(["a1!"]).advance(20);
    pause.send(true);
    // The end of the pause makes the retry due.
    rig.sink.stream().graph().transaction(|| {
        rig.sink.send("a2");
        pause.send(false);
    });
    assert_eq!(rig.advance(100).ends(), "a1! ByStrategy, a2 ok");
}

#[test]
fn notes_that_are_edited_in_lockstep_all_get_turns_in_a_limit_and_equal_ones_in_a_fair_limit() {
    let writes = |rig: Rig| {
        for _ in 0..200 {
            rig.send(["a", "b", "c", "d", "e"]).advance(5);
        }
        let ends = rig.ends();
        ["a ok", "b ok", "c ok", "d ok", "e ok"].map(|written| ends.matches(written).count())
    };
    let each = || PerGroup::new(letter, KeepLatest::new());
    assert_eq!(writes(Rig::new(Limit::new(4, each()))), [100, 100, 100, 50, 50]);
    assert_eq!(writes(Rig::new(FairLimit::new(4, each()))), [80; 5]);
}

#[test]
fn limits_and_rates_are_unwind_safe() {
    const fn unwind_safe<T: UnwindSafe + RefUnwindSafe>() {}
    unwind_safe::<Limit<Queue>>();
    unwind_safe::<RateLimit<Parallel>>();
}
