//! Pushing, storing, merging and sealing.

use seltzer::{
    CancelReason, Error,
    outbox::{Rejected, State::*},
};

use super::fixture::*;
use crate::support::{Log, hear_cell, ms, with};

#[test]
fn a_push_is_in_every_view_in_its_own_transaction_and_does_not_wait_for_the_disk() {
    let world = World::new();
    world.disk.set_slow(true);
    let (outbox, replica) = world.outbox_and_replica();
    let counts = outbox.pending().count().lift(&outbox.by_key().count(), |a, b| (*a, *b));
    let counts = counts.lift(&replica.rows().count(), |(a, b), c| (*a, *b, *c));
    let heard = hear_cell(&counts.lift(&outbox.status(), |counts, status| (*counts, status.pending, status.unstored)));
    heard.take();

    outbox.push(Set(1, 10)).unwrap();
    assert_eq!(heard.take(), [((1, 1, 1), 1, 1)]);
    assert_eq!(pending(&outbox), [(Set(1, 10), Storing)]);
}

#[test]
fn a_change_is_stored_before_it_is_sent_or_reported_as_stored() {
    let world = World::new();
    world.disk.set_slow(true);
    let outbox = world.outbox();
    let mut stored = outbox.push(Add(1, 1)).unwrap().stored();
    assert_eq!(world.end_of(&mut stored), None);
    world.expect([]);

    world.disk.finish_write();
    assert_eq!(world.end_of(&mut stored), Some(Ok(())));
    let [call] = world.expect([Add(1, 1)]);
    assert!(world.disk.values()[0].1.contains(&call.key));
    assert_eq!(pending(&outbox), [(Add(1, 1), Sending)]);
}

#[test]
fn a_write_begins_when_the_last_has_ended_and_carries_all_that_is_not_stored() {
    let world = World::new();
    world.disk.set_slow(true);
    let outbox = world.run(world.builder().at_once(0));
    outbox.push(Add(1, 1)).unwrap();
    world.settle();
    let mut last = (2..6).map(|key| outbox.push(Add(key, 1)).unwrap().stored()).collect::<Vec<_>>().pop().unwrap();
    world.settle();
    assert_eq!(world.disk.take_writes().len(), 1);

    world.disk.finish_write();
    assert_eq!(world.end_of(&mut last), None);
    assert_eq!(world.disk.take_writes().iter().map(Vec::len).collect::<Vec<_>>(), [4]);
    assert_eq!(outbox.status().sample().unstored, 4);
    world.disk.finish_write();
    assert_eq!(world.end_of(&mut last), Some(Ok(())));
    assert_eq!(outbox.status().sample().unstored, 0);
}

#[test]
fn a_merge_during_a_write_is_not_stored_by_that_write() {
    let world = World::new();
    world.disk.set_slow(true);
    let outbox = world.run(world.builder().at_once(0));
    let mut first = outbox.push(Set(1, 1)).unwrap().stored();
    world.settle();
    let mut second = outbox.push(Set(1, 2)).unwrap().stored();

    world.disk.finish_write();
    assert_eq!((world.end_of(&mut first), world.end_of(&mut second)), (Some(Ok(())), None));
    assert_eq!(pending(&outbox), [(Set(1, 2), Storing)]);
    world.disk.finish_write();
    assert_eq!(world.end_of(&mut second), Some(Ok(())));
    assert_eq!(pending(&outbox), [(Set(1, 2), Waiting)]);
}

#[test]
fn pushes_merge_into_the_last_conflicting_change_until_that_is_sealed() {
    let world = World::new();
    let outbox = world.outbox();
    outbox.push(Set(1, 1)).unwrap();
    let [sealed] = world.expect([Set(1, 1)]);

    let second = outbox.push(Set(1, 2)).unwrap();
    let id = outbox.pending().sample()[1].0;
    let third = outbox.push(Set(1, 3)).unwrap();
    assert_eq!(pending(&outbox), [(Set(1, 1), Sending), (Set(1, 3), Storing)]);
    assert_eq!(outbox.pending().sample()[1].0, id);

    world.succeed(sealed);
    let [merged] = world.expect([Set(1, 3)]);
    let answer = vec![(1, 2, Some(3))];
    world.reply(merged, Ok(answer.clone()));
    for receipt in [second, third] {
        assert_eq!(world.end_of(&mut receipt.answer()), Some(Ok(answer.clone())));
    }
}

#[test]
fn a_push_does_not_merge_past_another_change_or_with_other_keys_or_needs() {
    let world = World::new();
    let outbox = world.run(world.builder().at_once(0));
    let apart = [Set(1, 1), Child(2, 1), Set(1, 2), Swap(3, 4), Swap(3, 5), Child(6, 7), Child(6, 8)];
    push_all(&outbox, apart.clone());
    assert_eq!(pending(&outbox), apart.map(|op| (op, Storing)));

    // The order of the keys does not count.
    outbox.push(Swap(5, 3)).unwrap();
    assert_eq!((pending(&outbox).len(), &pending(&outbox)[4].0), (7, &Swap(5, 3)));
}

