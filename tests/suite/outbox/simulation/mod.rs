//! Seeded programs in which the client crashes, the disk fails, and the network loses, delays and repeats.
//!
//! Every program crashes at random. Some are also run again for each storage write and each network step that they
//! have, with a crash just there. `SELTZER_PROGRAMS` sets how many there are, and `SELTZER_SEED` the first seed.

mod audit;
mod client;
mod run;
mod server;

use std::{
    collections::BTreeMap,
    env,
    panic::{catch_unwind, resume_unwind},
};

use self::run::{Crash, Run};

/// One program in this many is crashed at every point.
const SWEEP_EVERY: u64 = 500;

fn run(seed: u64, crash: Option<Crash>) -> Run {
    catch_unwind(|| Run::of(seed, crash)).unwrap_or_else(|payload| {
        eprintln!("SELTZER_SEED={seed} SELTZER_PROGRAMS=1 fails, with {crash:?}");
        resume_unwind(payload)
    })
}

#[test]
fn each_stored_change_is_applied_once_and_in_order_and_no_row_shows_one_twice_or_takes_one_back() {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse().expect("a number"));
    let (first, programs): (u64, u64) = (number("SELTZER_SEED", 0), number("SELTZER_PROGRAMS", 100));
    let (mut reached, mut runs) = (BTreeMap::new(), 0);
    for seed in first..first + programs {
        let mut count = |run: &Run| {
            runs += 1;
            run.reached.iter().for_each(|case| *reached.entry(*case).or_insert(0) += 1);
        };
        let plain = run(seed, None);
        count(&plain);
        if seed.is_multiple_of(SWEEP_EVERY) {
            plain.crash_points.iter().for_each(|crash| count(&run(seed, Some(*crash))));
        }
    }
    println!("{programs} programs in {runs} runs, of which these had each case: {reached:#?}");
    assert!(programs < 100 || reached.len() == 10, "some cases were never reached");
}
