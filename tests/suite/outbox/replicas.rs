//! Which news a replica takes, and when.

use std::collections::BTreeMap;

use futures::channel::oneshot;
use seltzer::{
    Task,
    outbox::{News, Outbox, Replica},
    table::Edit,
};

use super::fixture::*;
use crate::support::{hear, hear_cell, panic_of};

/// A replica whose row 1 has the value 10, at version 1.
fn with_one_row(world: &World) -> (Outbox<Op>, Replica<u8, i32>) {
    let (outbox, replica) = world.outbox_and_replica();
    replica.receive(news(&[(1, 1, Some(10))]));
    (outbox, replica)
}

fn row(replica: &Replica<u8, i32>) -> Option<i32> {
    replica.rows().get(1).sample()
}

#[test]
fn rows_are_the_confirmed_ones_after_every_pending_edit_in_order() {
    let world = World::new();
    let (outbox, replica) = with_one_row(&world);
    push_all(&outbox, [Vote(7, 1), Set(2, 5), Add(2, 1), Vote(8, 2), Add(3, 1), Set(4, 1), Delete(4)]);
    assert_eq!((sorted(&replica.rows()), replica.confirmed().sample()), (vec![(1, 11), (2, 7)], vec![(1, 10)]));
    replica.receive(news(&[(3, 1, Some(30))]));
    assert_eq!(sorted(&replica.rows()), [(1, 11), (2, 7), (3, 31)]);
}

#[test]
fn each_replica_has_its_own_rows() {
    let world = World::new();
    let mut builder = world.builder();
    let numbers = builder.replica(Op::edit).stored("numbers").build();
    let names = builder.replica(|op| Edit::new().insert(format!("{op:?}"), ())).stored("names").build();
    let outbox = world.run(builder);
    outbox.push(Set(1, 2)).unwrap();
    let [call] = world.expect([Set(1, 2)]);
    world.succeed(call);
    assert_eq!(
        (numbers.confirmed().sample(), names.confirmed().sample()),
        (vec![(1, 2)], vec![("Set(1, 2)".into(), ())])
    );
}

#[test]
fn a_row_takes_its_answer_with_no_flicker() {
    let world = World::new();
    let (outbox, replica) = with_one_row(&world);
    let shown = hear_cell(&replica.rows().get(1));
    outbox.push(Add(1, 1)).unwrap();
    let [call] = world.expect([Add(1, 1)]);
    world.reply(call, Ok(vec![(1, 3, Some(111)), (2, 1, Some(2))]));
    assert_eq!(shown.take(), [Some(10), Some(11), Some(111)]);
    assert_eq!(sorted(&replica.confirmed()), [(1, 111), (2, 2)]);
}

#[test]
fn a_row_that_the_answer_lacks_takes_the_edit_and_keeps_its_version() {
    let world = World::new();
    let (outbox, replica) = with_one_row(&world);
    outbox.push(Vote(7, 1)).unwrap();
    let [call] = world.expect([Vote(7, 1)]);
    world.succeed(call);
    assert_eq!(replica.confirmed().sample(), [(1, 11)]);
    replica.receive(news(&[(1, 0, Some(0))]));
    assert_eq!(row(&replica), Some(11));
    replica.receive(news(&[(1, 1, Some(12))]));
    assert_eq!(row(&replica), Some(12));
}

#[test]
fn news_waits_while_a_sealed_change_edits_its_row() {
    let world = World::new();
    let (outbox, replica) = with_one_row(&world);
    outbox.push(Add(1, 1)).unwrap();
    let [call] = world.expect([Add(1, 1)]);
    replica.receive(news(&[(1, 3, Some(111)), (1, 2, Some(11))]).cursor("3"));
    assert_eq!((row(&replica), replica.cursor().sample()), (Some(11), Some("3".into())));

    world.fail(call);
    assert_eq!(row(&replica), Some(11));
    world.reply(world.next_calls().1.remove(0), Ok(vec![(1, 2, Some(11))]));
    assert_eq!(row(&replica), Some(111));
}

