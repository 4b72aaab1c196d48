//! Generated programs that use all the layers together, and check their values.
//!
//! A program builds *parts* (tables, lookups, cache readers, pipelines and so on) in listeners, posted work, rows of a
//! `per_row` and `run_construct`, while transactions fail and scopes close. Beside each part, in the same place, it
//! builds a plain cell that says by a plain function what the part should show. Whatever stops the one stops the other,
//! so the two must always agree.
//!
//! To add a kind of part, give it a name in `program.rs` and build it in `parts.rs`.
//!
//! `SELTZER_PROGRAMS` says how many programs run, and `SELTZER_SEED` where to start.

mod parts;
mod program;
mod world;

use std::{
    collections::BTreeSet,
    env,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
};

use self::{
    program::{KINDS, PLACES, program},
    world::run,
};

#[test]
fn parts_of_every_layer_agree_with_plain_functions_through_panics_and_closing_scopes() {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse().expect("a number"));
    let (first, count) = (number("SELTZER_SEED", 0), number("SELTZER_PROGRAMS", 300));
    let mut reached = BTreeSet::new();
    for seed in first..first + count {
        let steps = program(seed);
        match catch_unwind(AssertUnwindSafe(|| run(&steps))) {
            Ok(built) => reached.extend(built),
            Err(payload) => {
                let fails = |steps: &[_]| catch_unwind(AssertUnwindSafe(|| run(steps))).is_err();
                shrink(steps, fails).iter().for_each(|step| eprintln!("{step:?}"));
                eprintln!("SELTZER_SEED={seed} SELTZER_PROGRAMS=1 repeats this");
                resume_unwind(payload);
            }
        }
    }
    let all = KINDS.iter().flat_map(|&kind| PLACES.iter().map(move |&place| (kind, place)));
    let missed: Vec<_> = all.filter(|case| !reached.contains(case)).collect();
    assert!(count < 300 || missed.is_empty(), "the generator never built these: {missed:?}");
}

/// Leaves out each step that the failure does not need.
fn shrink<T: Clone>(mut steps: Vec<T>, fails: impl Fn(&[T]) -> bool) -> Vec<T> {
    for index in (0..steps.len()).rev() {
        let mut fewer = steps.clone();
        fewer.remove(index);
        if fails(&fewer) {
            steps = fewer;
        }
    }
    steps
}
