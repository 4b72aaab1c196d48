//! What can never be applied is set aside, and holds nothing up.

use std::collections::BTreeSet;

use lapin::options::BasicGetOptions;
use serde_json::json;
use worker::{
    broker::DEAD_LETTERS,
    publish::{Message, send},
};

use crate::support::{Worker, broker, empty_database, fields, handled, program, publish, until, waiting};

#[tokio::test]
#[ignore = "needs the servers of .ci/worker"]
async fn a_message_that_can_never_be_applied_is_a_dead_letter_and_its_entity_goes_on() {
    let (database, broker) = (empty_database().await, broker().await);
    let mut worker = Worker::start().await;
    let first =
        r#"{"entity": "it's", "id": "1", "set": {"name": "'); DROP TABLE x; --", "big": 1.7976931348623157e308}}"#;
    let bad = [
        "not JSON",
        r#"{"entity": "it's", "id": "2", "set": {"half": true}, "add": {"name": 1}}"#,
        r#"{"entity": "it's", "id": "3", "set": {"name": "\u0000"}}"#,
        r#"{"entity": "another", "id": "4"}"#,
    ];
    let last = r#"{"entity": "it's", "id": "5", "add": {"count": 1}}"#;
    let message = |body: &&str| Message { entity: "it's".into(), body: body.to_string() };
    send(&broker.channel, &[message(&first)]).await.unwrap();
    until("the first is handled", async || handled(&database).await == 1).await;
    send(&broker.channel, &bad.iter().chain([&last]).map(message).collect::<Vec<_>>()).await.unwrap();

    until("four are dead", async || waiting(&broker, [DEAD_LETTERS.into()]).await == 4).await;
    until("the others are handled", async || handled(&database).await == 3).await;
    let mut dead = BTreeSet::new();
    while let Some(letter) =
        broker.channel.basic_get(DEAD_LETTERS.into(), BasicGetOptions { no_ack: true }).await.unwrap()
    {
        dead.insert(String::from_utf8(letter.delivery.data).unwrap());
    }
    assert_eq!(dead, bad.map(String::from).into());
    assert_eq!(fields(&database, "it's").await, json!({"name": "'); DROP TABLE x; --", "big": f64::MAX, "count": 1}));
    assert!(worker.has_said("cannot add to \"name\"") && worker.terminate().success());
    broker.close().await;
}

#[tokio::test]
#[ignore = "needs the servers of .ci/worker"]
async fn publishing_reads_a_file_from_windows_and_stops_at_a_bad_line() {
    let database = empty_database().await;
    let mut worker = Worker::start().await;
    let line = |id: u32| json!({"entity": "a", "id": id.to_string(), "append": {"all": id}});
    let output = publish(&format!("\u{feff}{}\r\n\r\n{}\r\n{{\r\n{}\r\n", line(1), line(2), line(3)));
    assert!(!output.status.success() && String::from_utf8(output.stderr).unwrap().contains("line 4: not a patch"));
    assert_eq!(publish(&line(4).to_string()).stdout, b"published 1\n");
    until("three are handled", async || handled(&database).await == 3).await;
    assert_eq!(fields(&database, "a").await, json!({"all": [1, 2, 4]}));
    assert!(worker.terminate().success());
}

#[tokio::test]
#[ignore = "needs the servers of .ci/worker"]
async fn a_database_of_a_later_format_is_refused() {
    let database = empty_database().await;
    assert!(Worker::start().await.terminate().success());
    database.batch_execute("UPDATE worker.format SET version = 2").await.unwrap();
    let output = program("run").output().unwrap();
    assert!(!output.status.success() && String::from_utf8(output.stderr).unwrap().contains("has version 2"));
}