#[test]
fn news_does_not_wait_for_a_change_that_is_unsealed_parked_or_discarded() {
    let world = World::new();
    let (outbox, replica) = with_one_row(&world);
    outbox.push(Add(1, 1)).unwrap();
    replica.receive(news(&[(1, 2, Some(20))]));
    assert_eq!(row(&replica), Some(21));

    let [call] = world.expect([Add(1, 1)]);
    replica.receive(news(&[(1, 3, Some(30))]));
    world.refuse(call);
    assert_eq!(row(&replica), Some(31));

    outbox.retry(first_id(&outbox));
    replica.receive(news(&[(1, 4, Some(40))]));
    let _call = world.expect([Add(1, 1)]);
    assert_eq!(row(&replica), Some(31));
    outbox.discard(first_id(&outbox));
    assert_eq!(row(&replica), Some(40));
}

#[test]
fn an_answer_waits_for_another_sealed_change_that_edits_the_row() {
    let world = World::new();
    let (outbox, replica) = with_one_row(&world);
    push_all(&outbox, [Vote(7, 1), Vote(8, 1)]);
    let [first, second] = world.expect([Vote(7, 1), Vote(8, 1)]);

    // The server took the second one first, and then another writer added 100.
    world.reply(first, Ok(vec![(1, 4, Some(112))]));
    assert_eq!((row(&replica), replica.confirmed().sample()), (Some(12), vec![(1, 11)]));
    world.reply(second, Ok(vec![(1, 2, Some(11))]));
    assert_eq!(row(&replica), Some(112));
}

#[test]
fn a_lower_version_neither_replaces_a_row_nor_brings_one_back() {
    let world = World::new();
    let (_, replica) = world.outbox_and_replica();
    replica.receive(news(&[(1, 5, Some(5)), (2, 5, None)]));
    replica.receive(news(&[(1, 4, Some(4)), (1, 4, None), (2, 4, Some(4))]));
    assert_eq!(replica.rows().sample(), [(1, 5)]);
    replica.receive(news(&[(1, 5, Some(6)), (2, 6, Some(6))]));
    assert_eq!(sorted(&replica.rows()), [(1, 6), (2, 6)]);
}

#[test]
fn at_equal_versions_what_was_received_counts_as_later_than_the_answer_that_it_waited_for() {
    let world = World::new();
    let (outbox, replica) = world.outbox_and_replica();
    replica.receive(news(&[(1, 0, Some(10)), (2, 0, Some(20))]));
    outbox.push(Add(1, 1)).unwrap();
    let [call] = world.expect([Add(1, 1)]);
    replica.receive(news(&[(1, 0, Some(111)), (2, 0, Some(21))]));
    world.reply(call, Ok(vec![(1, 0, Some(11)), (2, 0, Some(22))]));
    assert_eq!(sorted(&replica.rows()), [(1, 111), (2, 22)]);
}

#[test]
fn a_row_that_the_replica_has_never_had_shows_its_news_at_once() {
    let world = World::new();
    let (outbox, replica) = world.outbox_and_replica();
    outbox.push(Add(1, 1)).unwrap();
    let [call] = world.expect([Add(1, 1)]);
    replica.receive(news(&[(1, 2, Some(11))]));
    assert_eq!(row(&replica), Some(12), "it counts twice for a while");
    world.succeed(call);
    assert_eq!(row(&replica), Some(11));
}

#[test]
fn a_stored_replica_has_its_rows_cursor_waiting_news_and_deletions_after_a_restart() {
    let world = World::new();
    let (outbox, replica) = with_one_row(&world);
    outbox.push(Add(1, 1)).unwrap();
    let _call = world.expect([Add(1, 1)]);
    replica.receive(news(&[(1, 3, Some(111)), (2, 5, None), (3, 1, Some(3))]).cursor("5"));

    let world = world.after_power_cut();
    let (_outbox, replica) = world.outbox_and_replica();
    assert_eq!((sorted(&replica.rows()), replica.cursor().sample()), (vec![(1, 11), (3, 3)], Some("5".into())));
    replica.receive(news(&[(2, 4, Some(2))]));
    let [call] = world.expect([Add(1, 1)]);
    world.reply(call, Ok(vec![(1, 2, Some(11))]));
    assert_eq!(sorted(&replica.rows()), [(1, 111), (3, 3)]);
}

