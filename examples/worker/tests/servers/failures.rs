//! Whatever fails on the way, each patch is applied once, in order.

use std::{ops::Range, process::Command, thread};

use serde_json::json;
use tokio_postgres::Client;
use worker::broker::{DEAD_LETTERS, partitions};

use crate::support::{Worker, broker, empty_database, fields, handled, publish, until, waiting};

const ENTITIES: usize = 100;

/// These patches for every entity. An entity's list shows each one that was lost, repeated or out of order.
fn patches(numbers: Range<usize>) -> String {
    let patch = |entity: usize, number: usize| {
        let (entity, id) = (entity.to_string(), number.to_string());
        json!({"entity": entity, "id": id, "set": {"last": number}, "add": {"count": 1}, "append": {"all": number}})
    };
    numbers.flat_map(|number| (0..ENTITIES).map(move |entity| format!("{}\n", patch(entity, number)))).collect()
}

/// Stops the workers when all is done, and checks that nothing is wrong or left over.
async fn check_the_end(database: &Client, workers: impl IntoIterator<Item = Worker>, each: usize) {
    until("every patch is handled", async || handled(database).await == each * ENTITIES).await;
    let broker = broker().await;
    until("every redelivery is taken", async || waiting(&broker, partitions()).await == 0).await;
    for mut worker in workers {
        assert!(worker.terminate().success());
    }
    let expected = json!({"last": each - 1, "count": each, "all": Vec::from_iter(0..each)});
    for entity in 0..ENTITIES {
        assert_eq!(fields(database, &entity.to_string()).await, expected, "entity {entity}");
    }
    assert_eq!(waiting(&broker, partitions().chain([DEAD_LETTERS.into()])).await, 0);
    broker.close().await;
}

/// Holds up every entity's next write, until `COMMIT`, so that a failure is sure to find patches in the workers' hands.
async fn hold_up_writes(database: &Client) {
    database.batch_execute("BEGIN; LOCK worker.entities IN EXCLUSIVE MODE").await.unwrap();
}

async fn until_writes_wait(database: &Client) {
    let waiters = "SELECT FROM pg_locks WHERE NOT granted";
    until("a write waits", async || !database.query(waiters, &[]).await.unwrap().is_empty()).await;
}

#[tokio::test]
#[ignore = "needs the servers of .ci/worker"]
async fn three_workers_with_one_killed_and_the_broker_restarted_apply_each_patch_once_in_order() {
    let database = empty_database().await;
    let (first, second, third) = tokio::join!(Worker::start(), Worker::start(), Worker::start());
    let publisher = thread::spawn(|| publish(&patches(0..200)));

    until("a tenth is handled", async || handled(&database).await >= 2_000).await;
    drop(first);
    let at_the_kill = handled(&database).await;
    until("a quarter is handled", async || handled(&database).await >= 5_000).await;
    hold_up_writes(&database).await;
    until_writes_wait(&database).await;
    let at_the_restart = handled(&database).await;
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../.ci/worker");
    let mut restart = Command::new(script).arg("--restart-broker").spawn().unwrap();
    database.batch_execute("COMMIT").await.unwrap();
    assert!(restart.wait().unwrap().success());

    println!("of 20000, {at_the_kill} were handled at the kill, and {at_the_restart} as the restart began");
    assert!(at_the_restart < 20_000, "the restart came too late to test anything");
    assert!(publisher.join().unwrap().status.success());
    assert!(second.has_said("lost the broker") && third.has_said("lost the broker"));
    check_the_end(&database, [second, third], 200).await;
}

#[tokio::test]
#[ignore = "needs the servers of .ci/worker"]
async fn a_worker_killed_before_its_commit_has_acknowledged_nothing() {
    let database = empty_database().await;
    let doomed = Worker::start().await;
    hold_up_writes(&database).await;
    assert!(publish(&patches(0..30)).status.success());
    until_writes_wait(&database).await;
    drop(doomed);
    database.batch_execute("COMMIT").await.unwrap();
    check_the_end(&database, [Worker::start().await], 30).await;
}

#[tokio::test]
#[ignore = "needs the servers of .ci/worker"]
async fn writes_are_tried_again_when_the_database_drops_its_connections_and_second_copies_do_nothing() {
    let database = empty_database().await;
    let worker = Worker::start().await;
    hold_up_writes(&database).await;
    assert!(publish(&(patches(0..10) + &patches(5..20))).status.success());
    until_writes_wait(&database).await;
    database.batch_execute("SELECT pg_terminate_backend(pid) FROM pg_locks WHERE NOT granted; COMMIT").await.unwrap();
    until("the worker says so", async || worker.has_said("will be tried again")).await;
    check_the_end(&database, [worker], 20).await;
}
