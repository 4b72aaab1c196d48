//! Patches keep their order even where the broker does not keep it.

use lapin::{
    ExchangeKind,
    options::QueueDeclareOptions,
    types::{AMQPValue, FieldTable},
};
use serde_json::json;
use tokio_postgres::Client;
use worker::broker::{DEAD_LETTERS, FIRST_EXCHANGE, partitions};

use crate::{
    proxy::{proxy, replace},
    support::{
        Message, Worker, after_patches, broker, check_the_end, dead_letters, empty_servers, fields, handled, patch,
        patches, publish, publish_to, send, until, waiting,
    },
};

async fn early(database: &Client) -> usize {
    database.query("SELECT FROM worker.waiting", &[]).await.unwrap().len()
}

/// A patch that names the one before it, as those of `worker publish` do.
fn linked(entity: usize, number: usize) -> Message {
    match number {
        0 => Message::patch(entity, number),
        _ => Message::patch(entity, number).after(number - 1),
    }
}

#[tokio::test]
#[ignore = "needs the servers of .ci/worker"]
async fn patches_that_arrive_in_any_order_and_twice_are_applied_once_in_order() {
    let (database, broker) = empty_servers().await;
    let mut messages: Vec<_> = (0..2 * 20 * 30).map(|index| linked(index % 20, index / 40)).collect();
    fastrand::Rng::with_seed(7).shuffle(&mut messages);
    let workers = [Worker::start().await, Worker::start().await];
    send(&broker, messages).await;
    check_the_end(&database, workers, 20, 30).await;
    assert_eq!(early(&database).await, 0);
}

