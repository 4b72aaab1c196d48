//! Closing an outbox, dropping it, and closing its scope.

use std::{any::Any, time::Duration};

use seltzer::{
    CancelReason, Error, EventLoop, Graph,
    outbox::{Memory, Outbox, Replica, State::*},
};

use super::fixture::*;
use crate::support::{Checked, Log, ms, with};

#[test]
fn close_rejects_pushes_begins_no_attempt_and_waits_for_attempts_and_storing() {
    let world = World::new();
    let outbox = world.outbox();
    outbox.push(Add(1, 1)).unwrap();
    let [call] = world.expect([Add(1, 1)]);
    let unsent = outbox.push(Add(2, 1)).unwrap();
    let mut closed = outbox.close(MINUTE);
    assert_eq!(outbox.push(Add(3, 1)).unwrap_err().to_string(), "the outbox is closed");
    world.expect([]);

    world.disk.set_slow(true);
    world.succeed(call);
    assert_eq!(world.end_of(&mut closed), None);
    world.disk.finish_write();
    assert_eq!(world.end_of(&mut closed), Some(Ok(Vec::new())));
    assert!(!world.disk.is_in_use());
    assert_eq!(world.end_of(&mut unsent.stored()), Some(Ok(())));
    assert_eq!(world.end_of(&mut unsent.answer()), Some(Err(Error::Canceled(CancelReason::Disposed))));
    assert_eq!(pending(&outbox), [(Add(2, 1), Waiting)]);

    world.disk.set_slow(false);
    let _reopened = world.outbox();
    world.expect([Add(2, 1)]);
}

#[test]
fn at_the_end_of_its_patience_close_cancels_attempts_and_gives_what_it_could_not_store() {
    let world = World::new();
    let outbox = world.outbox();
    outbox.push(Add(1, 1)).unwrap();
    let [call] = world.expect([Add(1, 1)]);
    world.disk.set_full(true);
    push_all(&outbox, [Set(2, 1), Set(3, 1), Set(2, 2)]);
    let mut closed = outbox.close(5 * SECOND);
    world.main.advance(5 * SECOND - ms(1));
    assert_eq!(world.end_of(&mut closed), None);
    world.main.advance(ms(1));

    let unstored = Some(Ok(vec![Set(2, 2), Set(3, 1)]));
    assert_eq!(world.end_of(&mut closed), unstored);
    assert!(call.is_canceled() && !world.disk.is_in_use() && world.unhandled.take().is_empty());
    assert_eq!(pending(&outbox)[0], (Add(1, 1), Waiting));
    assert_eq!(world.end_of(&mut outbox.close(MINUTE)), unstored);
}

#[test]
fn close_tries_the_storage_at_once_even_with_no_patience() {
    let world = World::new();
    let outbox = world.outbox();
    world.disk.set_full(true);
    outbox.push(Add(1, 1)).unwrap();
    world.settle();
    world.disk.set_full(false);
    assert_eq!(world.end_of(&mut outbox.close(Duration::ZERO)), Some(Ok(Vec::new())));
    assert_eq!(pending(&world.outbox()).len(), 1);
}

#[test]
fn canceling_close_does_not_stop_it_and_dropping_the_handle_does_not_shorten_it() {
    let world = World::new();
    let outbox = world.run(world.builder().timeout(SECOND));
    world.disk.set_slow(true);
    outbox.push(Add(1, 1)).unwrap();
    outbox.close(MINUTE).cancel();
    drop(outbox);
    world.main.advance(30 * SECOND);
    assert!(world.disk.is_in_use());
    world.disk.finish_write();
    world.settle();
    assert!(!world.disk.is_in_use());
}

#[test]
fn a_push_that_a_listener_makes_before_close_is_stored() {
    let world = World::new();
    let outbox = world.outbox();
    let (quit, quits) = world.graph.stream_sink();
    let closed = Log::new();
    let _listener = quits.listen(with!(outbox, closed => move |()| {
        outbox.push(Add(1, 1)).unwrap();
        closed.push(outbox.close(MINUTE));
    }));
    quit.send(());
    assert_eq!(world.end_of(&mut closed.take()[0]), Some(Ok(Vec::new())));
    assert_eq!(pending(&world.outbox()).len(), 1);
}

