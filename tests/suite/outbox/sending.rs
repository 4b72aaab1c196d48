//! The order of attempts, and what follows from success.

use std::{
    cell::RefCell,
    rc::Rc,
    sync::{Mutex, mpsc},
};

use seltzer::{
    EventLoop, Graph,
    outbox::{Change, Memory, State::*},
};

use super::fixture::*;
use crate::support::{Checked, Log, hear, ms, with};

#[test]
fn changes_that_conflict_go_one_at_a_time_and_others_side_by_side() {
    let world = World::new();
    let outbox = world.outbox();
    push_all(&outbox, [Add(1, 1), Child(2, 1), Child(3, 1), Delete(1), Add(4, 1), Swap(4, 2)]);

    let [parent, other] = world.expect([Add(1, 1), Add(4, 1)]);
    world.succeed(parent);
    let [first, second] = world.expect([Child(2, 1), Child(3, 1)]);
    world.succeed(first);
    world.expect([]);
    world.succeed(other);
    let _swap = world.expect([Swap(4, 2)]);
    world.succeed(second);
    world.expect([Delete(1)]);
}

#[test]
fn the_order_holds_across_restarts() {
    let mut world = World::new();
    for amount in 0..12 {
        let outbox = world.run(world.builder().at_once(0));
        outbox.push(Add(1, amount)).unwrap();
        let next = world.after_power_cut();
        drop(outbox);
        world = next;
    }
    let _outbox = world.outbox();
    for amount in 0..12 {
        let [call] = world.expect([Add(1, amount)]);
        world.succeed(call);
    }
}

#[test]
fn eight_changes_are_sent_at_a_time_by_default() {
    let world = World::new();
    let outbox = world.outbox();
    (0..10).for_each(|key| push_all(&outbox, [Add(key, 1)]));
    let mut calls = world.calls();
    assert_eq!(calls.len(), 8);
    world.succeed(calls.remove(3));
    world.expect([Add(8, 1)]);
}

#[test]
fn a_change_that_waits_backs_off_or_is_parked_holds_no_place() {
    let world = World::new();
    let outbox = world.run(world.builder().at_once(1));
    push_all(&outbox, [Add(1, 1), Add(1, 2), Add(2, 1), Add(2, 2), Add(3, 1)]);
    let [call] = world.expect([Add(1, 1)]);
    world.fail(call);
    let [call] = world.expect([Add(2, 1)]);
    world.refuse(call);
    let _call = world.expect([Add(3, 1)]);
    assert_eq!(sorted(&outbox.by_key()), [(1, Retrying), (2, Refused), (3, Sending)]);
}

#[test]
fn a_long_queue_of_one_entity_does_not_starve_another() {
    let world = World::new();
    let outbox = world.run(world.builder().at_once(1));
    push_all(&outbox, [Add(1, 1), Add(1, 2), Add(1, 3), Add(2, 1)]);
    let [call] = world.expect([Add(1, 1)]);
    world.succeed(call);
    world.expect([Add(2, 1)]);
}

#[test]
fn by_key_has_the_state_of_each_written_entitys_oldest_change() {
    let world = World::new();
    let outbox = world.outbox();
    push_all(&outbox, [Add(1, 1), Swap(1, 2), Child(3, 9)]);
    let [first, _child] = world.expect([Add(1, 1), Child(3, 9)]);
    assert_eq!(sorted(&outbox.by_key()), [(1, Sending), (2, Waiting), (3, Sending)]);

    let badges = hear(&outbox.by_key().changes());
    outbox.push(Add(3, 1)).unwrap();
    world.settle();
    assert!(badges.nothing());

    world.succeed(first);
    let [swap] = world.expect([Swap(1, 2)]);
    world.succeed(swap);
    assert_eq!(sorted(&outbox.by_key()), [(3, Sending)]);
}

