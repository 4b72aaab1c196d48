//! Retries that give way, and the waits between attempts.

use std::collections::BTreeSet;

use seltzer::{
    Error,
    pipeline::Retry,
    strategy::{KeepLatest, Limit, Parallel, PerGroup, RateLimit},
};

use crate::pipeline::names::*;

fn retried(options: Options, _: &Checked) -> Options {
    options.retry(Retry::exponential(1, ms(30)))
}

#[test]
fn a_newer_input_runs_in_place_of_a_retry_that_is_due_and_has_retries_of_its_own() {
    let rig = Rig::with(KeepLatest::new().supersede_retries(), retried);
    rig.send(["a!", "b!"]).advance(200);
    assert_eq!((&*rig.calls(), &*rig.ends()), ("a! at 0, b! at 40, b! at 80", "a! ByStrategy, b! ok"));
}

#[test]
fn a_due_retry_that_is_held_back_is_replaced_too_and_one_that_has_begun_is_not() {
    let rig = Rig::with(RateLimit::new(1, ms(100), KeepLatest::new().supersede_retries()), retried);
    rig.send(["a!"]).advance(50).send(["b!"]).advance(155).send(["c"]).advance(200);
    assert_eq!(
        (&*rig.calls(), &*rig.ends()),
        ("a! at 0, b! at 100, b! at 200, c at 300", "a! ByStrategy, b! ok, c ok")
    );
}

#[test]
fn a_document_that_always_fails_does_not_keep_its_place_for_ever() {
    let rig = Rig::with(Limit::new(1, PerGroup::new(letter, KeepLatest::new().supersede_retries())), retried);
    rig.send(["a1!", "b", "a2!"]).advance(45);
    assert_eq!(rig.calls(), "a1! at 0, b at 40");
}

#[test]
fn jitter_spreads_waits_between_half_and_all() {
    let rig = Rig::with(Parallel::new(), |options, _| options.retry(Retry::exponential(1, ms(1000)).jitter()));
    let calls = rig.send(["a!"; 200]).advance(2_000).calls();
    let times: Vec<u64> = calls.split(", ").skip(200).map(|call| call["a! at ".len()..].parse().unwrap()).collect();
    assert!(times.len() == 200 && times.iter().all(|time| (510..=1010).contains(time)), "{times:?}");
    assert!(BTreeSet::from_iter(times).len() > 50);
}

#[test]
fn a_hint_lengthens_a_wait_even_beyond_its_cap_and_never_shortens_it() {
    for (hint, second) in [(Some(70), 80), (Some(1), 40), (None, 40)] {
        let policy = Retry::exponential(1, ms(30)).max_wait(ms(40));
        let policy = policy.at_least(move |error| hint.filter(|_| matches!(error, Error::Failed("failed"))).map(ms));
        let rig = Rig::with(Parallel::new(), |options, _| options.retry(policy));
        assert_eq!(rig.send(["a!"]).advance(200).calls(), format!("a! at 0, a! at {second}"));
    }
}
