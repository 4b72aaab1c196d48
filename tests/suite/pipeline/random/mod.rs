//! Random nestings of strategies under random events.
//!
//! `SELTZER_PROGRAMS` sets how many programs run, and `SELTZER_SEED` picks other ones.

mod audit;
mod program;
mod run;

use std::{cell::RefCell, collections::BTreeMap, env};

use proptest::test_runner::{Config, RngSeed, TestRunner};

const SITUATIONS: [&str; 26] = [
    "an item succeeds",
    "an item fails",
    "an item panics",
    "an item times out",
    "an item is abandoned",
    "the queue is full",
    "an item is canceled on request",
    "an item is canceled by its strategy",
    "an item is canceled by disposal",
    "an item is discarded",
    "a result cannot be delivered",
    "an admission stands though its transaction failed",
    "an item is retried",
    "a limit is reached",
    "an item waits for work that has not stopped",
    "a pause holds an item",
    "a pause holds an item of a pipeline that has closed",
    "a drain settles",
    "a drain is cut short",
    "a pipeline is dropped with work under way",
    "a scope closes with work under way",
    "an item is written after its pipeline has ended",
    "a failure is reported after its pipeline has ended",
    "an input is reported as lost in a pause that cannot end",
    "a result fires an input",
    "an execute call settles",
];

fn setting(name: &str, default: u32) -> u32 {
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number: {text}")))
}

#[test]
fn every_input_ends_once_within_its_limits_and_nothing_stalls_or_stays() {
    let config = Config {
        cases: setting("SELTZER_PROGRAMS", 1500),
        rng_seed: RngSeed::Fixed(setting("SELTZER_SEED", 0).into()),
        failure_persistence: None,
        max_shrink_iters: 20_000,
        ..Config::default()
    };
    let reached = RefCell::new(BTreeMap::<&str, u64>::new());
    let outcome = TestRunner::new(config).run(&program::program(), |program| {
        for situation in run::run(&program) {
            *reached.borrow_mut().entry(situation).or_default() += 1;
        }
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{failure:?}");
    }
    let reached = reached.into_inner();
    println!("programs that reached each situation: {reached:#?}");
    let missed: Vec<_> = SITUATIONS.iter().filter(|situation| !reached.contains_key(*situation)).collect();
    assert!(missed.is_empty(), "no program reached {missed:?}");
}