#[test]
fn a_success_removes_rebases_confirms_and_fires_in_one_transaction() {
    let world = World::new();
    let (outbox, replica) = world.outbox_and_replica();
    push_all(&outbox, [Set(1, 10), Based(1, 0), Based(1, 0), Based(2, 0)]);
    let [call, _other] = world.expect([Set(1, 10), Based(2, 0)]);

    let seen = Log::new();
    let _listener = outbox.answers().listen(with!(outbox, replica, seen => move |answered| {
        let ops: Vec<_> = pending(&outbox).into_iter().map(|(op, _)| op).collect();
        seen.push((answered.clone(), ops, replica.confirmed().sample()));
    }));
    let before = hear(&outbox.answers().snapshot_table(&outbox.pending(), |_, rows| rows.len()));
    let answer = vec![(1, 7, Some(11))];
    world.reply(call, Ok(answer.clone()));
    assert_eq!(before.take(), [4]);
    assert_eq!(seen.take(), [((Set(1, 10), answer), vec![Based(1, 7), Based(1, 7), Based(2, 0)], vec![(1, 11)])]);

    let world = world.after_power_cut();
    assert_eq!(pending(&world.outbox())[1].0, Based(1, 7));
}

#[test]
fn a_power_cut_before_a_success_is_stored_sends_the_change_again_with_its_key() {
    let world = World::new();
    let outbox = world.outbox();
    push_all(&outbox, [Add(1, 1), Based(1, 0)]);
    let [call] = world.expect([Add(1, 1)]);
    let key = call.key.clone();
    world.disk.set_slow(true);
    world.reply(call, Ok(vec![(1, 7, None)]));
    world.expect([]);

    let world = world.after_power_cut();
    let outbox = world.outbox();
    let [again] = world.expect([Add(1, 1)]);
    assert_eq!(again.key, key);
    assert_eq!(pending(&outbox)[1].0, Based(1, 0));
}

#[test]
fn a_change_is_parked_if_its_rebase_has_other_keys_cannot_be_stored_or_panics() {
    let faults = [(Fault::OtherKeys, "other keys"), (Fault::Unstorable, "come back equal"), (Fault::Panics, "faulty")];
    for (fault, reason) in faults {
        let world = World::new();
        let outbox = world.outbox();
        push_all(&outbox, [Add(0, 1), Faulty(0, fault)]);
        let [call] = world.expect([Add(0, 1)]);
        world.succeed(call);
        assert_eq!(pending(&outbox), [(Faulty(0, fault), Refused)]);
        assert!(outbox.pending().sample()[0].1.error().unwrap().contains(reason));
        assert_eq!(world.panics.take().len(), usize::from(fault == Fault::Panics));

        outbox.replace(first_id(&outbox), Add(0, 2)).unwrap();
        world.expect([Add(0, 2)]);
    }
}

#[test]
fn a_rebase_that_first_delegates_to_the_default_of_another_type_is_still_called_later() {
    #[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize)]
    struct Plain;

    impl Change for Plain {
        type Key = ();
        type Answer = ();

        fn keys(&self) -> Vec<()> {
            vec![()]
        }
    }

    #[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize)]
    struct Wrapper(u8);

    impl Change for Wrapper {
        type Key = ();
        type Answer = u8;

        fn keys(&self) -> Vec<()> {
            Plain.keys()
        }

        fn rebase(&self, _: &Self, answer: &u8) -> Option<Self> {
            if *answer == 0 { Plain.rebase(&Plain, &()).map(|_| self.clone()) } else { Some(Wrapper(self.0 + answer)) }
        }
    }

    let world = World::new();
    let outbox = world.graph.outbox(Memory::new()).unwrap().run(|Wrapper(number), _| async move { Ok(number) });
    let answers = [0, 1, 10].map(|number| outbox.push(Wrapper(number)).unwrap().answer());
    assert_eq!(answers.map(|answer| world.main.block_on(answer).unwrap()), [0, 1, 11]);
}

#[test]
fn no_attempt_begins_while_paused_and_those_under_way_go_on() {
    let world = World::new();
    let (pause, paused) = world.graph.cell_sink(false);
    let outbox = world.run(world.builder().paused(&paused));
    push_all(&outbox, [Add(1, 1), Add(1, 2)]);
    let [call] = world.expect([Add(1, 1)]);
    world.graph.transaction(|| {
        outbox.push(Add(2, 1)).unwrap();
        pause.send(true);
    });
    world.succeed(call);
    outbox.flush();
    world.main.advance(MINUTE);
    world.expect([]);
    assert_eq!(pending(&outbox), [(Add(1, 2), Waiting), (Add(2, 1), Waiting)]);

    pause.send(false);
    world.expect([Add(1, 2), Add(2, 1)]);
}

