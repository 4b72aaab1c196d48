//! Attempts that fail, and a server that is busy or refuses.

use std::{io, time::Duration};

use seltzer::outbox::{Failure, Outbox, State::*};

use super::fixture::*;
use crate::support::ms;

#[track_caller]
fn assert_jittered(waited: Duration, seconds: u32) {
    assert!((seconds * SECOND / 2..=seconds * SECOND).contains(&waited), "{waited:?} is no wait of {seconds} s");
}

fn error(outbox: &Outbox<Op>) -> Option<String> {
    outbox.pending().sample()[0].1.error().map(str::to_owned)
}

#[test]
fn a_failure_is_retried_without_end_after_waits_that_double() {
    let world = World::new();
    let outbox = world.outbox();
    outbox.push(Add(1, 1)).unwrap();
    let [mut call] = world.expect([Add(1, 1)]);
    for seconds in [1, 2, 4, 8, 16, 32, 60, 60, 60] {
        world.reply(call, Err(io::Error::other("no route").into()));
        assert_eq!((pending(&outbox)[0].1, error(&outbox)), (Retrying, Some("no route".into())));
        let (waited, mut calls) = world.next_calls();
        assert_jittered(waited, seconds);
        call = calls.remove(0);
    }
    assert_eq!(call.number, 10);
}

#[test]
fn an_attempt_times_out_after_30_seconds_and_is_retried() {
    let world = World::new();
    let outbox = world.run(world.builder().backoff(ms(100), SECOND));
    outbox.push(Add(1, 1)).unwrap();
    let [call] = world.expect([Add(1, 1)]);
    world.main.advance(30 * SECOND - ms(1));
    assert!(!call.is_canceled());
    world.main.advance(ms(1));
    assert!(call.is_canceled());
    assert_eq!(error(&outbox).unwrap(), "timed out");
    world.main.advance(ms(100));
    let [again] = world.expect([Add(1, 1)]);
    assert_eq!(again.key, call.key);
}

/// Six changes, which have each failed once.
fn outage(world: &World, outbox: &Outbox<Op>) {
    (0..6).for_each(|key| push_all(outbox, [Add(key, 1)]));
    world.calls().into_iter().for_each(|call| world.fail(call));
}

#[test]
fn after_five_failures_in_a_row_changes_share_a_back_off_and_take_turns() {
    let world = World::new();
    let outbox = world.outbox();
    outage(&world, &outbox);
    let mut turns = Vec::new();
    for seconds in [1, 2, 4, 8, 16, 32, 60] {
        let (waited, mut calls) = world.next_calls();
        assert_jittered(waited, seconds);
        // However long a turn takes, no other begins meanwhile.
        world.main.advance(10 * SECOND);
        assert_eq!((calls.len(), world.calls().len()), (1, 0));
        turns.push(calls[0].op.clone());
        world.fail(calls.remove(0));
    }
    assert!((0..6).all(|key| turns[..6].contains(&Add(key, 1))) && turns[6] == turns[0]);
}

#[test]
fn four_failures_in_a_row_leave_each_change_its_own_back_off() {
    let world = World::new();
    let outbox = world.outbox();
    (0..4).for_each(|key| push_all(&outbox, [Add(key, 1)]));
    world.calls().into_iter().for_each(|call| world.fail(call));
    world.main.advance(SECOND);
    assert_eq!(world.calls().len(), 4);
}

#[test]
fn a_success_or_a_refusal_ends_the_shared_back_off() {
    for end in [World::succeed, World::refuse] {
        let world = World::new();
        let outbox = world.outbox();
        outage(&world, &outbox);
        end(&world, world.next_calls().1.remove(0));
        assert_eq!(world.calls().len(), 5);
    }
}

#[test]
fn a_push_during_a_shared_back_off_is_tried_at_once_and_does_not_put_off_the_next_turn() {
    let world = World::new();
    let outbox = world.outbox();
    outage(&world, &outbox);
    for key in 10..14 {
        world.main.advance(ms(100));
        outbox.push(Add(key, 1)).unwrap();
        let [call] = world.expect([Add(key, 1)]);
        world.fail(call);
    }
    let (waited, calls) = world.next_calls();
    assert!(waited <= ms(600) && matches!(calls[..], [Call { op: Add(0..6, _), .. }]));
}

#[test]
fn a_flush_and_the_end_of_a_pause_end_every_back_off() {
    for changes in [2u8, 6] {
        let world = World::new();
        let (pause, paused) = world.graph.cell_sink(false);
        let outbox = world.run(world.builder().paused(&paused));
        (0..changes).for_each(|key| push_all(&outbox, [Add(key, 1)]));
        let fail_all = || world.calls().into_iter().map(|call| world.fail(call)).count();
        assert_eq!((fail_all(), fail_all()), (usize::from(changes), 0));
        outbox.flush();
        assert_eq!(fail_all(), usize::from(changes));
        pause.send(true);
        pause.send(false);
        assert_eq!(fail_all(), usize::from(changes));
    }
}

#[test]
fn a_busy_server_holds_back_all_changes_and_nothing_ends_that_early() {
    let world = World::new();
    let (pause, paused) = world.graph.cell_sink(false);
    let outbox = world.run(world.builder().paused(&paused));
    push_all(&outbox, [Add(1, 1), Add(2, 1), Add(3, 1)]);
    let [first, second, third] = world.expect([Add(1, 1), Add(2, 1), Add(3, 1)]);
    world.reply(first, Err(Failure::busy(20 * SECOND)));
    world.reply(second, Err(Failure::busy(SECOND)));
    world.succeed(third);
    assert_eq!(error(&outbox).unwrap(), "the server is busy");

    outbox.push(Add(4, 1)).unwrap();
    outbox.flush();
    pause.send(true);
    pause.send(false);
    world.main.advance(20 * SECOND - ms(1));
    world.expect([]);
    world.main.advance(ms(1));
    world.expect([Add(1, 1), Add(2, 1), Add(4, 1)]);
}