#[test]
fn each_replica_table_cell_and_stream_keeps_the_outbox_alive() {
    type Keep = fn(&Outbox<Op>, &Replica<u8, i32>) -> Box<dyn Any>;
    let keeps: [Keep; 8] = [
        |outbox, _| Box::new(outbox.pending()),
        |outbox, _| Box::new(outbox.by_key()),
        |outbox, _| Box::new(outbox.unreadable()),
        |outbox, _| Box::new(outbox.status()),
        |outbox, _| Box::new(outbox.answers()),
        |_, replica| Box::new(replica.clone()),
        |_, replica| Box::new(replica.rows()),
        |_, replica| Box::new(replica.cursor()),
    ];
    for keep in keeps {
        let world = World::new();
        let (outbox, replica) = world.outbox_and_replica();
        let _receipt = outbox.push(Add(1, 1)).unwrap();
        let kept = keep(&outbox, &replica);
        drop((outbox, replica));
        let [call] = world.expect([Add(1, 1)]);
        world.succeed(call);
        assert!(world.disk.is_in_use());
        drop(kept);
        assert_eq!(world.graph.node_count(), 0);
        world.settle();
        assert!(!world.disk.is_in_use());
    }
}

#[test]
fn an_outbox_that_is_dropped_or_whose_scope_closes_finishes_its_attempts_and_stores_the_rest() {
    for has_scope in [false, true] {
        let world = World::new();
        let scope = world.graph.scope();
        let outbox = scope.build(|| world.outbox());
        let mut answer = outbox.push(Add(1, 1)).unwrap().answer();
        let [call] = world.expect([Add(1, 1)]);
        outbox.push(Add(2, 1)).unwrap();
        if has_scope {
            scope.close();
            assert!(outbox.push(Add(3, 1)).is_err());
        } else {
            drop(outbox);
        }
        world.main.advance(10 * SECOND);
        world.succeed(call);
        world.expect([]);
        assert_eq!(world.end_of(&mut answer), Some(Ok(Vec::new())));
        assert!(!world.disk.is_in_use());
        assert_eq!(pending(&world.outbox()), [(Add(2, 1), Waiting)]);
    }
}

#[test]
fn what_a_dropped_outbox_could_not_store_within_its_timeout_is_reported() {
    let world = World::new();
    world.disk.set_full(true);
    let outbox = world.run(world.graph.outbox(world.disk.clone()).unwrap().timeout(5 * SECOND));
    push_all(&outbox, [Add(1, 1), Add(2, 1)]);
    drop(outbox);
    world.main.advance(5 * SECOND - ms(1));
    assert!(world.unhandled.take().is_empty());
    world.main.advance(ms(1));
    assert_eq!(world.unhandled.take(), [file!(); 2]);
}

#[test]
fn a_push_that_waits_its_turn_behind_the_closing_of_its_scope_is_reported() {
    let world = World::new();
    let scope = world.graph.scope();
    let outbox = scope.build(|| world.outbox());
    let receipt = world.graph.read(|| {
        scope.close();
        outbox.push(Add(1, 1)).unwrap()
    });
    assert_eq!(world.end_of(&mut receipt.stored()), Some(Err(Error::Canceled(CancelReason::Disposed))));
    assert_eq!(world.unhandled.take().len(), 1);
}

#[test]
fn an_outbox_ends_with_the_row_that_built_it() {
    let world = World::new();
    let (users, table) = world.graph.table_sink([]);
    let (graph, memory) = (world.graph.clone(), Memory::new());
    let outboxes = table.per_row(with!(memory => move |_: &u8, _: seltzer::Cell<()>| {
        graph.outbox::<Op>(memory.clone()).unwrap().at_once(0).run(|_, _| async { Ok(Vec::new()) })
    }));
    users.insert(1, ());
    let outbox = outboxes.sample().remove(0).1;
    outbox.push(Add(1, 1)).unwrap();
    users.remove(1);
    world.settle();
    assert!(outbox.push(Add(1, 2)).is_err());

    users.insert(1, ());
    assert_eq!(pending(&outboxes.sample()[0].1), [(Add(1, 1), Waiting)]);
}

#[test]
fn an_outbox_whose_executor_is_gone_is_closed_and_reports_what_it_had_not_stored() {
    let (main, lost) = (EventLoop::with_virtual_time(), Log::new());
    let graph = Graph::builder().executor(main.executor()).clock(main.clock());
    let graph = Checked(graph.on_unhandled(with!(lost => move |_| lost.push(()))).build());
    let outbox = graph.outbox::<Op>(Memory::new()).unwrap().run(|_, _| async { Ok(Vec::new()) });
    outbox.push(Add(1, 1)).unwrap();
    drop(main);
    assert_eq!(lost.take().len(), 1);
    assert!(outbox.push(Add(1, 2)).is_err());
}
