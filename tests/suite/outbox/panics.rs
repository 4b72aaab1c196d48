//! Transactions that fail, and views that panic.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use seltzer::{CancelReason, Error, outbox::State::*, table::Edit};

use super::fixture::*;
use crate::support::{hear, panic_of, with};

#[test]
fn a_transaction_whose_body_or_view_panics_leaves_the_outbox_and_its_replica_as_they_were() {
    let world = World::new();
    let (outbox, replica) = world.outbox_and_replica();
    replica.receive(news(&[(1, 1, Some(10)), (2, 1, Some(20))]).cursor("1"));
    push_all(&outbox, [Add(1, 1), Set(1, 5), Add(2, 1), Add(3, 1), Add(4, 1)]);
    let [sending, parked, also_parked, failed] = world.expect([Add(1, 1), Add(2, 1), Add(3, 1), Add(4, 1)]);
    [parked, also_parked].into_iter().for_each(|call| world.refuse(call));
    world.fail(failed);
    replica.receive(news(&[(1, 3, Some(30))]));
    world.settle();
    let ids: Vec<_> = outbox.pending().sample().into_iter().map(|(id, _)| id).collect();
    let state = || (pending(&outbox), outbox.status().sample(), replica.rows().sample(), replica.cursor().sample());
    let before = state();
    world.disk.take_writes();

    let _view = replica.rows().map(|_, value| assert!(*value != 13, "unlucky"));
    for fails_in_body in [true, false] {
        let mut receipt = None;
        panic_of(|| {
            world.graph.transaction(|| {
                receipt = outbox.push(Set(1, 6)).ok();
                outbox.discard(ids[0]);
                outbox.retry(ids[2]);
                outbox.replace(ids[3], Set(3, 3)).unwrap();
                outbox.flush();
                replica.clear();
                replica.receive(news(&[(2, 0, Some(0))]).cursor("2"));
                outbox.push(Set(9, 13)).unwrap();
                assert!(!fails_in_body, "undone");
            })
        });
        assert_eq!(world.end_of(&mut receipt.unwrap().stored()), Some(Err(Error::Canceled(CancelReason::Discarded))));
        assert_eq!(state(), before);
        assert!(world.calls().is_empty() && world.disk.take_writes().is_empty() && !sending.is_canceled());
    }

    // The news that was waiting, and the change that was merged into, are as they were too.
    world.succeed(sending);
    assert_eq!(sorted(&replica.confirmed()), [(1, 30), (2, 20)]);
    world.expect([Set(1, 5)]);
}

#[test]
fn an_outbox_whose_building_transaction_panics_lets_go_of_its_storage() {
    let world = World::new();
    let mut outbox = None;
    panic_of(|| {
        world.graph.transaction(|| {
            outbox = Some(world.outbox());
            panic!("undone")
        })
    });
    world.settle();
    assert!(outbox.unwrap().push(Add(1, 1)).is_err() && !world.disk.is_in_use());
}

#[test]
fn a_push_in_an_operators_function_is_misuse() {
    let world = World::new();
    let outbox = world.outbox();
    let (send, values) = world.graph.stream_sink();
    let _pushes = values.map(with!(outbox => move |value| outbox.push(Set(1, *value)).is_ok()));
    assert!(panic_of(|| send.send(1)).contains("an operator's function cannot send"));
    assert_eq!(pending(&outbox), []);
}

#[test]
fn a_push_whose_edit_panics_or_is_misuse_fails_even_if_that_is_caught() {
    let world = World::new();
    let mut builder = world.builder();
    let edit = |op: &Op| match op {
        Delete(_) => Edit::new().clear(),
        Swap(..) => panic!("no edit"),
        _ => op.edit(),
    };
    let replica = builder.replica(edit).build();
    let outbox = world.run(builder);
    assert!(panic_of(|| outbox.push(Delete(1))).contains("may only `insert`"));
    panic_of(|| world.graph.transaction(|| assert_eq!(panic_of(|| outbox.push(Swap(1, 2))), "no edit")));
    outbox.push(Set(1, 1)).unwrap();
    world.expect([Set(1, 1)]);
    assert_eq!(replica.rows().sample(), [(1, 1)]);
}

