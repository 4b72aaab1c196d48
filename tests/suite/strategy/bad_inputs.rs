//! An input that a function of a built-in strategy panics at fails alone, and a limit of zero only holds.

use std::hash::{Hash, Hasher};

use seltzer::{
    AsyncConcurrencyStrategy, Error,
    strategy::{
        Batch, Debounce, FairLimit, KeepLatest, Limit, MapInput, Parallel, PerGroup, Queue, QueuePerGroup, RateLimit,
    },
};

use crate::pipeline::names::*;

type Strategy = Box<dyn AsyncConcurrencyStrategy<Name>>;

fn checked(name: &Name) -> Name {
    assert!(*name != "bad", "bad input");
    name
}

/// A key whose `Hash` panics for the bad input. All keys are equal.
#[derive(Clone, Eq)]
struct Touchy(Name);

impl PartialEq for Touchy {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Hash for Touchy {
    fn hash<H: Hasher>(&self, _: &mut H) {
        checked(&self.0);
    }
}

/// Each runs one item at a time, and has a function that panics at the input "bad".
fn strategies() -> [Strategy; 9] {
    let group = |name: &Name| checked(name).is_empty();
    [
        Box::new(QueuePerGroup::new(group)),
        Box::new(QueuePerGroup::new(|name: &Name| Touchy(name))),
        Box::new(Limit::new(1, PerGroup::with(|name: &Name| *name, |name| (checked(name), Queue::new()).1))),
        Box::new(FairLimit::new(1, Queue::new()).priority(|name| checked(name).len() as i32)),
        Box::new(FairLimit::new(1, KeepLatest::new()).priority(|name| checked(name).len() as i32)),
        Box::new(Debounce::new(ms(0), KeepLatest::new()).unless(group)),
        Box::new(MapInput::new(checked, KeepLatest::new())),
        Box::new(Batch::new(2).together(move |_, later| group(later))),
        Box::new(FairLimit::new(1, PerGroup::new(|_: &Name| (), QueuePerGroup::new(group))).priority(|_| 1)),
    ]
}

#[test]
fn the_bad_input_fails_and_replaces_nothing_and_the_pipeline_goes_on() {
    for (index, strategy) in strategies().into_iter().enumerate() {
        let rig = Rig::new(strategy);
        let mut answer = rig.send(["a", "b"]).pipeline.execute("bad");
        assert!(matches!(rig.answer(&mut answer), Some(Err(Error::Panicked(_)))), "strategy {index}");
        rig.advance(100).send(["c"]).advance(100);
        assert_eq!(rig.ends(), "bad Panicked(bad input), a ok, b ok, c ok", "strategy {index}");
    }
}

#[test]
fn inputs_that_come_before_the_failure_is_published_neither_wait_for_it_nor_cancel_it() {
    for inner in [Box::new(Queue::new()) as Strategy, Box::new(KeepLatest::new())] {
        let rig = Rig::new(FairLimit::new(1, inner).priority(|name| checked(name).len() as i32));
        rig.sink.stream().graph().transaction(|| {
            for name in ["bad", "a", "bad", "b"] {
                drop(rig.pipeline.execute(name));
            }
        });
        assert_eq!(rig.advance(100).ends(), "bad Panicked(bad input), bad Panicked(bad input), a ok, b ok");
    }
}

#[test]
fn a_tenant_whose_limit_is_zero_waits_and_the_others_go_on() {
    let limits: [fn(usize) -> Strategy; 4] = [
        |most| Box::new(Limit::new(most, Parallel::new())),
        |most| Box::new(FairLimit::new(most, Parallel::new())),
        |most| Box::new(RateLimit::new(most, ms(1), Parallel::new())),
        |most| Box::new(Batch::new(1).at_once(most)),
    ];
    for limit in limits {
        let rig = Rig::new(PerGroup::with(letter, move |tenant| limit(usize::from(*tenant != 'z'))));
        assert_eq!(rig.send(["z", "a"]).advance(100).ends(), "a ok");
        let report = rig.answer(&mut rig.pipeline.shutdown(ms(0))).unwrap().unwrap();
        assert_eq!(report.never_begun, ["z"]);
    }
}

#[test]
fn a_batch_with_no_way_to_merge_is_refused_when_the_pipeline_is_built() {
    let (main, graph) = virtual_time();
    let build = |strategy: Strategy| graph.never().map_async(strategy, |name, _| async move { Ok::<_, Name>(name) });
    let known: [Strategy; 3] = [
        Box::new(Batch::new(9)),
        Box::new(FairLimit::new(1, PerGroup::new(letter, Debounce::new(ms(1), Batch::new(9))))),
        Box::new(MapInput::new(letter, Batch::new(9))),
    ];
    for strategy in known {
        assert!(panic_of(|| build(strategy)).contains("`merge`, or make it with `run_batched`"));
    }

    let unknown = build(Box::new(PerGroup::with(letter, |_| Batch::new(9))));
    let answer = main.block_on(unknown.execute("a"));
    assert!(matches!(answer, Err(Error::Panicked(panic)) if panic.message().contains("`merge`")));
}