#[tokio::test]
#[ignore = "needs the servers of .ci/worker"]
async fn more_early_patches_than_a_worker_holds_wait_through_a_restart_for_the_missing_one() {
    let (database, broker) = empty_servers().await;
    let mut worker = Worker::start().await;
    send(&broker, (1..400).map(|number| linked(0, number))).await;
    until("they wait", async || early(&database).await == 399).await;
    assert_eq!(handled(&database).await, 0);
    assert!(worker.terminate().success());
    until("the worker names the missing one", async || worker.has_said(r#"came before patch "0""#)).await;
    assert_eq!(worker.times_said("came before patch"), 1);

    send(&broker, [linked(0, 0), Message::patch(0, 400)]).await;
    check_the_end(&database, [Worker::start().await], 1, 401).await;
    assert_eq!(early(&database).await, 0);
}

#[tokio::test]
#[ignore = "needs the servers of .ci/worker"]
async fn an_empty_patch_stands_in_for_a_lost_one_and_an_early_patch_can_become_a_dead_letter() {
    let (database, broker) = empty_servers().await;
    let mut worker = Worker::start().await;
    let unfit = json!({"entity": "0", "id": "unfit", "add": {"all": 1}});
    let first = Message::patch(0, 0).after("lost");
    send(&broker, [first, Message::new(0, &unfit).after(0), Message::patch(0, 1).after("unfit")]).await;
    until("they wait", async || early(&database).await == 3).await;

    assert!(publish(r#"{"entity": "0", "id": "lost"}"#).status.success());
    until("none waits", async || early(&database).await == 0).await;
    assert_eq!(dead_letters(&broker).await, [unfit.to_string()]);
    assert_eq!(fields(&database, "0").await, after_patches(0..2));

    // A publisher that has been idle for long may name a patch whose verdict has been cleared away.
    database.batch_execute("DELETE FROM worker.handled").await.unwrap();
    send(&broker, [linked(0, 2)]).await;
    until("the next is handled", async || handled(&database).await == 1).await;
    assert_eq!(fields(&database, "0").await, after_patches(0..3));
    assert!(worker.terminate().success());
}

#[tokio::test]
#[ignore = "needs the servers of .ci/worker"]
async fn publishing_keeps_the_order_when_the_broker_refuses_one_message_and_takes_the_next() {
    let (database, broker) = empty_servers().await;
    let mut no_room = FieldTable::default();
    no_room.insert("x-max-length".into(), AMQPValue::LongInt(0));
    no_room.insert("x-overflow".into(), AMQPValue::LongString("reject-publish".into()));
    let (channel, none) = (&broker.channel, FieldTable::default);
    channel.queue_declare("full".into(), QueueDeclareOptions::durable(), no_room).await.unwrap();
    for exchange in ["refuses", "refuses.v2"] {
        channel.exchange_declare(exchange.into(), ExchangeKind::Fanout, Default::default(), none()).await.unwrap();
        channel.queue_bind("full".into(), exchange.into(), "".into(), Default::default(), none()).await.unwrap();
    }
    // Three messages go to the queue that has no room.
    const BASIC_PUBLISH: [u8; 4] = [0, 60, 0, 40];
    let mut count = 0;
    let url = proxy(move |frame| {
        if frame[7..].starts_with(&BASIC_PUBLISH) {
            count += 1;
            assert!(![2, 9, 20].contains(&count) || replace(frame, b"patches", b"refuses"));
        }
    });
    // The repeated line must not let the one after it overtake either.
    let input = patches(0..3, 0..2) + &patch(0, 0) + "\n" + &patches(0..3, 2..10);
    assert!(publish_to(&url, &input).status.success());
    assert_eq!(waiting(&broker, ["full".into()]).await, 0);
    let worker = Worker::start().await;
    until("every patch is handled", async || handled(&database).await == 30).await;
    assert!(!worker.has_said("came before"), "the broker should have had them in order");
    check_the_end(&database, [worker], 3, 10).await;
}

#[tokio::test]
#[ignore = "needs the servers of .ci/worker"]
async fn version_1_tables_and_queued_messages_go_on() {
    let (database, broker) = empty_servers().await;
    database.batch_execute(include_str!("version-1.sql")).await.unwrap();
    let old = |entity, number| Message { exchange: FIRST_EXCHANGE, ..Message::patch(entity, number) };
    send(&broker, (0..40).flat_map(|number| (0..30).map(move |entity| old(entity, number)))).await;
    let refused_before = r#"{"entity": "0", "id": "refused", "set": {"last": "again"}}"#;
    send(&broker, [Message { exchange: FIRST_EXCHANGE, ..Message::new(0, refused_before) }]).await;
    assert!(publish(&patches(0..30, 40..42)).status.success());

    let workers = tokio::join!(Worker::start(), Worker::start());
    until("the old refusal is repeated", async || waiting(&broker, [DEAD_LETTERS.into()]).await == 1).await;
    assert_eq!(dead_letters(&broker).await, [refused_before]);
    database.batch_execute("DELETE FROM worker.handled WHERE patch = 'refused'").await.unwrap();
    check_the_end(&database, [workers.0, workers.1], 30, 42).await;
}

#[tokio::test]
#[ignore = "needs the servers of .ci/worker"]
async fn with_a_queue_deleted_and_made_again_every_entity_keeps_its_partition() {
    let (_, first_connection) = empty_servers().await;
    let publish_and_count = async || {
        assert!(publish(&patches(0..200, 0..1)).status.success());
        let (broker, mut counts) = (broker().await, Vec::new());
        for queue in partitions() {
            counts.push(broker.channel.queue_purge(queue.into(), Default::default()).await.unwrap());
        }
        counts
    };
    let before = publish_and_count().await;
    first_connection.channel.queue_delete("patches.2".into(), Default::default()).await.unwrap();
    let after = publish_and_count().await;

    // Deleting the rest too gives the other tests the first exchange's ring as it was.
    for queue in partitions() {
        first_connection.channel.queue_delete(queue.into(), Default::default()).await.unwrap();
    }
    assert_eq!(after, before);
    assert_eq!(before.iter().sum::<u32>(), 200);
}
