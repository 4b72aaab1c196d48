//! Server-sent events.

use serde_json::{Value, json};

use crate::support::Running;

#[test]
fn changes_arrive_as_they_are_committed() {
    let (_folder, server) = Running::fresh(3);
    let mut events = server.client.events("");
    let first = events.next().unwrap();
    assert_eq!((first.revision, first.issues.len()), (3, 0));

    server.client.try_send("POST", "/api/issues", &[("idempotency-key", "mine")], r#"{"title": "a"}"#).unwrap();
    let created = events.next().unwrap();
    assert_eq!((&*created.issues[0].title, created.creation_keys), ("a", vec![(4, "mine".into())]));

    server.client.send("DELETE", "/api/issues/2", Value::Null);
    let deleted = events.next().unwrap();
    assert_eq!((deleted.revision, deleted.deleted, deleted.issues), (5, vec![2], vec![]));
}

#[test]
fn a_client_catches_up_across_a_restart_with_only_the_newest_states() {
    let (folder, mut server) = Running::fresh(2500);
    let database = server.client.events("").next().unwrap().database;
    for title in ["old", "new"] {
        server.client.send("PATCH", "/api/issues/7", json!({"title": title}));
    }
    server.kill();

    let server = Running::on(&folder.path().join("issues.db"), 0);
    let missed = server.client.events("?since=2500").next().unwrap();
    assert_eq!((missed.database, missed.revision), (database, 2502));
    assert_eq!(Vec::from_iter(missed.issues.iter().map(|issue| (issue.id, &*issue.title))), [(7, "new")]);

    let sizes = Vec::from_iter(server.client.events("?since=0").take(3).map(|event| event.issues.len()));
    assert_eq!(sizes, [1000, 1000, 500]);
}

#[test]
fn a_stalled_reader_holds_nobody_up_and_has_nothing_queued_for_it() {
    // More than the sockets' buffers take, so the server has to stop in the middle.
    const ISSUES: i64 = 100_000;
    let (_folder, server) = Running::fresh(ISSUES as usize);
    let stalled = server.client.events("?since=0");
    for round in 1..=20 {
        assert_eq!(server.client.send("PATCH", "/api/issues/1", json!({"title": round.to_string()})).status, 200);
    }
    let mut titles = Vec::new();
    for event in stalled {
        titles.extend(
            event.issues.into_iter().filter(|issue| issue.id == 1 && issue.revision > 1).map(|issue| issue.title),
        );
        if event.revision == ISSUES + 20 {
            break;
        }
    }
    assert_eq!(titles, ["20"]);
}

#[test]
fn a_client_learns_of_a_restored_backup_even_after_it_has_overtaken_the_clients_revision() {
    let (folder, server) = Running::fresh(1);
    let (file, backup) = (folder.path().join("issues.db"), folder.path().join("backup.db"));
    let create = |server: &Running| server.client.send("POST", "/api/issues", json!({}));
    let place = |server: &Running| {
        server.client.events("").next().map(|now| format!("?since={}&run={}", now.revision, now.run))
    };
    let before_backup = place(&server).unwrap();
    rusqlite::Connection::open(&file).unwrap().execute("VACUUM INTO ?", [backup.to_str()]).unwrap();
    create(&server);
    let after_backup = place(&server).unwrap();
    drop(server);

    for (file, diverged) in
        [(&file, [false, false]), (&backup, [false, true]), (&folder.path().join("other"), [true; 2])]
    {
        let server = Running::on(file, 0);
        (0..3).for_each(|_| drop(create(&server)));
        assert_eq!(
            [&before_backup, &after_backup].map(|from| server.client.events(from).next().unwrap().diverged),
            diverged
        );
    }
}
