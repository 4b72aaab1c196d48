//! Back-offs that a drain, a shutdown or the end of a pause cuts short.

use std::collections::BTreeSet;

use seltzer::{
    pipeline::Retry,
    strategy::{Parallel, Queue},
};

use super::names::*;

/// A rig that is not paused yet, and a function that pauses it for so many milliseconds.
fn with_retries(policy: Retry<Name>) -> (Rig, impl Fn(&Rig, u64)) {
    let (rig, pause) = paused(Parallel::new(), |options| options.retry(policy));
    pause.send(false);
    let pause_for = move |rig: &Rig, time| {
        pause.send(true);
        rig.advance(time);
        pause.send(false);
    };
    (rig, pause_for)
}

#[test]
fn the_end_of_a_pause_brings_the_retry_forward() {
    let (rig, pause_for) = with_retries(Retry::exponential(9, ms(500_000)));
    pause_for(rig.send(["a!"]).advance(100), 100);
    assert_eq!((&*rig.advance(10).calls(), &*rig.ends()), ("a! at 0, a! at 200", "a! ok"));
}

#[test]
fn a_drain_and_a_shutdown_bring_the_retry_forward() {
    for shuts_down in [false, true] {
        let rig = Rig::with(Queue::new(), |options, _| options.retry(Retry::exponential(1, ms(500_000))));
        rig.send(["a!"]).advance(100);
        if shuts_down {
            drop(rig.pipeline.shutdown(ms(50)))
        } else {
            drop(rig.pipeline.drain())
        }
        assert_eq!((&*rig.advance(100).calls(), &*rig.ends()), ("a! at 0, a! at 100", "a! ok"));
    }
}

#[test]
fn an_extra_attempt_uses_no_retry_and_the_back_off_goes_on_to_its_old_end() {
    let (rig, pause_for) = with_retries(Retry::exponential(2, ms(1_000)));
    pause_for(rig.send(["a!!!!!"]).advance(100), 0);
    pause_for(rig.advance(100), 0);
    assert_eq!(rig.advance(10_000).calls().replace('!', ""), "a at 0, a at 100, a at 200, a at 1010, a at 3020");
    assert_eq!(rig.ends(), "a!!!!! failed");
}

#[test]
fn a_retry_that_was_due_before_the_pause_ended_is_no_extra_attempt() {
    let (rig, pause_for) = with_retries(Retry::exponential(1, ms(100)));
    pause_for(rig.send(["a!!"]).advance(50), 1_000);
    assert_eq!((&*rig.advance(10_000).calls(), &*rig.ends()), ("a!! at 0, a!! at 1050", "a!! failed"));
}

#[test]
fn a_wait_that_the_server_asked_for_is_never_cut() {
    let (rig, pause_for) = with_retries(Retry::exponential(1, ms(1_000)).at_least(|_| Some(ms(600))));
    pause_for(rig.send(["a!!"]).advance(100), 0);
    assert_eq!(rig.advance(10_000).calls(), "a!! at 0, a!! at 610, a!! at 1220");
}

#[test]
fn jitter_spreads_the_retries_that_a_server_has_put_off_together() {
    let (rig, pause_for) = with_retries(Retry::exponential(1, ms(100)).jitter().at_least(|_| Some(ms(30_000))));
    pause_for(rig.send(["a!"; 100]).advance(100), 0);
    let calls = rig.advance(60_000).calls();
    let times: Vec<u64> = calls.split(", ").skip(100).map(|call| call["a! at ".len()..].parse().unwrap()).collect();
    assert!(times.len() == 100 && times.iter().all(|time| (30_010..=45_010).contains(time)), "{times:?}");
    assert!(BTreeSet::from_iter(times).len() > 50);
}
