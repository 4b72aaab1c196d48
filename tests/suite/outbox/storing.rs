//! The stored format, and a storage that fails or has what cannot be read.

use std::io;

use seltzer::{
    executor::BoxFuture,
    outbox::{State::*, Storage},
};

use super::fixture::*;

const FORMAT: (&str, &str) = ("format", r#"{"seltzer_outbox":1}"#);

#[test]
fn while_the_storage_fails_changes_stay_on_screen_and_the_write_is_retried_with_back_off() {
    let world = World::new();
    world.disk.set_full(true);
    let (outbox, replica) = world.outbox_and_replica();
    let mut stored = outbox.push(Set(1, 1)).unwrap().stored();
    replica.receive(news(&[(2, 1, Some(2))]).cursor("1"));
    world.settle();
    outbox.push(Set(3, 3)).unwrap();
    world.main.advance(MINUTE);
    world.expect([]);
    assert!((6..=7).contains(&world.disk.take_writes().len()));
    assert_eq!(world.end_of(&mut stored), None);
    let status = outbox.status().sample();
    assert_eq!((status.unstored, status.storage_error.as_deref()), (2, Some("the disk is full")));
    assert_eq!(sorted(&replica.rows()), [(1, 1), (2, 2), (3, 3)]);

    world.disk.set_full(false);
    outbox.flush();
    let _calls = world.expect([Set(1, 1), Set(3, 3)]);
    assert_eq!((world.end_of(&mut stored), outbox.status().sample().storage_error), (Some(Ok(())), None));

    let world = world.after_power_cut();
    let (_, replica) = world.outbox_and_replica();
    assert_eq!((sorted(&replica.rows()).len(), replica.cursor().sample()), (3, Some("1".into())));
}

#[test]
fn a_change_that_cannot_be_stored_leaves_its_place_to_one_that_is() {
    let world = World::new();
    let outbox = world.run(world.builder().at_once(1));
    outbox.push(Add(1, 1)).unwrap();
    let [call] = world.expect([Add(1, 1)]);
    world.disk.set_full(true);
    world.fail(call);
    push_all(&outbox, [Add(2, 1), Add(3, 1)]);
    world.main.advance(SECOND);
    world.expect([Add(1, 1)]);
}

#[test]
fn a_panic_in_the_storage_counts_as_its_error() {
    struct Broken(u32);
    impl Storage for Broken {
        fn load(&mut self) -> io::Result<Vec<(String, Vec<u8>)>> {
            Ok(Vec::new())
        }

        fn write(&mut self, _: Batch) -> BoxFuture<'static, io::Result<()>> {
            self.0 += 1;
            let call = self.0;
            assert!(call != 1, "in the call");
            Box::pin(async move { if call == 2 { panic!("in the future") } else { Ok(()) } })
        }
    }
    let world = World::new();
    let outbox = world.run(world.graph.outbox(Broken(0)).unwrap());
    outbox.push(Add(1, 1)).unwrap();
    for place in ["in the call", "in the future"] {
        world.expect([]);
        assert_eq!(outbox.status().sample().storage_error, Some(format!("the storage panicked: {place}")));
        outbox.flush();
    }
    world.expect([Add(1, 1)]);
}

