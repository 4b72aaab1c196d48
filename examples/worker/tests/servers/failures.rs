//! Whatever fails on the way, each patch is applied once, in order.

use std::{process::Command, thread};

use tokio_postgres::Client;
use worker::broker::partitions;

use crate::support::{
    Message, Worker, check_the_end, empty_servers, handled, patches, publish, send, size, until, waiting,
};

const ENTITIES: usize = 100;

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
    let (database, _) = empty_servers().await;
    let (first, second, third) = tokio::join!(Worker::start(), Worker::start(), Worker::start());
    let publisher = thread::spawn(|| publish(&patches(0..ENTITIES, 0..200)));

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
    check_the_end(&database, [second, third], ENTITIES, 200).await;
}

#[tokio::test]
#[ignore = "needs the servers of .ci/worker"]
async fn a_worker_killed_before_its_commit_has_acknowledged_nothing() {
    let (database, _) = empty_servers().await;
    let doomed = Worker::start().await;
    hold_up_writes(&database).await;
    assert!(publish(&patches(0..ENTITIES, 0..30)).status.success());
    until_writes_wait(&database).await;
    drop(doomed);
    database.batch_execute("COMMIT").await.unwrap();
    check_the_end(&database, [Worker::start().await], ENTITIES, 30).await;
}

#[tokio::test]
#[ignore = "needs the servers of .ci/worker"]
async fn writes_are_tried_again_when_the_database_drops_its_connections_and_second_copies_do_nothing() {
    let (database, _) = empty_servers().await;
    let worker = Worker::start().await;
    hold_up_writes(&database).await;
    assert!(publish(&(patches(0..ENTITIES, 0..10) + &patches(0..ENTITIES, 5..20))).status.success());
    let drop_waiters = "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE NOT granted";
    until("a connection is dropped", async || !database.query(drop_waiters, &[]).await.unwrap().is_empty()).await;
    database.batch_execute("COMMIT").await.unwrap();
    until("the worker says so", async || worker.has_said("will be tried again")).await;
    check_the_end(&database, [worker], ENTITIES, 20).await;
}

/// Half of the entities have patches that name no predecessor, so that only the workers and the broker keep their order.
#[tokio::test]
#[ignore = "needs the servers of .ci/worker"]
async fn rolling_restarts_over_a_backlog_keep_every_entity_in_order() {
    const STEP: usize = 20;
    const BACKLOG: u32 = 2_500;
    let (database, broker) = empty_servers().await;
    let mut workers = vec![Worker::start().await, Worker::start().await];
    let mut each = 0;
    for _ in 0..size("SELTZER_RESTARTS", 4) {
        hold_up_writes(&database).await;
        while waiting(&broker, partitions()).await < BACKLOG {
            let numbers = each..each + STEP;
            assert!(publish(&patches(0..30, numbers.clone())).status.success());
            send(&broker, numbers.flat_map(|number| (30..60).map(move |entity| Message::patch(entity, number)))).await;
            each += STEP;
        }
        database.batch_execute("COMMIT").await.unwrap();
        assert!(workers.remove(0).terminate().success());
        workers.push(Worker::start().await);
    }
    println!("each of 60 entities has had {each} patches");
    check_the_end(&database, workers, 60, each).await;
}
