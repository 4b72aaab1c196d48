//! The real server under load, while it is stopped, killed or kept from its file.

use std::{sync::atomic::Ordering::Relaxed, thread, time::Duration};

use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::TempDir;
use tracker_api::{Issue, Problem};

use crate::support::{
    Running,
    load::{CLIENTS, Load, target},
    wait_until,
};

/// Each field has its client's last acknowledged number, or the next, whose answer may have been on its way.
fn assert_nothing_lost(server: &Running, load: &Load, answers: &[Vec<Duration>]) {
    for (client, answers) in answers.iter().enumerate().filter(|(_, answers)| !answers.is_empty()) {
        let (id, field) = target(client);
        let issue: Value = server.client.get(&format!("/api/issues/{id}"));
        let last = load.first + answers.len() - 1;
        assert!(
            [last, last + 1].map(|n| json!(n.to_string())).contains(&issue[field]),
            "{last} was acknowledged: {issue}"
        );
    }
}

#[test]
#[ignore = "depends on speed, so .ci/long runs it in a release build"]
fn under_256_clients_a_commit_serves_at_least_20_requests() {
    let (_folder, server) = Running::fresh(CLIENTS);
    let load = Load::new(0, 100);
    let answers = load.run(&server.client.address, || {});
    assert_eq!(load.acknowledged.load(Relaxed), CLIENTS * 100);
    assert_nothing_lost(&server, &load, &answers);
    let commits = server.client.stat("commits") as usize;
    assert!(commits * 20 <= CLIENTS * 100, "{commits} commits");
}

fn stop_under_load(times: usize, stop: impl Fn(&mut Running)) {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("issues.db");
    let mut server = Running::on(&file, CLIENTS);
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..times {
        let (load, enough) = (Load::new(round * 10_000, 1000), random.usize(CLIENTS..CLIENTS * (2 + times)));
        let answers = load.run(&server.client.address.clone(), || {
            wait_until("the load is under way", || load.acknowledged.load(Relaxed) >= enough);
            stop(&mut server);
        });
        assert!(answers.iter().all(|answers| answers.len() < load.patches_each), "every client was cut off");
        server = Running::on(&file, 0);
        assert_nothing_lost(&server, &load, &answers);
        println!("stop {}: none of {} acknowledged patches is lost", round + 1, load.acknowledged.load(Relaxed));
    }
    let check = Connection::open(&file).unwrap().query_row("PRAGMA integrity_check", [], |row| row.get(0));
    assert_eq!(check, Ok(String::from("ok")));
}

#[test]
fn killed_twice_it_has_every_patch_that_it_acknowledged() {
    stop_under_load(2, Running::kill);
}

#[test]
#[ignore = "the long form, for .ci/long"]
fn killed_twenty_times_it_has_every_patch_that_it_acknowledged() {
    stop_under_load(20, Running::kill);
}

#[test]
#[cfg(unix)]
fn sigterm_drains_and_ends_well_with_a_reader_of_events_connected() {
    stop_under_load(1, |server| {
        let _events = server.client.events("");
        server.terminate();
        assert_eq!(server.wait(), (true, String::new()));
    });
}

#[test]
#[cfg(unix)]
fn after_a_clean_stop_a_copy_of_the_file_alone_is_whole() {
    let (folder, mut server) = Running::fresh(1);
    let patched: Issue = server.client.send("PATCH", "/api/issues/1", json!({"title": "new"})).json();
    server.terminate();
    server.wait();
    let copy = folder.path().join("copy.db");
    std::fs::copy(folder.path().join("issues.db"), &copy).unwrap();
    assert_eq!(Running::on(&copy, 0).client.get::<Issue>("/api/issues/1"), patched);
}

#[test]
#[cfg(unix)]
fn a_stop_says_so_if_another_reader_keeps_the_last_changes_out_of_the_file() {
    let (folder, mut server) = Running::fresh(1);
    let reader = Connection::open(folder.path().join("issues.db")).unwrap();
    reader.execute_batch("BEGIN; SELECT * FROM issues").unwrap();
    server.client.send("PATCH", "/api/issues/1", json!({"title": "new"}));
    server.terminate();
    let (ended_well, errors) = server.wait();
    assert!(!ended_well && errors.contains("-wal file"), "{errors}");
}

/// Keeps the server from writing, as a transaction left open in the `sqlite3` shell would.
fn hold_the_file(folder: &TempDir) -> Connection {
    let other = Connection::open(folder.path().join("issues.db")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    other
}

#[test]
fn a_write_that_fails_gets_503_with_retry_after_and_reads_go_on() {
    let (folder, server) = Running::fresh(1);
    let before: Issue = server.client.get("/api/issues/1");
    let held = hold_the_file(&folder);
    let refused = server.client.send("PATCH", "/api/issues/1", json!({"title": "new"}));
    assert_eq!((refused.status, refused.headers["retry-after"].to_str().unwrap()), (503, "1"));
    assert!(refused.json::<Problem>().error.contains("locked"));
    assert_eq!(server.client.get::<Issue>("/api/issues/1"), before);
    drop(held);
    assert_eq!(server.client.send("PATCH", "/api/issues/1", json!({"title": "new"})).status, 200);
}

#[test]
#[cfg(unix)]
fn sigterm_names_what_it_could_not_write() {
    let (folder, mut server) = Running::fresh(1);
    let _held = hold_the_file(&folder);
    // Deletions are not merged, so these fail one at a time, and some are left when the signal comes.
    let clients = [(); 4].map(|()| {
        let client = server.client.clone();
        thread::spawn(move || client.send("DELETE", "/api/issues/1", Value::Null).status)
    });
    wait_until("all are in the queue", || {
        let stats: Value = server.client.get("/api/stats");
        ["waiting", "writing", "failed"].iter().map(|name| stats[name].as_u64().unwrap()).sum::<u64>() == 4
    });
    server.terminate();
    let (ended_well, errors) = server.wait();
    assert!(!ended_well && errors.contains("not written") && errors.contains("DELETE /api/issues/1"), "{errors}");
    assert_eq!(clients.map(|client| client.join().unwrap()), [503; 4]);
}
