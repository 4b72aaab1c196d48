//! The strategy that waits for a pause in the inputs.

use seltzer::{
    pipeline::Retry,
    strategy::{Batch, Debounce, FairLimit, KeepLatest, Limit, Parallel, PerGroup, Queue},
};

use crate::pipeline::names::*;

#[test]
fn each_key_waits_for_its_own_pause() {
    let rig = Rig::new(PerGroup::new(letter, Debounce::new(ms(50), KeepLatest::new())));
    rig.send(["a1", "b1"]).advance(30).send(["a2"]).advance(100);
    assert_eq!((&*rig.calls(), &*rig.ends()), ("b1 at 50, a2 at 80", "a1 ByStrategy, b1 ok, a2 ok"));
}

#[test]
fn ten_thousand_documents_are_all_kept() {
    let (main, graph) = virtual_time();
    let (edit, edits) = graph.stream_sink::<u32>();
    let each = PerGroup::new(|doc: &u32| *doc, Debounce::new(ms(50), KeepLatest::new()));
    let saves = edits.map_async(each, |doc, _| async move { Ok::<_, Name>(doc) });
    (0..10_000).for_each(|doc| edit.send(doc));
    main.advance(ms(50));
    assert_eq!(saves.stats().sample().succeeded, 10_000);
}

#[test]
fn the_longest_wait_runs_from_the_first_input_of_each_wait() {
    let rig = Rig::new(Debounce::new(ms(50), KeepLatest::new()).longest(ms(100)));
    for name in ["a", "b", "c", "d", "e", "f"] {
        rig.send([name]).advance(40);
    }
    assert_eq!(rig.calls(), "c at 100, f at 220");
}

#[test]
fn an_urgent_input_ends_the_wait_for_all_before_it() {
    let rig = Rig::new(Debounce::new(ms(50), Queue::new()).unless(|name: &Name| *name == "save"));
    assert_eq!(rig.send(["a", "save", "b"]).advance(100).calls(), "a at 0, save at 10, b at 50");
}

#[test]
fn items_whose_wait_has_ended_are_not_held_again_by_later_inputs() {
    let rig = Rig::new(Debounce::new(ms(50), Queue::new()));
    rig.send(["a", "b", "c"]).advance(55).send(["d"]).advance(100);
    assert_eq!(rig.calls(), "a at 50, b at 60, c at 70, d at 105");
}

#[test]
fn nor_is_what_replaces_or_joins_one_of_them() {
    let rig = Rig::new(Limit::new(1, PerGroup::new(letter, Debounce::new(ms(50), KeepLatest::new()))));
    assert_eq!(rig.send(["a1", "b1"]).advance(55).send(["b2"]).advance(100).calls(), "a1 at 50, b2 at 60");
    let rig = Rig::new(Limit::new(1, PerGroup::new(letter, Debounce::new(ms(50), Batch::new(10)))));
    assert_eq!(rig.send(["a1", "b1"]).advance(55).send(["b2"]).advance(100).calls(), "a1 at 50, b1+b2 at 60");
}

#[test]
fn a_retry_is_not_held_by_a_later_wait() {
    let rig =
        Rig::with(Debounce::new(ms(50), KeepLatest::new()), |options, _| options.retry(Retry::exponential(1, ms(5))));
    assert_eq!(rig.send(["a!"]).advance(55).send(["b"]).advance(100).calls(), "a! at 50, a! at 65, b at 105");
}

#[test]
fn closing_the_pipeline_ends_the_waits_of_debounces_and_batches() {
    let strategy = || PerGroup::new(letter, Debounce::new(ms(500), Batch::new(10).wait(ms(900))));
    let rig = Rig::new(strategy());
    drop(rig.send(["a1", "b1", "a2"]).pipeline.drain());
    assert_eq!(rig.advance(0).calls(), "a1+a2 at 0, b1 at 0");
    rig.advance(10);
    let rig = Rig::with(strategy(), |options, _| options.cancel_on_dispose(false));
    rig.send(["a1"]).pipeline.dispose();
    assert_eq!(rig.advance(10).ends(), "a1 ok");
}

#[test]
fn inputs_that_never_pause_are_saved_every_ten_quiet_periods() {
    let rig = Rig::new(Debounce::new(ms(500), KeepLatest::new()));
    for _ in 0..40 {
        rig.send(["a"]).advance(400);
    }
    assert_eq!(rig.calls(), "a at 5000, a at 10200, a at 15400");
}

#[test]
fn a_held_item_delays_a_retry_if_the_debounce_is_around_the_limit_and_not_if_it_is_inside() {
    let calls = |rig: Rig| rig.send(["a!"]).advance(65).send(["b"]).advance(200).calls();
    let retried = |options: Options, _: &Checked| options.retry(Retry::exponential(1, ms(30)));
    let around = Debounce::new(ms(50), FairLimit::new(1, Parallel::new()));
    assert_eq!(calls(Rig::with(around, retried)), "a! at 50, b at 115, a! at 125");
    let inside = FairLimit::new(1, Debounce::new(ms(50), Parallel::new()));
    assert_eq!(calls(Rig::with(inside, retried)), "a! at 50, a! at 90, b at 115");
}
