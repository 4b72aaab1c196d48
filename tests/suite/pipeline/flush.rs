//! `flush` ends the waits of what has been admitted, and nothing else.

use seltzer::{
    pipeline::Retry,
    strategy::{Batch, Debounce, KeepLatest, Parallel, PerGroup, RateLimit},
};

use super::names::*;

#[test]
fn it_ends_the_waits_of_every_group_and_later_inputs_wait_again() {
    let rig = Rig::new(PerGroup::new(letter, Debounce::new(ms(100), Batch::new(10).wait(ms(200)))));
    rig.send(["a1", "b1", "a2"]).advance(5).pipeline.flush();
    assert_eq!(rig.advance(5).send(["a3"]).advance(500).calls(), "a1+a2 at 5, b1 at 5, a3 at 210");
}

#[test]
fn it_takes_its_turn_after_the_sends_of_its_transaction() {
    let rig = Rig::new(Debounce::new(ms(100), KeepLatest::new()));
    rig.sink.stream().graph().transaction(|| {
        rig.pipeline.flush();
        rig.sink.send("a");
    });
    assert_eq!(rig.advance(0).calls(), "a at 0");
}

#[test]
fn it_brings_a_retry_forward() {
    let rig = Rig::with(Parallel::new(), |options, _| options.retry(Retry::exponential(1, ms(1_000))));
    rig.send(["a!!"]).advance(50).pipeline.flush();
    assert_eq!((&*rig.advance(2_000).calls(), &*rig.ends()), ("a!! at 0, a!! at 50, a!! at 1010", "a!! ok"));
}

#[test]
fn a_pause_and_a_rate_still_hold() {
    let (rig, pause) = paused(RateLimit::new(1, ms(50), Debounce::new(ms(1_000), Parallel::new())), |options| options);
    rig.send(["a", "b"]).pipeline.flush();
    assert_eq!(rig.advance(100).calls(), "");
    pause.send(false);
    assert_eq!(rig.advance(100).calls(), "a at 100, b at 150");
}
