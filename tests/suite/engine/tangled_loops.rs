//! Random loops that refer to each other, taken apart a scope or a handle at a time. After each, the engine's record of
//! what keeps what alive must be what a search of the whole graph finds.

use proptest::{
    collection::vec,
    prelude::any,
    sample::Index,
    test_runner::{Config, RngSeed, TestRunner},
};

use crate::support::graph;

/// `reads` has, for each loop, the loops that it reads.
fn take_apart(reads: Vec<Vec<Index>>, steps: Vec<(bool, Index)>) {
    let graph = graph();
    let mut scopes: Vec<_> = (0..2 * reads.len()).map(|_| graph.scope()).collect();
    let mut streams = graph.transaction(|| {
        let forward = |scope: &seltzer::Scope| scope.build(|| graph.forward_stream::<()>());
        let (closers, streams): (Vec<_>, Vec<_>) = scopes[..reads.len()].iter().map(forward).unzip();
        for ((closer, reads), scope) in closers.into_iter().zip(&reads).zip(&scopes[reads.len()..]) {
            let merged = graph.merge_all(reads.iter().map(|read| read.get(&streams).clone()), |(), ()| ());
            closer.close(&scope.build(|| merged.defer()));
        }
        streams
    });
    for (closes, which) in steps {
        if closes && !scopes.is_empty() {
            drop(scopes.swap_remove(which.index(scopes.len())));
        } else if !streams.is_empty() {
            drop(streams.swap_remove(which.index(streams.len())));
        }
        graph.check_invariants();
    }
}

#[test]
fn exactly_what_is_needed_stays_as_loops_are_taken_apart() {
    let config = Config { cases: 150, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() };
    let programs = (vec(vec(any::<Index>(), 1..4), 2..16), vec(any::<(bool, Index)>(), 30));
    let run = |(reads, steps)| {
        take_apart(reads, steps);
        Ok(())
    };
    TestRunner::new(config).run(&programs, run).unwrap();
}
