//! Writes that cannot go on hold up as little as possible, and use up nothing.

use std::time::{Duration, Instant};

use worker::queue::WRITERS;

use crate::support::{Worker, check_the_end, database, empty_servers, handled, patches, publish, size, until};

#[tokio::test]
#[ignore = "needs the servers of .ci/worker"]
async fn a_long_lock_on_the_table_costs_no_further_connections() {
    let ((locker, _), observer) = (empty_servers().await, database().await);
    let worker = Worker::start().await;
    locker.batch_execute("BEGIN; LOCK worker.entities IN EXCLUSIVE MODE").await.unwrap();
    assert!(publish(&patches(0..20, 0..5)).status.success());

    let (seconds, start) = (size("SELTZER_LOCK_SECONDS", 0) as u64, Instant::now());
    until("each writer has been tried three times", async || {
        let waiters = observer.query("SELECT FROM pg_locks WHERE NOT granted", &[]).await.unwrap().len();
        assert!(waiters <= WRITERS, "{waiters} connections wait for the lock");
        worker.times_said("will be tried again") >= 3 * WRITERS && start.elapsed() > Duration::from_secs(seconds)
    })
    .await;
    // The shortest consumer timeout that a broker supports is a minute.
    assert!(seconds < 60 || worker.has_said("has not been written for a long time"));
    locker.batch_execute("COMMIT").await.unwrap();
    check_the_end(&locker, [worker], 20, 5).await;
}

#[tokio::test]
#[ignore = "needs the servers of .ci/worker"]
async fn a_stuck_entity_does_not_stall_its_partition_when_other_workers_join() {
    let (database, _) = empty_servers().await;
    let first = Worker::start().await;
    // Forty entities are stuck, which puts one in every partition.
    database.batch_execute("ALTER TABLE worker.entities ADD CONSTRAINT stuck CHECK (id::int >= 40)").await.unwrap();
    assert!(publish(&patches(0..80, 0..1)).status.success());
    until("the others are handled", async || handled(&database).await == 40).await;

    // The chance that the first worker keeps all eight partitions is one in 65,536.
    let others = tokio::join!(Worker::start(), Worker::start(), Worker::start());
    assert!(publish(&patches(0..80, 1..3)).status.success());
    until("the others go on", async || handled(&database).await == 120).await;
    assert!(first.has_said("another worker is waiting"));

    database.batch_execute("ALTER TABLE worker.entities DROP CONSTRAINT stuck").await.unwrap();
    check_the_end(&database, [first, others.0, others.1, others.2], 80, 3).await;
}
