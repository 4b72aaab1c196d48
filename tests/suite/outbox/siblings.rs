//! Sending the changes that other tabs have left.

use std::{
    collections::BTreeMap,
    future::ready,
    io,
    sync::{Arc, Mutex},
};

use seltzer::{
    executor::BoxFuture,
    outbox::{Failure, OutboxBuilder, Siblings, State::*, Storage},
};

use super::fixture::*;
use crate::support::ms;

/// The other tabs' stores. One is held while anything has a clone of its disk.
#[derive(Clone, Default)]
struct Browser(Arc<Mutex<BTreeMap<String, Disk>>>);

impl Browser {
    /// Adds the store of a tab that was killed after these pushes.
    fn add<const N: usize>(&self, name: &str, ops: [Op; N]) {
        let world = World::new();
        let (outbox, _) = world.outbox_and_replica();
        push_all(&outbox, ops);
        world.settle();
        self.0.lock().unwrap().insert(name.into(), world.disk.snapshot());
    }

    fn hold(&self, name: &str) -> Disk {
        self.0.lock().unwrap()[name].clone()
    }

    fn is_held(&self, name: &str) -> bool {
        self.0.lock().unwrap()[name].is_in_use()
    }

    fn names(&self) -> Vec<String> {
        self.0.lock().unwrap().keys().cloned().collect()
    }

    fn open_tab(&self, world: &World) -> OutboxBuilder<Op> {
        world.graph.outbox(Tab(world.disk.clone(), self.clone())).unwrap()
    }
}

impl Siblings for Browser {
    fn free(&self) -> BoxFuture<'static, io::Result<Vec<String>>> {
        Box::pin(ready(Ok(self.names().into_iter().filter(|name| !self.is_held(name)).collect())))
    }

    fn claim(&self, name: &str) -> BoxFuture<'static, io::Result<Option<Box<dyn Storage>>>> {
        Box::pin(ready(Ok((!self.is_held(name)).then(|| Box::new(self.hold(name)) as _))))
    }

    fn delete(&self, name: &str) -> BoxFuture<'static, io::Result<()>> {
        assert!(self.is_held(name), "a store is deleted while it is claimed");
        self.0.lock().unwrap().remove(name);
        Box::pin(ready(Ok(())))
    }
}

struct Tab(Disk, Browser);

impl Storage for Tab {
    fn load(&mut self) -> io::Result<Vec<(String, Vec<u8>)>> {
        self.0.load()
    }

    fn write(&mut self, batch: Batch) -> BoxFuture<'static, io::Result<()>> {
        self.0.write(batch)
    }

    fn siblings(&self) -> Option<Arc<dyn Siblings>> {
        Some(Arc::new(self.1.clone()))
    }
}

#[test]
fn a_store_that_has_been_free_for_ten_seconds_is_sent_apart_from_the_tabs_own_and_deleted() {
    let (world, browser) = (World::new(), Browser::default());
    browser.add("closed", [Add(1, 1), Based(1, 0)]);
    browser.add("empty", []);
    let stored = browser.hold("closed").values();
    let outbox = world.run(browser.open_tab(&world));
    outbox.push(Add(1, 5)).unwrap();
    world.main.advance(10 * SECOND - ms(1));
    let _own = world.expect([Add(1, 5)]);

    world.main.advance(ms(1));
    let [call] = world.expect([Add(1, 1)]);
    assert!(stored[0].1.contains(&call.key));
    assert_eq!(pending(&outbox), [(Add(1, 5), Sending)]);
    world.reply(call, Ok(vec![(1, 7, None)]));
    let [call] = world.expect([Based(1, 7)]);
    assert_eq!(browser.names(), ["closed"]);
    world.succeed(call);
    assert!(browser.names().is_empty());
}

#[test]
fn a_store_that_is_held_again_starts_its_ten_seconds_afresh() {
    let (world, browser) = (World::new(), Browser::default());
    browser.add("reloading", [Add(1, 1)]);
    let _outbox = world.run(browser.open_tab(&world));
    world.main.advance(7 * SECOND);
    let held = browser.hold("reloading");
    world.main.advance(MINUTE);
    drop(held);
    assert!((10 * SECOND..=12 * SECOND).contains(&world.next_calls().0));
}

