//! Random nestings of all the strategies, and of a wrapper that a user might write, under random events.
//!
//! `SELTZER_PROGRAMS` sets how many programs run, and `SELTZER_SEED` picks other ones.

mod audit;
mod policy;
mod progress;
mod run;
mod starvation;

use std::env;

use proptest::test_runner::{Config, RngSeed, TestRunner};

/// A runner for one in `share` of the programs.
fn runner(share: u32) -> TestRunner {
    let setting = |name, default| env::var(name).map_or(default, |text| text.parse().expect("it must be a number"));
    TestRunner::new(Config {
        cases: setting("SELTZER_PROGRAMS", 600u32).div_ceil(share),
        rng_seed: RngSeed::Fixed(setting("SELTZER_SEED", 0).into()),
        failure_persistence: None,
        max_shrink_iters: 20_000,
        ..Config::default()
    })
}