#[test]
fn a_busy_server_that_names_no_wait_is_not_hammered() {
    let world = World::new();
    let outbox = world.outbox();
    outbox.push(Add(1, 1)).unwrap();
    let [call] = world.expect([Add(1, 1)]);
    world.reply(call, Err(Failure::busy(Duration::ZERO)));
    assert_jittered(world.next_calls().0, 1);
}

#[test]
fn endless_waits_do_not_overflow() {
    let world = World::new();
    let outbox = world.run(world.builder().debounce(Duration::MAX).backoff(Duration::MAX, Duration::MAX));
    push_all(&outbox, [Add(1, 1), Add(2, 1)]);
    world.expect([]);
    outbox.flush();
    let [first, second] = world.expect([Add(1, 1), Add(2, 1)]);
    world.fail(first);
    world.reply(second, Err(Failure::busy(Duration::MAX)));
    world.main.advance(1000 * MINUTE);
    world.expect([]);
    assert_eq!(world.end_of(&mut outbox.close(Duration::MAX)), Some(Ok(Vec::new())));
}

#[test]
fn a_refused_change_stays_shown_and_holds_back_those_behind_it_across_restarts() {
    let world = World::new();
    let (outbox, _) = world.outbox_and_replica();
    push_all(&outbox, [Set(1, 5), Add(1, 1)]);
    let [call] = world.expect([Set(1, 5)]);
    let key = call.key.clone();
    world.refuse(call);

    let world = world.after_power_cut();
    let (outbox, replica) = world.outbox_and_replica();
    outbox.flush();
    world.main.advance(10 * MINUTE);
    world.expect([]);
    assert_eq!(pending(&outbox), [(Set(1, 5), Refused), (Add(1, 1), Waiting)]);
    assert_eq!((error(&outbox).unwrap(), outbox.status().sample().refused), ("no".into(), 1));
    assert_eq!(replica.rows().sample(), [(1, 6)]);

    outbox.retry(first_id(&outbox));
    let [again] = world.expect([Set(1, 5)]);
    assert_eq!((&again.key, error(&outbox)), (&key, None));
    world.refuse(again);
    outbox.discard(first_id(&outbox));
    world.expect([Add(1, 1)]);
    assert_eq!(replica.rows().sample(), []);
}

#[test]
fn a_retry_is_stored_before_its_attempt_begins() {
    let world = World::new();
    let outbox = world.outbox();
    outbox.push(Add(1, 1)).unwrap();
    let [call] = world.expect([Add(1, 1)]);
    world.refuse(call);
    world.disk.set_slow(true);
    outbox.retry(first_id(&outbox));
    world.expect([]);
    world.disk.finish_write();
    world.expect([Add(1, 1)]);
}

#[test]
fn a_replacement_has_a_new_key_and_keeps_the_id_the_place_and_the_receipts() {
    let world = World::new();
    let (outbox, replica) = world.outbox_and_replica();
    let mut answer = outbox.push(Set(1, 5)).unwrap().answer();
    outbox.push(Add(1, 1)).unwrap();
    let ([call], id) = (world.expect([Set(1, 5)]), first_id(&outbox));
    let key = call.key.clone();
    world.refuse(call);
    assert_eq!(world.end_of(&mut answer), None);

    let rejected = outbox.replace(id, Set(2, 7)).unwrap_err();
    assert!(rejected.to_string().contains("other keys or needs"));
    assert_eq!(rejected.into_change(), Set(2, 7));
    assert!(outbox.replace(id, Child(1, 2)).is_err());

    outbox.replace(id, Set(1, 7)).unwrap();
    assert_eq!((first_id(&outbox), replica.rows().sample()), (id, vec![(1, 8)]));
    let [call] = world.expect([Set(1, 7)]);
    assert_ne!(call.key, key);
    world.succeed(call);
    assert_eq!(world.end_of(&mut answer), Some(Ok(Vec::new())));
}

#[test]
fn retry_and_replace_act_only_on_a_parked_change() {
    let world = World::new();
    let outbox = world.outbox();
    outbox.push(Add(1, 1)).unwrap();
    let [call] = world.expect([Add(1, 1)]);
    world.fail(call);
    outbox.retry(first_id(&outbox));
    assert!(outbox.replace(first_id(&outbox), Add(1, 2)).unwrap_err().to_string().contains("not parked"));
    world.expect([]);
    assert_eq!(pending(&outbox), [(Add(1, 1), Retrying)]);
}

#[test]
fn a_panic_in_the_operation_parks_its_change_alone() {
    let world = World::new();
    let outbox = world.builder().run(|op, _| async move {
        assert!(op != Add(1, 1), "a bug");
        Ok(Vec::new())
    });
    push_all(&outbox, [Add(1, 1), Add(2, 1)]);
    world.main.advance(MINUTE);
    assert_eq!(pending(&outbox), [(Add(1, 1), Refused)]);
    assert_eq!(error(&outbox).unwrap(), "panicked: a bug");
    assert_eq!(pending(&world.after_power_cut().outbox()), [(Add(1, 1), Refused)]);
}