#[test]
fn a_push_does_not_merge_into_a_parked_change() {
    let world = World::new();
    let outbox = world.outbox();
    outbox.push(Set(1, 1)).unwrap();
    let [call] = world.expect([Set(1, 1)]);
    world.refuse(call);
    outbox.push(Set(1, 2)).unwrap();
    assert_eq!(pending(&outbox), [(Set(1, 1), Refused), (Set(1, 2), Storing)]);
}

#[test]
fn a_change_that_waits_for_a_place_or_a_pause_is_not_sealed() {
    let world = World::new();
    let (pause, paused) = world.graph.cell_sink(true);
    let outbox = world.run(world.builder().at_once(1).paused(&paused));
    for op in [Set(1, 1), Set(2, 1), Set(1, 2)] {
        outbox.push(op).unwrap();
        world.expect([]);
    }
    pause.send(false);
    let [call] = world.expect([Set(1, 2)]);
    outbox.push(Set(2, 2)).unwrap();
    world.succeed(call);
    world.expect([Set(2, 2)]);
}

#[test]
fn every_attempt_has_the_sealed_content_and_key_even_after_a_restart() {
    let world = World::new();
    let outbox = world.outbox();
    push_all(&outbox, [Set(1, 1), Set(2, 1)]);
    let [first, other] = world.expect([Set(1, 1), Set(2, 1)]);
    let key = first.key.clone();
    assert!(key != other.key && key.len() == 36);
    world.succeed(other);
    world.fail(first);
    outbox.push(Set(1, 2)).unwrap();
    world.main.advance(SECOND);
    let [second] = world.expect([Set(1, 1)]);
    assert_eq!((&second.key, second.number), (&key, 2));

    let world = world.after_power_cut();
    let outbox = world.outbox();
    outbox.push(Set(1, 3)).unwrap();
    let [third] = world.expect([Set(1, 1)]);
    assert_eq!(third.key, key);
    world.succeed(third);
    let [next] = world.expect([Set(1, 3)]);
    assert_ne!(next.key, key);
}

#[test]
fn the_debounce_waits_for_a_pause_in_each_entity_but_storing_does_not() {
    let world = World::new();
    let outbox = world.run(world.builder().debounce(ms(400)));
    push_all(&outbox, [Add(1, 1), Set(2, 1)]);
    world.main.advance(ms(300));
    assert_eq!(pending(&outbox), [(Add(1, 1), Waiting), (Set(2, 1), Waiting)]);
    outbox.push(Add(1, 2)).unwrap();

    world.main.advance(ms(100));
    let _other = world.expect([Set(2, 1)]);
    world.main.advance(ms(299));
    world.expect([]);
    world.main.advance(ms(1));
    let [call] = world.expect([Add(1, 1)]);
    world.succeed(call);
    world.expect([Add(1, 2)]);
}

#[test]
fn typing_puts_a_change_off_for_at_most_ten_quiet_periods() {
    let world = World::new();
    let outbox = world.run(world.builder().debounce(ms(100)));
    for count in 1..=20 {
        world.expect([]);
        outbox.push(Set(1, count)).unwrap();
        world.main.advance(ms(50));
    }
    world.expect([Set(1, 20)]);
}

#[test]
fn a_flush_or_a_restart_ends_the_debounce_of_earlier_pushes_only() {
    let world = World::new();
    let outbox = world.run(world.builder().debounce(MINUTE));
    outbox.push(Set(1, 1)).unwrap();
    world.settle();
    push_all(&outbox, [Set(2, 1), Add(2, 1)]);
    outbox.flush();
    outbox.push(Set(3, 1)).unwrap();
    let mut calls = world.calls();
    calls.sort_by_key(|call| format!("{:?}", call.op));
    assert_eq!(calls.iter().map(|call| &call.op).collect::<Vec<_>>(), [&Set(1, 1), &Set(2, 1)]);
    world.succeed(calls.remove(1));
    let _behind = world.expect([Add(2, 1)]);

    let world = world.after_power_cut();
    let _outbox = world.run(world.builder().debounce(MINUTE));
    world.expect([Set(1, 1), Add(2, 1), Set(3, 1)]);
}

#[test]
fn dropping_or_canceling_a_receipts_answer_leaves_the_change_alone() {
    let world = World::new();
    let outbox = world.outbox();
    let receipt = outbox.push(Add(1, 1)).unwrap();
    receipt.stored().cancel();
    receipt.answer().cancel();
    let mut impatient = receipt.answer().timeout(&world.main.clock(), SECOND);
    let mut patient = receipt.answer();
    drop(receipt);
    world.main.advance(SECOND);
    assert_eq!(world.end_of(&mut impatient), Some(Err(Error::TimedOut)));

    let [call] = world.expect([Add(1, 1)]);
    world.succeed(call);
    assert_eq!(world.end_of(&mut patient), Some(Ok(Vec::new())));
}