#[test]
fn a_pause_takes_back_an_attempt_whose_operation_has_not_been_called() {
    let world = World::new();
    let (pause, paused) = world.graph.cell_sink(false);
    let outbox = world.run(world.builder().paused(&paused));
    let sending = outbox.by_key().get(1).updates().filter(|state| *state == Some(Sending));
    let listener = sending.listen(with!(pause => move |_| pause.send(true)));
    outbox.push(Add(1, 1)).unwrap();
    world.expect([]);
    assert_eq!(pending(&outbox), [(Add(1, 1), Waiting)]);

    drop(listener);
    pause.send(false);
    let [call] = world.expect([Add(1, 1)]);
    assert_eq!(call.number, 1);
}

#[test]
fn a_discard_cancels_the_attempt_and_lets_those_behind_it_go_on() {
    let world = World::new();
    let outbox = world.outbox();
    push_all(&outbox, [Add(1, 1), Add(1, 2)]);
    let [call] = world.expect([Add(1, 1)]);
    outbox.discard(first_id(&outbox));
    assert_eq!(pending(&outbox), [(Add(1, 2), Waiting)]);
    assert_eq!(outbox.by_key().sample(), [(1, Waiting)]);
    let _next = world.expect([Add(1, 2)]);
    assert!(call.is_canceled());

    let world = world.after_power_cut();
    assert_eq!(pending(&world.outbox()), [(Add(1, 2), Waiting)]);
}

#[test]
fn the_next_change_waits_until_discarded_blocking_work_has_returned() {
    let main = EventLoop::new();
    let graph = Checked(Graph::on(&main));
    let (log, (release, released)) = (Log::new(), mpsc::channel::<()>());
    let (released, (began, has_begun)) = (Mutex::new(released), futures::channel::mpsc::unbounded());
    let outbox = graph.outbox(Memory::new()).unwrap().run_blocking(with!(log => move |op: Op, _| {
        log.push(format!("{op:?} begins"));
        if op == Add(1, 1) {
            began.unbounded_send(()).unwrap();
            _ = released.lock().unwrap().recv();
        }
        log.push(format!("{op:?} ends"));
        Ok(Vec::new())
    }));
    outbox.push(Add(1, 1)).unwrap();
    let next = outbox.push(Add(1, 2)).unwrap();
    main.block_on(futures::StreamExt::into_future(has_begun));
    outbox.discard(first_id(&outbox));

    // Another entity's change makes the whole round trip meanwhile.
    main.block_on(outbox.push(Add(2, 1)).unwrap().answer()).unwrap();
    assert_eq!(pending(&outbox), [(Add(1, 2), Waiting)]);
    drop(release);
    main.block_on(next.answer()).unwrap();
    assert_eq!(log.take()[3..], ["Add(1, 1) ends", "Add(1, 2) begins", "Add(1, 2) ends"]);
    main.block_on(outbox.close(MINUTE)).unwrap();
}

#[test]
fn a_local_operation_need_not_be_send() {
    let world = World::new();
    let (sent, clock) = (Rc::new(RefCell::new(Vec::new())), world.main.clock());
    let outbox = world.builder().run_local(
        &world.main,
        with!(sent => move |op, _| with!(sent, clock => async move {
            clock.sleep(ms(10)).await;
            sent.borrow_mut().push(op);
            Ok(Vec::new())
        })),
    );
    world.main.block_on(outbox.push(Add(1, 1)).unwrap().answer()).unwrap();
    assert_eq!(*sent.borrow(), [Add(1, 1)]);
}

#[test]
fn threads_push_side_by_side_and_each_keeps_its_order() {
    let (graph, sent) = (Graph::new(), Log::new());
    let outbox = graph.outbox(Memory::new()).unwrap().run(with!(sent => move |op: Op, _| {
        sent.push(op);
        async { Ok(Vec::new()) }
    }));
    std::thread::scope(|threads| {
        for key in 0..4 {
            let outbox = &outbox;
            threads.spawn(move || {
                let receipts: Vec<_> = (0..100).map(|amount| outbox.push(Add(key, amount)).unwrap()).collect();
                futures::executor::block_on(receipts[99].answer()).unwrap();
            });
        }
    });
    assert_eq!(futures::executor::block_on(outbox.close(MINUTE)), Ok(Vec::new()));
    let sent = sent.take();
    for key in 0..4 {
        let amounts = sent.iter().filter_map(|op| {
            if let Add(of, amount) = *op
                && of == key
            {
                Some(amount)
            } else {
                None
            }
        });
        assert!(amounts.eq(0..100));
    }
}
