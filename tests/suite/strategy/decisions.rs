//! Each built-in strategy, and nestings of them, as a table of events and decisions.

use std::collections::HashMap;

use seltzer::{
    AsyncConcurrencyStrategy, Error,
    strategy::{
        Harness, IgnoreWhileBusy, KeepLatest, Limit, MapInput, Parallel, PerGroup, Publish, Queue, QueuePerGroup,
        SwitchLatest,
    },
};

use crate::pipeline::support::{Name, letter};

/// Each row is an event, the operations that it begins, and the items that the strategy cancels.
#[track_caller]
fn check(strategy: impl AsyncConcurrencyStrategy<Name>, table: &[(Name, &str, &str)]) {
    let mut harness = Harness::new(strategy);
    let (mut ids, mut names) = (HashMap::new(), HashMap::new());
    for (row, &(event, begun, canceled)) in table.iter().enumerate() {
        let (verb, name) = event.split_once(' ').unwrap();
        let requested: Vec<_> = name.split(' ').filter(|_| verb == "cancel").map(|name| ids[name]).collect();
        match verb {
            "admit" => {
                ids.insert(name, harness.admit(name));
                names.insert(ids[name], name);
            }
            "complete" => assert_eq!(harness.complete(ids[name]), Publish::Yes),
            "fail" => assert_eq!(harness.fail(ids[name], Error::Failed(&"failed")), Publish::Yes),
            "timeout" => assert_eq!(harness.fail(ids[name], Error::TimedOut), Publish::Yes),
            "cancel" => harness.cancel(requested.clone()),
            "stop" => harness.stop(ids[name]),
            _ => panic!("no such event: {event}"),
        }
        let decided = [harness.take_begun(), harness.take_canceled()].map(|ids| {
            ids.iter().filter(|id| !requested.contains(id)).map(|id| names[id]).collect::<Vec<_>>().join(" ")
        });
        assert_eq!(decided, [begun, canceled], "row {row}: {event}");
    }
    assert!(harness.items().is_empty(), "the table leaves items");
}

#[test]
fn parallel() {
    check(
        Parallel::new(),
        &[
            ("admit a", "a", ""),
            ("admit b", "b", ""),
            ("cancel a", "", ""),
            ("admit c", "c", ""),
            ("fail c", "", ""),
            ("complete b", "", ""),
        ],
    );
}

#[test]
fn queue() {
    check(
        Queue::new(),
        &[
            ("admit a", "a", ""),
            ("admit b", "", ""),
            ("admit c", "", ""),
            ("admit d", "", ""),
            ("admit e", "", ""),
            ("cancel b", "", ""),
            ("fail a", "c", ""),
            ("timeout c", "", ""),
            ("stop c", "d", ""),
            ("cancel d e", "", ""),
            ("admit f", "", ""),
            ("stop d", "f", ""),
            ("complete f", "", ""),
        ],
    );
}

#[test]
fn switch_latest() {
    check(
        SwitchLatest::new(),
        &[
            ("admit a", "a", ""),
            ("admit b", "b", "a"),
            ("admit c", "c", "b"),
            ("stop a", "", ""),
            ("complete c", "", ""),
            ("admit d", "d", ""),
            ("fail d", "", ""),
        ],
    );
}

#[test]
fn keep_latest() {
    check(
        KeepLatest::new(),
        &[
            ("admit a", "a", ""),
            ("admit b", "", ""),
            ("admit c", "", "b"),
            ("complete a", "c", ""),
            ("admit d", "", ""),
            ("cancel d", "", ""),
            ("admit e", "", ""),
            ("cancel c", "", ""),
            ("admit f", "", "e"),
            ("stop c", "f", ""),
            ("complete f", "", ""),
        ],
    );
}

#[test]
fn ignore_while_busy() {
    check(
        IgnoreWhileBusy::new(),
        &[
            ("admit a", "a", ""),
            ("admit b", "", "b"),
            ("fail a", "", ""),
            ("admit c", "c", ""),
            ("cancel c", "", ""),
            ("admit d", "", ""),
            ("admit e", "", "e"),
            ("stop c", "d", ""),
            ("complete d", "", ""),
        ],
    );
}

#[test]
fn a_queue_for_each_group_however_it_is_spelled() {
    let table = [
        ("admit a1", "a1", ""),
        ("admit a2", "", ""),
        ("admit b1", "b1", ""),
        ("admit b2", "", ""),
        ("admit b3", "", ""),
        ("cancel a1 b2", "", ""),
        ("complete b1", "b3", ""),
        ("timeout b3", "", ""),
        ("admit b4", "", ""),
        ("stop a1", "a2", ""),
        ("stop b3", "b4", ""),
        ("fail a2", "", ""),
        ("complete b4", "", ""),
    ];
    check(QueuePerGroup::new(letter), &table);
    check(PerGroup::new(letter, Queue::new()), &table);
    check(PerGroup::new(letter, Limit::new(1, Parallel::new())), &table);
    check(PerGroup::new(|_: &Name| (), QueuePerGroup::new(letter)), &table);
    check(MapInput::new(letter, QueuePerGroup::new(|letter: &char| *letter)), &table);
    check(Limit::new(9, QueuePerGroup::new(letter)), &table);
}