#[test]
fn a_replicas_functions_that_panic_with_no_caller_lose_no_change() {
    let world = World::new();
    let outbox = world.outbox();
    push_all(&outbox, [Swap(1, 2), Set(3, 3)]);

    let world = world.after_power_cut();
    let mut builder = world.builder();
    let edit = |op: &Op| if let Swap(..) = op { panic!("no edit") } else { op.edit() };
    let replica = builder.replica(edit).answered(|_, _| panic!("no news")).build();
    let outbox = world.run(builder);
    world.expect([Swap(1, 2), Set(3, 3)]).into_iter().for_each(|call| world.succeed(call));
    assert_eq!(world.panics.take(), ["no edit", "no news", "no news"]);
    assert_eq!((pending(&outbox), replica.confirmed().sample()), (vec![], vec![(3, 3)]));
}

#[test]
fn while_a_view_panics_the_outbox_goes_on_and_the_tables_catch_up_afterwards() {
    let world = World::new();
    let (outbox, replica) = world.outbox_and_replica();
    let is_broken = Arc::new(AtomicBool::new(true));
    let _view = replica.confirmed().map(with!(is_broken => move |_, _| assert!(!is_broken.load(SeqCst), "a bug")));
    let answers = hear(&outbox.answers().map(|(op, _)| op.clone()));
    let mut answer = outbox.push(Set(1, 1)).unwrap().answer();
    outbox.push(Add(1, 1)).unwrap();
    for op in [Set(1, 1), Add(1, 1)] {
        let [call] = world.expect([op]);
        world.succeed(call);
    }
    assert_eq!(world.end_of(&mut answer), Some(Ok(Vec::new())));
    assert_eq!((pending(&outbox).len(), replica.rows().sample()), (2, vec![(1, 2)]));

    // The view cannot stop the user from saving.
    outbox.push(Set(2, 5)).unwrap();
    assert_eq!(sorted(&replica.rows()), [(1, 2), (2, 5)]);
    let _call = world.expect([Set(2, 5)]);
    world.main.advance(10 * SECOND);
    let panics = world.panics.take();
    assert!(!panics.is_empty() && panics.iter().all(|panic| panic == "a bug"));

    is_broken.store(false, SeqCst);
    world.main.advance(SECOND);
    assert_eq!(pending(&outbox), [(Set(2, 5), Sending)]);
    assert_eq!((outbox.by_key().sample(), outbox.status().sample().pending), (vec![(2, Sending)], 1));
    assert_eq!((replica.confirmed().sample(), answers.take()), (vec![(1, 2)], vec![Set(1, 1), Add(1, 1)]));
}

#[test]
fn an_answer_that_always_makes_a_view_panic_does_not_hold_up_the_tables_or_later_answers() {
    let world = World::new();
    let outbox = world.outbox();
    let answers = hear(&outbox.answers().map(|(op, _)| if *op == Add(1, 13) { panic!("unlucky") } else { op.clone() }));
    push_all(&outbox, [Add(1, 13), Add(2, 1)]);
    let [unlucky, other] = world.expect([Add(1, 13), Add(2, 1)]);
    world.succeed(unlucky);
    world.main.advance(SECOND);
    assert_eq!(pending(&outbox), [(Add(2, 1), Sending)]);
    world.succeed(other);
    assert_eq!((answers.take(), world.panics.take()), (vec![Add(2, 1)], vec!["unlucky".to_owned(); 2]));
}

#[test]
fn a_listener_that_panics_at_an_answer_hears_it_once() {
    let world = World::new();
    let outbox = world.outbox();
    let _listener = outbox.answers().listen(|_| panic!("a bug"));
    outbox.push(Add(1, 1)).unwrap();
    let [call] = world.expect([Add(1, 1)]);
    world.succeed(call);
    assert_eq!(pending(&outbox), []);
    world.main.advance(MINUTE);
    assert_eq!(world.panics.take(), ["a bug"]);
}