#[test]
fn only_the_rows_that_change_are_written_and_only_those_of_a_stored_replica() {
    let world = World::new();
    let mut builder = world.builder();
    let (stored, unstored) = (builder.replica(Op::edit).stored("rows").build(), builder.replica(Op::edit).build());
    let _outbox = world.run(builder);
    let all = |changed| (0..200).map(move |key| (key, u64::from(key == changed), 0)).collect::<News<_, _>>();
    stored.receive(all(255));
    world.settle();
    world.disk.take_writes();

    unstored.receive(all(1));
    stored.receive(news(&[(5, 0, Some(0))]));
    world.settle();
    world.main.block_on(stored.refresh(async || Ok::<_, ()>(all(7)))).unwrap();
    world.settle();
    assert_eq!(world.disk.take_writes(), [["replica/rows/row/7"]]);
}

#[test]
fn rows_that_cannot_be_read_are_dropped_with_the_cursor() {
    let world = World::new();
    let (_outbox, replica) = world.outbox_and_replica();
    replica.receive(news(&[(1, 1, Some(1)), (2, 1, Some(-2))]).cursor("2"));

    let world = world.after_power_cut();
    let mut builder = world.builder();
    let unsigned = builder.replica(|_| Edit::<u8, u32>::new()).stored("rows").build();
    assert_eq!((unsigned.rows().sample(), unsigned.cursor().sample()), (vec![(1, 1)], None));
    let _outbox = world.run(builder);

    let world = world.after_power_cut();
    let (_, replica) = world.outbox_and_replica();
    assert_eq!((replica.rows().sample(), replica.cursor().sample()), (vec![(1, 1)], None));
}

#[test]
fn a_row_that_cannot_be_encoded_costs_the_cursor_and_holds_up_no_change() {
    type Value = BTreeMap<(u8, u8), u8>;
    let open = |world: &World| {
        let mut builder = world.builder();
        let replica = builder.replica(|_| Edit::<u8, Value>::new()).stored("maps").build();
        (world.run(builder), replica)
    };
    let world = World::new();
    let (outbox, replica) = open(&world);
    replica.receive(News::new().row(1, 1, Value::new()).row(2, 1, Value::from([((1, 2), 3)])).cursor("2"));
    outbox.push(Add(1, 1)).unwrap();
    let _call = world.expect([Add(1, 1)]);

    let world = world.after_power_cut();
    let (_, replica) = open(&world);
    assert_eq!((replica.rows().sample(), replica.cursor().sample()), (vec![(1, Value::new())], None));
}

#[test]
fn a_stored_replicas_name_must_be_its_own_or_it_panics() {
    let world = World::new();
    let mut builder = world.builder();
    let _first = builder.replica(Op::edit).stored("rows").build();
    assert!(panic_of(|| drop(builder.replica(Op::edit).stored("rows"))).contains("a name of its own"));
    assert!(panic_of(|| drop(builder.replica(Op::edit).stored("a/b"))).contains("cannot have a `/`"));
}

/// A refresh that has begun.
struct Fetch(oneshot::Sender<News<u8, i32>>, Task<Result<(), oneshot::Canceled>>);

impl Fetch {
    fn begin(world: &World, replica: &Replica<u8, i32>) -> Self {
        let (replica, (send, fetched)) = (replica.clone(), oneshot::channel());
        let task = world.main.executor().execute(async move { replica.refresh(|| fetched).await });
        world.settle();
        Self(send, task)
    }

    fn end(self, world: &World, news: News<u8, i32>) {
        self.0.send(news).unwrap();
        world.main.block_on(self.1).unwrap().unwrap();
    }
}

#[test]
fn a_refresh_removes_the_rows_that_it_lacks_in_one_step_and_one_that_fails_does_nothing() {
    let world = World::new();
    let (_, replica) = with_one_row(&world);
    let steps = hear(&replica.rows().changes());
    assert_eq!(world.main.block_on(replica.refresh(async || Err("offline"))), Err("offline"));
    Fetch::begin(&world, &replica).end(&world, news(&[(2, 1, Some(2)), (3, 1, Some(3))]).cursor("3"));
    assert_eq!((sorted(&replica.rows()), replica.cursor().sample()), (vec![(2, 2), (3, 3)], Some("3".into())));
    assert_eq!(steps.take().len(), 1);
}