#[test]
fn a_discard_cancels_the_receipts_that_are_still_open() {
    let world = World::new();
    let outbox = world.run(world.builder().at_once(0));
    let stored = outbox.push(Set(1, 1)).unwrap();
    world.settle();
    let unstored = outbox.push(Set(1, 2)).unwrap();
    outbox.discard(first_id(&outbox));

    let canceled = Error::Canceled(CancelReason::Requested);
    assert_eq!(world.end_of(&mut stored.stored()), Some(Ok(())));
    assert_eq!(world.end_of(&mut stored.answer()), Some(Err(canceled.clone())));
    assert_eq!(world.end_of(&mut unstored.stored()), Some(Err(canceled)));
    assert_eq!(world.disk.values().len(), 1, "only the format is left");
}

#[test]
fn a_push_from_a_listener_or_another_graph_waits_its_turn() {
    let (world, other) = (World::new(), World::new());
    let outbox = world.outbox();
    let receipts = Log::new();
    for (graph, key) in [(&world.graph, 1), (&other.graph, 2)] {
        let (send, values) = graph.stream_sink();
        let _listener = values.listen(with!(outbox, receipts => move |value| {
            receipts.push(outbox.push(Set(key, *value)).unwrap());
        }));
        send.send(7);
    }
    for (call, receipt) in world.expect([Set(1, 7), Set(2, 7)]).into_iter().zip(receipts.take()) {
        world.succeed(call);
        assert_eq!(world.end_of(&mut receipt.answer()), Some(Ok(Vec::new())));
    }
}

fn reason<T>(pushed: Result<T, Rejected<Op>>) -> String {
    pushed.err().expect("the change is rejected").to_string()
}

#[test]
fn a_change_that_does_not_come_back_from_json_is_rejected_and_given_back() {
    let world = World::new();
    let outbox = world.outbox();
    assert!(reason(outbox.push(Nested(Some(None)))).contains("does not come back equal"));
    assert!(reason(outbox.push(Float(f64::NAN))).contains("cannot be stored as JSON and read back"));
    assert_eq!(outbox.push(Float(f64::INFINITY)).unwrap_err().into_change(), Float(f64::INFINITY));
    assert_eq!(pending(&outbox), []);
}

#[test]
fn a_change_may_take_16_mib() {
    let world = World::new();
    let outbox = world.run(world.builder().at_once(0));
    let room = (16 << 20) - r#"{"Text":""}"#.len();
    assert!(reason(outbox.push(Text("a".repeat(room + 1)))).contains("16 MiB"));
    assert!(outbox.push(Text("a".repeat(room))).is_ok());
}

#[test]
fn floats_and_text_come_back_exactly_after_a_restart() {
    let mut random = fastrand::Rng::with_seed(1);
    let floats = (0..500).map(|_| f64::from_bits(random.u64(..))).filter(|float| float.is_finite());
    let mut ops: Vec<_> = floats.chain([0.1 + 0.2, f64::MIN_POSITIVE, f64::MAX]).map(Float).collect();
    ops.push(Text("\"\\\0\u{2028}🫧".into()));
    let world = World::new();
    let outbox = world.outbox();
    ops.iter().for_each(|op| drop(outbox.push(op.clone()).unwrap()));

    let world = world.after_power_cut();
    assert_eq!(pending(&world.outbox()).into_iter().map(|(op, _)| op).collect::<Vec<_>>(), ops);
}

#[test]
fn changes_stay_apart_if_their_merge_has_other_keys_cannot_be_stored_or_panics() {
    for fault in [Fault::OtherKeys, Fault::Unstorable, Fault::Panics] {
        let world = World::new();
        let outbox = world.outbox();
        push_all(&outbox, [Faulty(0, fault), Add(0, 1)]);
        assert_eq!(pending(&outbox), [(Faulty(0, fault), Storing), (Add(0, 1), Storing)]);
        assert_eq!(world.panics.take().len(), usize::from(fault == Fault::Panics));
    }
}

#[test]
fn a_receipt_has_the_id_of_its_change_once_the_push_has_committed() {
    let world = World::new();
    let outbox = world.run(world.builder().at_once(0));
    let first = outbox.pending().graph().transaction(|| {
        let receipt = outbox.push(Set(1, 1)).unwrap();
        assert_eq!(receipt.id(), None);
        receipt
    });
    let [merged, other] = [Set(1, 2), Set(2, 1)].map(|change| outbox.push(change).unwrap());

    let ids: Vec<_> = outbox.pending().sample().into_iter().map(|(id, _)| Some(id)).collect();
    assert_eq!([first.id(), merged.id(), other.id()], [ids[0], ids[0], ids[1]]);
}

#[test]
fn a_refused_change_and_its_undo_are_discarded_together_by_their_receipts() {
    let world = World::new();
    let outbox = world.outbox();
    let receipts = [Add(1, -10), Add(1, 10)].map(|change| outbox.push(change).unwrap());
    let [call] = world.expect([Add(1, -10)]);
    world.refuse(call);

    outbox.pending().graph().transaction(|| receipts.iter().for_each(|receipt| outbox.discard(receipt.id().unwrap())));
    world.expect([]);
    assert_eq!(pending(&outbox), []);
}
