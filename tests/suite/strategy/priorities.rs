//! A priority holds through every nesting, and passes to the items that must run first.

use seltzer::{
    AsyncConcurrencyStrategy,
    strategy::{Batch, Debounce, FairLimit, KeepLatest, Limit, Parallel, PerGroup, Queue, QueuePerGroup, RateLimit},
};

use crate::pipeline::names::*;

type Strategy = Box<dyn AsyncConcurrencyStrategy<Name>>;

/// An input that ends in a capital is urgent.
fn urgent_first<S>(most: usize, inner: S) -> FairLimit<Name, S> {
    FairLimit::new(most, inner).priority(|name: &Name| name.ends_with(char::is_uppercase).into())
}

/// The inputs in the order in which their operations were called.
fn order(rig: &Rig) -> String {
    let calls = rig.advance(10_000).calls();
    calls.split(", ").map(|call| call.split(' ').next().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn an_urgent_item_goes_next_with_a_limit_or_a_rate_inside_or_outside() {
    let strategies: [Strategy; 7] = [
        Box::new(urgent_first(9, RateLimit::new(1, ms(100), Parallel::new()))),
        Box::new(RateLimit::new(1, ms(100), urgent_first(9, Parallel::new()))),
        Box::new(RateLimit::new(1, ms(100), urgent_first(2, Parallel::new()))),
        Box::new(urgent_first(9, Limit::new(1, QueuePerGroup::new(letter)))),
        Box::new(Limit::new(1, urgent_first(2, QueuePerGroup::new(letter)))),
        Box::new(Limit::new(1, PerGroup::new(letter, urgent_first(1, Queue::new())))),
        Box::new(urgent_first(1, Limit::new(2, RateLimit::new(3, ms(1), Parallel::new())))),
    ];
    for (index, strategy) in strategies.into_iter().enumerate() {
        assert_eq!(order(Rig::new(strategy).send(["a", "b", "c", "d", "X"])), "a X b c d", "strategy {index}");
    }
}

#[test]
fn an_urgent_item_lends_its_priority_to_the_earlier_ones_of_its_document() {
    let strategies: [Strategy; 4] = [
        Box::new(urgent_first(1, QueuePerGroup::new(letter))),
        Box::new(urgent_first(1, PerGroup::new(letter, Batch::new(1)))),
        Box::new(urgent_first(1, PerGroup::new(letter, Debounce::new(ms(0), Queue::new())))),
        Box::new(Limit::new(1, PerGroup::new(letter, urgent_first(1, Queue::new())))),
    ];
    for (index, strategy) in strategies.into_iter().enumerate() {
        let rig = Rig::new(strategy);
        rig.send(["a", "b", "c", "d1", "d2", "dX", "d3"]);
        assert_eq!(order(&rig), "a d1 d2 dX b c d3", "strategy {index}");
    }
}

#[test]
fn it_lends_nothing_to_items_that_it_does_not_wait_for() {
    let rig = Rig::new(urgent_first(1, PerGroup::new(letter, Parallel::new())));
    assert_eq!(order(rig.send(["a", "b", "c1", "cX"])), "a cX b c1");
}

#[test]
fn the_loan_ends_when_the_urgent_item_is_canceled() {
    let rig = Rig::new(urgent_first(1, QueuePerGroup::new(letter)));
    assert_eq!(order(rig.send(["a", "b", "c1", "cX"]).cancel("cX")), "a b c1");
}

#[test]
fn an_input_that_replaces_an_urgent_one_keeps_its_priority_in_an_outer_rate() {
    let rig = Rig::new(RateLimit::new(1, ms(100), urgent_first(9, PerGroup::new(letter, KeepLatest::new()))));
    assert_eq!(order(rig.send(["a", "b", "cX", "c2"])), "a c2 b");
}

#[test]
fn of_two_priorities_the_outer_decides_and_the_inner_breaks_ties() {
    let longest_first = FairLimit::new(1, Parallel::new()).priority(|name: &Name| name.len() as i32);
    let rig = Rig::new(urgent_first(1, longest_first));
    assert_eq!(order(rig.send(["a", "b", "ccc", "X", "YY"])), "a YY X ccc b");
}