#[test]
fn a_refresh_yields_to_news_and_answers_since_its_beginning_unless_it_has_a_higher_version() {
    let world = World::new();
    let (outbox, replica) = world.outbox_and_replica();
    replica.receive(news(&[(1, 0, Some(1)), (6, 0, Some(6))]));
    let fetch = Fetch::begin(&world, &replica);
    replica.receive(news(&[(2, 0, Some(2)), (3, 0, Some(3)), (4, 1, Some(4))]).cursor("feed"));
    push_all(&outbox, [Set(5, 5), Delete(6), Delete(7), Add(8, 1)]);
    world.calls().into_iter().for_each(|call| world.succeed(call));

    let stale = [1, 2, 6, 7, 8].map(|key| (key, 0, Some(-1)));
    fetch.end(&world, news(&stale).row(4, 2, 44).cursor("fetch"));
    assert_eq!(sorted(&replica.rows()), [(1, -1), (2, 2), (3, 3), (4, 44), (5, 5), (8, -1)]);
    assert_eq!(replica.cursor().sample().unwrap(), "feed");
}

#[test]
fn a_refresh_that_waits_for_a_change_does_not_take_it_back() {
    for answer in [vec![], vec![(1, 1, Some(11))]] {
        for fetched in [news(&[]), news(&[(1, 1, Some(10))])] {
            let world = World::new();
            let (outbox, replica) = with_one_row(&world);
            outbox.push(Add(1, 1)).unwrap();
            let [call] = world.expect([Add(1, 1)]);
            Fetch::begin(&world, &replica).end(&world, fetched);
            assert_eq!(row(&replica), Some(11));
            world.reply(call, Ok(answer.clone()));
            assert_eq!(row(&replica), Some(11));
        }
    }
}

#[test]
fn a_refresh_is_ignored_once_a_later_one_or_a_clear_has_been_taken() {
    let world = World::new();
    let (_, replica) = world.outbox_and_replica();
    let [first, second, third] = [(); 3].map(|()| Fetch::begin(&world, &replica));
    second.end(&world, news(&[(2, 1, Some(2))]));
    first.end(&world, news(&[(1, 9, Some(1))]));
    assert_eq!(replica.rows().sample(), [(2, 2)]);

    replica.clear();
    let fourth = Fetch::begin(&world, &replica);
    third.end(&world, news(&[(3, 1, Some(3))]));
    assert_eq!(replica.rows().sample(), []);
    fourth.end(&world, news(&[(4, 1, Some(4))]));
    assert_eq!(replica.rows().sample(), [(4, 4)]);
}

#[test]
fn clear_forgets_rows_versions_and_the_cursor_but_no_change() {
    let world = World::new();
    let (outbox, replica) = world.outbox_and_replica();
    replica.receive(news(&[(1, 9, Some(1)), (2, 9, None)]).cursor("9"));
    outbox.push(Set(3, 3)).unwrap();
    world.settle();
    replica.clear();
    assert_eq!((replica.rows().sample(), replica.cursor().sample()), (vec![(3, 3)], None));

    let world = world.after_power_cut();
    let (_, replica) = world.outbox_and_replica();
    replica.receive(news(&[(2, 1, Some(2))]));
    assert_eq!((sorted(&replica.rows()), replica.cursor().sample()), (vec![(2, 2), (3, 3)], None));
}

#[test]
fn a_deletion_can_be_undone_and_redone_after_the_server_has_taken_it() {
    let world = World::new();
    let ((outbox, replica), history) = (with_one_row(&world), world.graph.history(10));
    let pusher = |op: Op| {
        let outbox = outbox.clone();
        move || drop(outbox.push(op.clone()).unwrap())
    };
    history.edit("Delete", || {
        pusher(Delete(1))();
        history.record(pusher(Set(1, 10)), pusher(Delete(1)));
    });
    let [call] = world.expect([Delete(1)]);
    world.reply(call, Ok(vec![(1, 2, None)]));
    history.undo();
    assert_eq!(row(&replica), Some(10));
    history.redo();
    assert_eq!((row(&replica), pending(&outbox).len()), (None, 2));
}

#[test]
fn discards_and_a_push_in_one_transaction_are_one_step_of_the_rows() {
    let world = World::new();
    let (outbox, replica) = with_one_row(&world);
    push_all(&outbox, [Add(1, 1), Set(1, 5)]);
    let [call] = world.expect([Add(1, 1)]);
    world.refuse(call);
    let shown = hear_cell(&replica.rows().get(1));
    world.graph.transaction(|| {
        outbox.pending().sample().into_iter().for_each(|(id, _)| outbox.discard(id));
        outbox.push(Set(1, 7)).unwrap();
    });
    assert_eq!(shown.take(), [Some(5), Some(7)]);
    world.expect([Set(1, 7)]);
}
