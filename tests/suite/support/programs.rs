//! The settings of tests that generate programs.

use proptest::{prelude::ProptestConfig, test_runner::RngSeed};

/// `SELTZER_PROGRAMS` says how many programs to generate, and `SELTZER_SEED` which.
pub fn config() -> ProptestConfig {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().expect("a number"));
    ProptestConfig {
        cases: number("SELTZER_PROGRAMS", 500),
        rng_seed: RngSeed::Fixed(number("SELTZER_SEED", 1).into()),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}