#[test]
fn each_group_switches_on_its_own() {
    check(
        PerGroup::new(letter, SwitchLatest::new()),
        &[
            ("admit a1", "a1", ""),
            ("admit b1", "b1", ""),
            ("admit a2", "a2", "a1"),
            ("complete b1", "", ""),
            ("complete a2", "", ""),
        ],
    );
}

#[test]
fn each_group_may_have_another_strategy() {
    let make = |letter: &char| -> Box<dyn AsyncConcurrencyStrategy<Name>> {
        if *letter == 'a' { Box::new(Queue::new()) } else { Box::new(IgnoreWhileBusy::new()) }
    };
    check(
        PerGroup::with(letter, make),
        &[
            ("admit a1", "a1", ""),
            ("admit b1", "b1", ""),
            ("admit a2", "", ""),
            ("admit b2", "", "b2"),
            ("complete a1", "a2", ""),
            ("cancel a2 b1", "", ""),
        ],
    );
}

#[test]
fn a_limit_lets_items_through_oldest_first_as_work_stops() {
    check(
        Limit::new(2, Parallel::new()),
        &[
            ("admit a", "a", ""),
            ("admit b", "b", ""),
            ("admit c", "", ""),
            ("admit d", "", ""),
            ("admit e", "", ""),
            ("cancel c", "", ""),
            ("fail b", "d", ""),
            ("cancel a", "", ""),
            ("stop a", "e", ""),
            ("cancel d e", "", ""),
        ],
    );
}

#[test]
fn a_limit_goes_by_admission_not_by_when_the_inner_strategy_started_an_item() {
    check(
        Limit::new(1, QueuePerGroup::new(letter)),
        &[
            ("admit a1", "a1", ""),
            ("admit a2", "", ""),
            ("admit b1", "", ""),
            ("complete a1", "a2", ""),
            ("complete a2", "b1", ""),
            ("complete b1", "", ""),
        ],
    );
}

#[test]
fn a_limit_over_keep_latest_replaces_what_it_holds_back() {
    check(
        Limit::new(1, PerGroup::new(letter, KeepLatest::new())),
        &[
            ("admit a1", "a1", ""),
            ("admit b1", "", ""),
            ("admit b2", "", "b1"),
            ("admit a2", "", ""),
            ("complete a1", "b2", ""),
            ("admit b3", "", ""),
            ("admit a3", "", "a2"),
            ("complete b2", "a3", ""),
            ("complete a3", "b3", ""),
            ("complete b3", "", ""),
        ],
    );
}

#[test]
fn a_limit_for_each_group_inside_a_limit_for_all() {
    check(
        Limit::new(3, PerGroup::new(letter, Limit::new(2, Parallel::new()))),
        &[
            ("admit a1", "a1", ""),
            ("admit a2", "a2", ""),
            ("admit a3", "", ""),
            ("admit b1", "b1", ""),
            ("admit b2", "", ""),
            ("complete b1", "b2", ""),
            ("admit b3", "", ""),
            ("complete a1", "a3", ""),
            ("timeout a2", "", ""),
            ("stop a2", "b3", ""),
            ("cancel a3 b2 b3", "", ""),
        ],
    );
}

#[test]
fn a_group_sees_an_item_begin_that_a_limit_outside_it_had_held() {
    check(
        Limit::new(1, PerGroup::new(letter, MapInput::new(|_: &Name| (), KeepLatest::new()))),
        &[
            ("admit a1", "a1", ""),
            ("admit b1", "", ""),
            ("complete a1", "b1", ""),
            ("admit b2", "", ""),
            ("admit b3", "", "b2"),
            ("complete b1", "b3", ""),
            ("complete b3", "", ""),
        ],
    );
}

#[test]
fn keep_latest_goes_on_when_the_running_item_is_canceled() {
    check(
        KeepLatest::new(),
        &[("admit a", "a", ""), ("admit b", "", ""), ("cancel a", "", ""), ("stop a", "b", ""), ("complete b", "", "")],
    );
}

#[test]
fn a_limit_on_converted_inputs_hears_that_work_has_stopped() {
    check(
        MapInput::new(letter, Limit::new(1, Parallel::new())),
        &[("admit a", "a", ""), ("admit b", "", ""), ("cancel a", "", ""), ("stop a", "b", ""), ("complete b", "", "")],
    );
}