#[test]
fn a_store_with_a_parked_change_is_kept_with_its_replica_up_to_date_and_is_left_for_a_new_tab() {
    let (world, browser) = (World::new(), Browser::default());
    browser.add("closed", [Set(1, 1), Add(1, 1), Set(2, 2)]);
    let mut builder = browser.open_tab(&world);
    let own = builder.replica(Op::edit).stored("rows").build();
    let _outbox = world.run(builder);
    world.main.advance(10 * SECOND);
    let [first, other] = world.expect([Set(1, 1), Set(2, 2)]);
    world.refuse(first);
    world.succeed(other);
    assert!(!browser.is_held("closed") && own.rows().sample().is_empty());

    let next_tab = World::on(browser.hold("closed"));
    let (outbox, replica) = next_tab.outbox_and_replica();
    assert_eq!(pending(&outbox), [(Set(1, 1), Refused), (Add(1, 1), Waiting)]);
    assert_eq!(sorted(&replica.rows()), [(1, 2), (2, 2)]);
    world.main.advance(MINUTE);
    outbox.discard(first_id(&outbox));
    drop((outbox, replica));
    drop(next_tab);
    assert_eq!(world.next_calls().1[0].op, Add(1, 1));
}

#[test]
fn a_store_of_a_newer_release_is_left_alone() {
    let (world, browser) = (World::new(), Browser::default());
    browser.0.lock().unwrap().insert("newer".into(), Disk::with_values([("format", r#"{"seltzer_outbox":2}"#)]));
    let _outbox = world.run(browser.open_tab(&world));
    world.main.advance(MINUTE);
    assert!(!browser.is_held("newer") && browser.hold("newer").take_writes().is_empty());
}

#[test]
fn a_paused_tab_claims_no_store_and_lets_go_of_those_that_it_has() {
    let (world, browser) = (World::new(), Browser::default());
    browser.add("closed", [Add(1, 1), Add(1, 2)]);
    let (pause, paused) = world.graph.cell_sink(true);
    let _outbox = world.run(browser.open_tab(&world).paused(&paused));
    world.main.advance(MINUTE);
    assert!(world.calls().is_empty() && !browser.is_held("closed"));

    pause.send(false);
    let call = world.next_calls().1.remove(0);
    pause.send(true);
    world.succeed(call);
    assert!(world.calls().is_empty() && !browser.is_held("closed"));
    pause.send(false);
    assert_eq!(world.next_calls().1[0].op, Add(1, 2));
}

#[test]
fn a_store_whose_change_keeps_failing_holds_up_no_other_but_a_busy_server_holds_up_all() {
    let (world, browser) = (World::new(), Browser::default());
    browser.add("first", [Add(1, 1)]);
    browser.add("second", [Add(2, 1)]);
    let outbox = world.run(browser.open_tab(&world));
    world.main.advance(10 * SECOND);
    let [first, second] = world.expect([Add(1, 1), Add(2, 1)]);
    world.reply(first, Err(Failure::busy(MINUTE)));
    world.succeed(second);
    assert_eq!(browser.names(), ["first"]);
    outbox.push(Add(3, 1)).unwrap();
    assert_eq!(world.next_calls().0, MINUTE);
}

#[test]
fn close_waits_until_the_other_stores_have_been_let_go_of() {
    let (world, browser) = (World::new(), Browser::default());
    browser.add("closed", [Add(1, 1)]);
    let outbox = world.run(browser.open_tab(&world));
    let call = world.next_calls().1.remove(0);
    let mut closed = outbox.close(SECOND);
    assert_eq!(world.end_of(&mut closed), None);
    world.main.advance(SECOND);
    assert_eq!(world.end_of(&mut closed), Some(Ok(Vec::new())));
    assert!(call.is_canceled() && !browser.is_held("closed"));
}