#[test]
fn an_unreadable_change_is_kept_and_listed_and_holds_back_its_keys() {
    let unknown = r#"{"keys":[1,"of another type"],"needs":[2],"change":{"Archive":1},"idempotency_key":"k"}"#;
    let values = [("change/00000000000000000003", unknown), ("change/00000000000000000004", "{\"keys"), FORMAT];
    let world = World::on(Disk::with_values(values));
    let outbox = world.outbox();
    let unreadable = outbox.unreadable().sample();
    assert_eq!(unreadable.iter().map(|(_, json)| json).collect::<Vec<_>>(), [r#"{"Archive":1}"#, "{\"keys"]);
    assert_eq!((pending(&outbox), outbox.by_key().sample(), outbox.status().sample().pending), (vec![], vec![], 0));

    push_all(&outbox, [Set(1, 1), Set(2, 1), Child(3, 2), Set(4, 1)]);
    let [call] = world.expect([Set(4, 1)]);
    world.succeed(call);
    assert_eq!(world.disk.values()[..2], Disk::with_values(values).values()[..2]);

    outbox.discard(unreadable[0].0);
    let _calls = world.expect([Set(1, 1), Set(2, 1)]);
    assert_eq!(outbox.unreadable().sample(), unreadable[1..]);
    assert_eq!(world.after_power_cut().outbox().unreadable().sample(), unreadable[1..]);
}

#[test]
fn a_storage_that_is_newer_damaged_or_another_programs_is_refused_and_left_as_it_is() {
    let cases: [(&[_], _); 5] = [
        (&[("format", r#"{"seltzer_outbox":2}"#)], "newer release"),
        (&[("settings", "{}")], "not an outbox's"),
        (&[("format", "1")], "not an outbox's"),
        (&[FORMAT, ("change/7", "{}")], "damaged"),
        (&[FORMAT, ("change/18446744073709551615", "{}")], "damaged"),
    ];
    for (values, reason) in cases {
        let world = World::on(Disk::with_values(values.iter().copied()));
        let error = world.graph.outbox::<Op>(world.disk.clone()).unwrap_err();
        assert!(error.kind() == io::ErrorKind::InvalidData && error.to_string().contains(reason), "{error}");
        world.settle();
        assert!(world.disk.take_writes().is_empty() && !world.disk.is_in_use());
    }
}

#[test]
fn nothing_is_sent_or_written_before_run() {
    let world = World::on(sample_of_version_1());
    let mut builder = world.builder();
    let replica = builder.replica(Op::edit).stored("rows").build();
    replica.receive(news(&[(9, 1, Some(9))]));
    world.main.advance(MINUTE);
    assert!(world.calls().is_empty() && world.disk.take_writes().is_empty());
    let _outbox = world.run(builder);
    assert!(!world.calls().is_empty());
    assert!(world.disk.take_writes()[0].contains(&"replica/rows/row/9".into()));
}

/// This file must never change: every later release has to open it.
fn sample_of_version_1() -> Disk {
    let values: serde_json::Map<_, _> = serde_json::from_str(include_str!("version_1.json")).unwrap();
    let disk = Disk::default();
    disk.put(values.into_iter().map(|(name, value)| (name, Some(value.to_string().into()))).collect());
    disk
}

#[test]
fn the_sample_of_version_1_opens_whole() {
    let world = World::on(sample_of_version_1());
    let (outbox, replica) = world.outbox_and_replica();
    assert_eq!(pending(&outbox), [(Add(1, 1), Waiting), (Set(2, 20), Refused), (Child(4, 1), Waiting)]);
    assert_eq!(outbox.pending().sample()[1].1.error(), Some("no"));
    assert_eq!((sorted(&replica.rows()), replica.cursor().sample()), (vec![(1, 11), (2, 20)], Some("8".into())));

    let [call] = world.expect([Add(1, 1)]);
    assert_eq!(call.key, "0d9f6c1e-5b7a-4c3d-9e2f-8a1b4c7d0e63");
    world.reply(call, Ok(vec![(1, 6, Some(11))]));
    replica.receive(news(&[(3, 3, Some(3))]));
    assert_eq!(sorted(&replica.rows()), [(1, 111), (2, 20)]);
}

#[test]
fn an_outbox_writes_the_format_of_the_sample() {
    let world = World::new();
    let (outbox, replica) = world.outbox_and_replica();
    replica.receive(news(&[(1, 5, Some(10)), (3, 4, None)]));
    push_all(&outbox, [Add(1, 1), Set(2, 20), Child(4, 1)]);
    let [sent, refused] = world.expect([Add(1, 1), Set(2, 20)]);
    let refused_key = refused.key.clone();
    replica.receive(news(&[(1, 8, Some(111))]).cursor("8"));
    world.refuse(refused);

    let parsed = |disk: &Disk| -> Vec<(String, serde_json::Value)> {
        let parse = |text: String| {
            let text = text.replace(&sent.key, "0d9f6c1e-5b7a-4c3d-9e2f-8a1b4c7d0e63");
            serde_json::from_str(&text.replace(&refused_key, "7c2e4a90-1f3b-4d58-b6a7-3e9d5f0c8b21")).unwrap()
        };
        disk.values().into_iter().map(|(name, value)| (name, parse(value))).collect()
    };
    assert_eq!(parsed(&world.disk), parsed(&sample_of_version_1()));
}
